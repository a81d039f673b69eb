#include "tools/verify/verify.h"

#include <algorithm>

#include "compiler/files/json.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/session/model_access.h"
#include "tools/cli/compare.h"
#include "tools/cli/dump.h"
#include "tools/command/console.h"
#include "tools/command/describe.h"
#include "tools/command/input_survey.h"
#include "tools/command/setup.h"
#include "tools/report/documents.h"
#include "tools/report/pages.h"
#include "tools/verify/repro.h"

namespace plumb::cli {
namespace {

std::string error_text(std::optional<double> error) {
  return !error ? "-" : *error == 0 ? "0" : format("{:.1e}", *error);
}

void print_checks(const BackendReport& backend) {
  Table table("rlllrrl");
  table.add({"step", "kernel", "tensor", "shape", "total error", "own error", "verdict"});
  const auto add = [&](const std::string& position, const std::string& kernel, const Check& check) {
    const std::string mark = &check == backend.first_bad() ? "  <- first" : "";
    table.add({position, kernel, check.label.tensor, to_string(check.label.shape), error_text(check.total_error),
               error_text(check.own_error), verdict_name(check.verdict) + mark});
  };
  for (size_t i = 0; i < backend.steps.size(); ++i)
    add(std::to_string(i), backend.steps[i].label.kernel, backend.steps[i]);
  for (const Check& output : backend.outputs) add("", "(output)", output);
  print("backend {}", backend.backend);
  table.print();
  print_line();
}

void print_summary(const BackendReport& backend) {
  const Check* bad = backend.first_bad();
  if (bad == nullptr) {
    print("{}: {} and {} checked, none wrong", backend.backend, count_of(backend.steps.size(), "step"),
          count_of(backend.tensors_checked, "source tensor"));
    return;
  }
  const StepLabel& label = bad->label;
  print("{}: the first wrong tensor is '{}' ({}{})", backend.backend, label.tensor, label.op,
        label.nodes.empty() ? "" : "; nodes " + quoted_list(label.nodes));
}

void print_comparisons(const std::vector<Comparison>& comparisons, bool with_files) {
  const bool by_layer =
      std::ranges::any_of(comparisons, [](const Comparison& one) { return one.own_sqnr_db.has_value(); });
  const auto decibels = [](std::optional<double> db) { return db ? format("{:.1f} dB", *db) : "-"; };
  Table table("lllrrrrl");
  table.add(
      {"tensor", with_files ? "file" : "", "shape", "error", "cosine", "SQNR", by_layer ? "own SQNR" : "", "verdict"});
  for (const Comparison& one : comparisons) {
    table.add({one.tensor, one.file, to_string(one.shape), error_text(one.error),
               one.cosine ? format("{:.5f}", *one.cosine) : "-", decibels(one.sqnr_db),
               by_layer ? decibels(one.own_sqnr_db) : "", one.verdict});
  }
  table.print();
  print_line();
}

void print_finding(const Finding& finding) {
  print("finding: {}{}: {}", finding.kind, finding.tensor.empty() ? "" : format(" at '{}'", finding.tensor),
        finding.message);
  if (!finding.affects.empty()) print("  explains: {}", quoted_list(finding.affects));
  print("  fix: {}", finding.fix);
}

void print_report(const VerifyReport& report, bool compares_files) {
  for (const BackendReport& backend : report.backends) print_checks(backend);
  if (!report.comparisons.empty()) print_comparisons(report.comparisons, compares_files);
  if (report.interface_changes.empty() && !compares_files) print("interface: unchanged");
  for (const std::string& change : report.interface_changes) print("interface: {}", change);
  for (const BackendReport& backend : report.backends) print_summary(backend);
  for (const Finding& finding : report.findings) print_finding(finding);
  for (const std::string& note : report.notes) print("note: {}", note);
  print_line(report.verdict());
}

/// Without `-i`, a stored self-test has better inputs than random ones.
VerifyReport verify_backends(const Options& options, const Subject& subject, std::optional<Profile>& profile) {
  CheckOptions how = {session_options(options)};
  if (options.backends.empty()) how.session.backends.clear();
  const SelfTest& test = network_of(subject.model).self_test;
  const bool uses_stored = options.inputs.empty() && options.shapes.empty() && !test.empty();
  how.made_up_inputs = options.inputs.empty() && !uses_stored;
  if (uses_stored) InputSurvey(options).check_flags();
  if (uses_stored) print_note("no -i was given, so the inputs are those of the stored self-test");
  const std::vector<Tensor> inputs =
      uses_stored ? self_test_inputs(test) : gather_inputs(options, subject.model, Filling::Random, Reals::Accepted);
  VerifyReport report = verify(subject, inputs, how);
  if (options.dump.empty() && options.report.empty()) return report;

  SessionOptions once_more = session_options(options);
  once_more.on_warning = nullptr;
  Session session(subject.model, once_more);
  if (!options.dump.empty()) run_and_dump(options, session, inputs);
  constexpr int64_t profiled_runs = 3;
  if (!options.report.empty()) profile = profile_steps(session, inputs, profiled_runs);
  return report;
}

void save_repro(const Options& options, const VerifyReport& report) {
  if (!report.fault) return print_note("--repro has nothing to write, because no step gives wrong values");
  write_repro(options.repro, report, session_options(options));
  print_note(format("wrote the step that gives '{}' to {}", report.fault->tensor(), options.repro));
}

}  // namespace

Status verify_command(const Options& options) {
  if (!options.compare.empty() && !options.dump.empty())
    fail(ErrorCode::InvalidArgument, "--compare runs no backend, so it has nothing to --dump; use `plumb run --dump`");
  if (!options.compare.empty() && session_options(options).precision != Precision::Float32)
    fail(ErrorCode::InvalidArgument,
         "--compare runs no backend, so it takes no --precision; for data from an fp16 device, add --expect fp16");
  if (options.compare.empty() && !options.expect.empty())
    fail(ErrorCode::InvalidArgument, "--expect describes the data of --compare; Plumb's own backends take --precision");
  const Subject subject = load_subject(options.model, options.against, load_options(options));
  std::optional<Profile> profile;
  const VerifyReport report =
      options.compare.empty() ? verify_backends(options, subject, profile) : compare_with_dumps(options, subject);
  if (!options.report.empty())
    report::write_verify_page(options.report, subject.model, subject.source, report, profile);
  if (!options.repro.empty()) save_repro(options, report);
  if (options.json) {
    print_json(report::verify_json(report));
  } else {
    print_report(report, !options.compare.empty());
  }
  return report.ok ? Status::Success : Status::CheckFailed;
}

}  // namespace plumb::cli
