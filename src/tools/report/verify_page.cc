#include <algorithm>
#include <cmath>

#include "compiler/files/text.h"
#include "runtime/core/format.h"
#include "runtime/core/text.h"
#include "tools/report/charts.h"
#include "tools/report/graph_view.h"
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

void add_card(Page& page, const Finding& finding) {
  const std::string explains = finding.affects.empty() ? "" : format(". It explains {}", quoted_list(finding.affects));
  page.card(finding.kind, finding.tensor, finding.message + explains, finding.fix);
}

void add_other_findings(Page& page, const VerifyReport& result) {
  if (result.findings.size() > 1) page.heading("Other findings");
  for (size_t i = 1; i < std::min(result.findings.size(), most_cards); ++i) add_card(page, result.findings[i]);
  if (result.findings.size() > most_cards)
    page.paragraph(format("{} more findings are in the tables.", result.findings.size() - most_cards));
  if (!result.notes.empty()) page.heading("Notes");
  for (const std::string& note : result.notes) page.paragraph(note);
}

double noise_share(std::optional<double> sqnr_db) { return sqnr_db ? std::pow(10, -*sqnr_db / 20) : NAN; }

/// Of the compared tensors, or else of the first backend that has a fault.
std::map<std::string, TensorMark> marks_of(const VerifyReport& result) {
  std::map<std::string, TensorMark> marks;
  const auto faulty =
      std::ranges::find_if(result.backends, [](const BackendReport& one) { return one.first_bad() != nullptr; });
  if (!result.backends.empty()) {
    const BackendReport& backend = faulty != result.backends.end() ? *faulty : result.backends.front();
    for (const Check& check : backend.steps)
      marks[check.label.tensor] = {check.total_error, format("error {} on {}: {}", number(check.total_error, "{:.1e}"),
                                                             backend.backend, verdict_name(check.verdict))};
  }
  for (const Comparison& one : result.comparisons) {
    if (one.sqnr_db)
      marks[one.tensor] = {noise_share(one.sqnr_db), format("SQNR {:.1f} dB, {} by itself: {}", *one.sqnr_db,
                                                            number(one.own_sqnr_db, "{:.1f} dB"), one.verdict)};
  }
  for (const Finding& finding : result.findings) marks[finding.tensor].is_wrong = true;
  return marks;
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
  Series errors = {"error, as a share of the signal"};
  Series own = {"from the device's own inputs"};
  std::vector<Row> rows;
  for (const Comparison& one : comparisons) {
    const bool is_fault = one.is_wrong() && one.verdict != "precision";
    errors.marks.push_back({noise_share(one.sqnr_db), one.tensor, is_fault});
    own.marks.push_back({one.own_sqnr_db && std::isfinite(*one.own_sqnr_db) ? noise_share(one.own_sqnr_db) : NAN,
                         one.tensor, is_fault});
    rows.push_back({{one.tensor, one.file, to_string(one.shape), number(one.error, "{:.1e}"),
                     number(one.cosine, "{:.5f}"), number(one.sqnr_db, "{:.1f}"), one.verdict},
                    one.is_wrong() ? Tone::Bad : Tone::Plain});
  }
  page.heading("Error by depth against the true values");
  const bool by_layer = std::ranges::any_of(own.marks, [](const Mark& mark) { return !std::isnan(mark.value); });
  page.add(
      chart(Style::LogLines, by_layer ? std::vector{errors, own} : std::vector{errors}, "first tensor", "last tensor"));
  page.table("lllrrrl", {"tensor", "file", "shape", "error", "cosine", "SQNR, dB", "verdict"}, rows,
             rows.size() > most_cards ? "Every tensor" : "");
}

void add_fault(Page& page, const Fault& fault, bool channels_last) {
  page.heading(format("The first bad tensor: {}", fault.tensor()));
  page.add(histograms(fault.got, fault.wanted));
  if (fault.got.shape() == fault.wanted.shape()) page.add(difference_map(fault.got, fault.wanted, channels_last));
}

}  // namespace

void write_verify_page(const std::string& path, const Model& model, const Network& source, const VerifyReport& result,
                       const std::optional<Profile>& profile) {
  const std::string uncompared =
      result.not_compared.empty() ? "" : format(" Outputs not compared: {}.", quoted_list(result.not_compared));
  Page page(format("plumb verify: {}", model.name()), result.ok ? Tone::Good : Tone::Bad, result.ok ? "PASS" : "FAIL",
            summary_of(result) + uncompared);
  if (!result.findings.empty()) add_card(page, result.findings.front());
  if (!result.comparisons.empty()) add_comparisons(page, result.comparisons);
  for (const BackendReport& backend : result.backends) add_backend(page, backend);
  add_graph(page, *source.graph, marks_of(result));
  if (result.fault) {
    // Where the two sides of a square do not show the layout, the format does.
    const Shape& shape = result.fault->wanted.shape();
    const bool is_clear = shape.size() == 4 && (shape[1] == shape[2]) != (shape[2] == shape[3]);
    add_fault(page, *result.fault, is_clear ? shape[1] == shape[2] : source.provenance.source_format == "tflite");
  }
  add_other_findings(page, result);
  add_interfaces(page, source.signature, model.signature(), result.interface_changes);
  if (profile) add_profile(page, *profile);
  page.write(path);
}

}  // namespace plumb::report
