#include <algorithm>
#include <cmath>

#include "compiler/files/text.h"
#include "runtime/core/format.h"
#include "runtime/core/text.h"
#include "tools/report/charts.h"
#include "tools/report/pages.h"
#include "tools/report/sections.h"

namespace plumb::report {
namespace {

constexpr size_t most_cards = 12;

std::string number(std::optional<double> value, std::string_view pattern) {
  return value ? format(pattern, *value) : "-";
}

std::string summary_of(const VerifyReport& result) {
  if (!result.findings.empty()) {
    const Finding& first = result.findings.front();
    if (first.tensor.empty()) return first.message;
    return format("The first wrong tensor is '{}'. Cause: {}.", first.tensor, first.kind);
  }
  if (!result.ok) return "The interface differs from the source's.";
  std::vector<std::string> checked;
  for (const BackendReport& backend : result.backends)
    checked.push_back(format("{} steps on {}", backend.steps.size(), backend.backend));
  if (!result.comparisons.empty()) checked.push_back(format("{} compared tensors", result.comparisons.size()));
  return format("Nothing is wrong in {}.", join(checked, ", "));
}

void add_findings(Page& page, const VerifyReport& result) {
  for (size_t i = 0; i < std::min(result.findings.size(), most_cards); ++i) {
    const Finding& finding = result.findings[i];
    page.card(finding.kind, finding.tensor, finding.message, finding.fix);
  }
  if (result.findings.size() > most_cards)
    page.paragraph(format("{} more findings are in the tables below.", result.findings.size() - most_cards));
  for (const std::string& note : result.notes) page.paragraph("Note: " + note);
}

void add_backend(Page& page, const BackendReport& backend) {
  Series total = {"as it ran, against the source"};
  Series own = {"alone, against the reference"};
  std::vector<Row> rows;
  for (const auto* checks : {&backend.steps, &backend.outputs}) {
    for (const Check& check : *checks) {
      const bool wrong = is_wrong(check.verdict);
      total.marks.push_back({check.total_error.value_or(NAN), check.label.tensor, wrong});
      own.marks.push_back({check.own_error.value_or(NAN), check.label.tensor, check.verdict == Verdict::WrongKernel});
      rows.push_back(
          {{std::to_string(rows.size()), check.label.op, check.label.tensor, to_string(check.label.shape),
            number(check.total_error, "{:.1e}"), number(check.own_error, "{:.1e}"), verdict_name(check.verdict)},
           wrong ? Tone::Bad : Tone::Plain});
    }
  }
  page.heading(format("Error by depth on {}", backend.backend));
  page.add(chart(Style::LogLines, {total, own}, "first step", "outputs"));
  page.table("rlllrrl", {"step", "op", "tensor", "shape", "total error", "own error", "verdict"}, rows,
             "Every step's errors");
}

void add_comparisons(Page& page, const std::vector<Comparison>& comparisons) {
  Series errors = {"largest error, as a share of the largest value"};
  std::vector<Row> rows;
  for (const Comparison& one : comparisons) {
    errors.marks.push_back({one.error.value_or(NAN), one.tensor, one.is_wrong()});
    rows.push_back({{one.tensor, one.file, to_string(one.shape), number(one.error, "{:.1e}"),
                     number(one.cosine, "{:.5f}"), number(one.sqnr_db, "{:.1f}"), one.verdict},
                    one.is_wrong() ? Tone::Bad : Tone::Plain});
  }
  page.heading("Error by depth against the true values");
  page.add(chart(Style::LogLines, {errors}, "first tensor", "last tensor"));
  page.table("lllrrrl", {"tensor", "file", "shape", "error", "cosine", "SQNR, dB", "verdict"}, rows,
             rows.size() > most_cards ? "Every tensor" : "");
}

void add_fault(Page& page, const Fault& fault) {
  page.heading(format("The first bad tensor: {}", fault.tensor()));
  page.add(histograms(fault.got, fault.wanted));
  if (fault.got.shape() == fault.wanted.shape()) page.add(difference_map(fault.got, fault.wanted));
}

}  // namespace

void write_verify_page(const std::string& path, const Model& model, const Signature& source, const VerifyReport& result,
                       const std::optional<Profile>& profile) {
  const std::string uncompared =
      result.not_compared.empty() ? "" : format(" Outputs not compared: {}.", quoted_list(result.not_compared));
  Page page(format("plumb verify: {}", model.name()), result.ok ? Tone::Good : Tone::Bad, result.ok ? "PASS" : "FAIL",
            summary_of(result) + uncompared);
  add_findings(page, result);
  add_interfaces(page, source, model.signature(), result.interface_changes);
  for (const BackendReport& backend : result.backends) add_backend(page, backend);
  if (!result.comparisons.empty()) add_comparisons(page, result.comparisons);
  if (result.fault) add_fault(page, *result.fault);
  if (profile) add_profile(page, *profile);
  page.write(path);
}

}  // namespace plumb::report
