#include "tools/verify/backend_findings.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "tools/verify/diagnosis/layout_causes.h"

namespace plumb {
namespace {

/// Below this, the error is over a tenth of the signal.
constexpr double least_fp16_sqnr_db = 20;

bool overflows_fp16(const Fault& fault) {
  const auto is_too_large = [](const Tensor& tensor) { return largest_magnitude(tensor) > largest_half; };
  const Values got = to_doubles(fault.got);
  const Gap gap = gap_between(got, to_doubles(fault.wanted));
  const bool saturates = gap_between(got, got).scale == largest_half;
  return (std::isinf(gap.worst) || saturates) &&
         (is_too_large(fault.wanted) || std::any_of(fault.inputs.begin(), fault.inputs.end(), is_too_large));
}

std::optional<Cause> cause_of(const Fault& fault, Precision precision) {
  if (fault.got.shape() != fault.wanted.shape()) return Cause{"shape"};
  if (precision == Precision::Float16 && overflows_fp16(fault))
    return Cause{"precision", format("values pass {:g} and overflow fp16", largest_half)};
  const Values got = to_doubles(fault.got);
  const Expectation wanted = Expectation::of(fault.wanted);
  if (const std::optional<Rounding> rounding = rounding_of(got, wanted)) return rounding->cause;
  const Fit fit = fit_any_layout(got, wanted);
  // A kernel has no noise that would excuse a loose fit.
  return fit.holds() && !fit.causes.empty() && fit.gap.error() <= 1e-2 ? std::optional(fit.causes.front())
                                                                       : std::nullopt;
}

std::string way_out(const Check& bad, const std::string& backend, bool is_precision) {
  if (bad.verdict == Verdict::WrongGraph) return "compile the model again from this source";
  if (backend == "cpu") return "try a lower --isa, and report it with the files that --repro DIR writes";
  const std::string& node = bad.label.nodes.empty() ? bad.label.tensor : bad.label.nodes.front();
  return format("run with --pin-cpu '{}', {}", node,
                is_precision ? "or with --precision fp32" : "and report it with the files that --repro DIR writes");
}

Finding finding_of(const BackendReport& backend, const Check& bad, Precision precision) {
  const char* what = bad.verdict == Verdict::WrongKernel ? "the kernel disagrees with the reference on the same inputs"
                                                         : "the model's graph or weights differ from the source's here";
  const std::optional<Cause> found = backend.fault ? cause_of(*backend.fault, precision) : std::nullopt;
  const Cause cause = found.value_or(Cause{"unexplained"});
  return {
      cause.kind,
      bad.label.tensor,
      format("on {}, {}: {}{}{}", backend.backend, what, cause.message, cause.message.empty() ? "" : "; ", bad.detail),
      way_out(bad, backend.backend, cause.kind == "precision"),
      {},
      cause.name,
      bad.label.op};
}

}  // namespace

void conclude(const BackendReport& backend, Precision precision, VerifyReport& report) {
  if (const Check* bad = backend.first_bad()) {
    report.findings.push_back(finding_of(backend, *bad, precision));
    if (!report.fault) report.fault = backend.fault;
    return;
  }
  for (const Check& output : backend.outputs) {
    if (output.verdict != Verdict::Drift) continue;
    if (output.sqnr_db && !(*output.sqnr_db >= least_fp16_sqnr_db)) {
      report.findings.push_back({"precision", output.label.tensor,
                                 format("on {}, fp16 loses the answer: its SQNR is {:.1f} dB, where {:g} is the least",
                                        backend.backend, *output.sqnr_db, least_fp16_sqnr_db),
                                 "run with --precision fp32"});
      continue;
    }
    report.note(format("on {}, every step is right, but the model amplifies their rounding in output '{}': {}",
                       backend.backend, output.label.tensor, output.detail));
  }
  for (const Check& step : backend.steps) {
    if (step.verdict != Verdict::Unchecked) continue;
    report.note(format("on {}, the step that gives '{}' could not be judged alone: {}", backend.backend,
                       step.label.tensor, step.detail));
  }
}

}  // namespace plumb
