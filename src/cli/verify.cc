#include "verify/verify.h"

#include "cli/console.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "core/text.h"

namespace plumb::cli {
namespace {

const char* verdict_name(Verdict verdict) {
  switch (verdict) {
    case Verdict::Right: return "ok";
    case Verdict::Drift: return "drift";
    case Verdict::Unchecked: return "unchecked";
    case Verdict::WrongKernel: return "wrong kernel";
    case Verdict::WrongGraph: break;
  }
  return "wrong graph";
}

Json check_json(const Check& check) {
  Json object = step_json(check.label);
  object.add("verdict", verdict_name(check.verdict));
  object.add("total_error", check.total_error);
  object.add("own_error", check.own_error);
  object.add("detail", check.detail);
  return object;
}

Json backend_json(const BackendReport& backend) {
  const Check* bad = backend.first_bad();
  return Json::object({{"backend", backend.backend},
                       {"ok", bad == nullptr},
                       {"tensors_checked", backend.tensors_checked},
                       {"first_bad", bad != nullptr ? check_json(*bad) : Json()},
                       {"steps", json_array(backend.steps, check_json)},
                       {"outputs", json_array(backend.outputs, check_json)}});
}

Json report_json(const VerifyReport& report) {
  const auto finding_json = [](const Finding& finding) {
    return Json::object({{"kind", finding.kind}, {"tensor", finding.tensor}, {"message", finding.message}});
  };
  return Json::object({{"ok", report.ok},
                       {"interface_changes", report.interface_changes},
                       {"backends", json_array(report.backends, backend_json)},
                       {"findings", json_array(report.findings, finding_json)},
                       {"notes", report.notes}});
}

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

void print_report(const VerifyReport& report) {
  for (const BackendReport& backend : report.backends) print_checks(backend);
  if (report.interface_changes.empty()) print("interface: unchanged");
  for (const std::string& change : report.interface_changes) print("interface: {}", change);
  for (const BackendReport& backend : report.backends) print_summary(backend);
  for (const Finding& finding : report.findings) print("finding: {}", finding.message);
  for (const std::string& note : report.notes) print("note: {}", note);
  print_line(report.ok ? "PASS" : "FAIL");
}

}  // namespace

Status verify_command(const Options& options) {
  SessionOptions execution = session_options(options);
  if (options.backends.empty()) execution.backends.clear();
  const Subject subject = load_subject(options.model, options.against, options.model_name);
  const VerifyReport report = verify(subject, gather_inputs(options, subject.model, Filling::Random), execution);
  if (options.json) {
    print_json(report_json(report));
  } else {
    print_report(report);
  }
  return report.ok ? Status::Success : Status::CheckFailed;
}

}  // namespace plumb::cli
