#include "tools/verify/plan_check.h"

#include <algorithm>
#include <unordered_set>

#include "plumb/error.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {
namespace {

/// Once the verdict is certain, later steps are not worth as many trials.
constexpr int trials_after_a_fault = 4;

/// Keeps the gravest verdict, and of equals the first.
void record(Check& check, Verdict verdict, const std::string& tensor, const std::string& detail) {
  const bool graver = is_wrong(verdict) ? !is_wrong(check.verdict) : verdict > check.verdict;
  if (!graver) return;
  check.verdict = verdict;
  check.detail = detail;
  if (!tensor.empty()) check.label.tensor = tensor;
}

/// Runs `judge`, whose reference kernels may refuse what a wrong earlier step left them.
template <class Judge>
void attempt(Check& check, const Judge& judge) {
  try {
    judge();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::LimitExceeded) throw;
    record(check, Verdict::Unchecked, "", error.what());
  }
}

class PlanChecker final : public Observer {
 public:
  PlanChecker(const Truth& truth, Tolerances tolerances) : truth_(truth), tolerances_(tolerances) {}

  void before_step(const StepView& step) override {
    inputs_.clear();
    for (const ValueId input : step.info().inputs) inputs_[input] = step.read(input);
  }

  void after_step(const StepView& step) override {
    Check check = {label_step(step)};
    std::vector<Tensor> outputs;
    for (const ValueId output : step.info().outputs) outputs.push_back(step.read(output));
    attempt(check, [&] { check_kernel(step, outputs, check); });

    Truth::Observed produced;
    for (size_t i = 0; i < outputs.size(); ++i) {
      for (const SourceTensor& source : step.graph().value(step.info().outputs[i]).sources) {
        const ValueId value = truth_.find(source.name);
        if (value == no_value || produced.contains(value)) continue;
        produced[value] = truth_.from_source_layout(to_source_layout(outputs[i], source), source.name);
        check_against_source(value, produced[value], source.name, check);
      }
    }
    // Only now, or one of the step's outputs would vouch for another.
    for (auto& [value, tensor] : produced) observed_[value] = std::move(tensor);
    if (is_wrong(check.verdict)) tolerances_.trials = std::min(tolerances_.trials, trials_after_a_fault);
    report_.steps.push_back(std::move(check));
  }

  void check_output(const OutputPair& pair, const Tensor& got) {
    Check check = {{.op = "output", .tensor = pair.name, .shape = got.shape()}};
    check_against_source(truth_.output(pair.source_position), got, pair.name, check);
    // Without a known fault before it, nothing explains the difference.
    if (check.verdict == Verdict::Unchecked && !found_fault()) check.verdict = Verdict::WrongGraph;
    const Tensor wanted = truth_.tensor(truth_.output(pair.source_position));
    if (tolerances_.floats > 0 && is_float(got.dtype()) && got.shape() == wanted.shape())
      check.sqnr_db = gap_between(to_doubles(got), to_doubles(wanted)).sqnr_db();
    report_.outputs.push_back(std::move(check));
  }

  bool found_fault() const { return report_.first_bad() != nullptr; }

  BackendReport finish() {
    report_.tensors_checked = std::ssize(checked_);
    return std::move(report_);
  }

 private:
  void check_kernel(const StepView& step, const std::vector<Tensor>& outputs, Check& check) {
    const StepInfo& info = step.info();
    Replay replay = {step.graph(), info.nodes, std::move(inputs_)};
    for (const ValueId output : info.outputs) {
      const std::vector<SourceTensor>& sources = step.graph().value(output).sources;
      if (!sources.empty() && truth_.must_stay_exact(truth_.find(sources[0].name))) replay.exact.push_back(output);
    }
    const std::vector<Difference> differences = replay.judge(info.outputs, outputs, tolerances_);
    for (size_t i = 0; i < differences.size(); ++i) {
      check.own_error = std::max(check.own_error.value_or(0), differences[i].error);
      if (differences[i].ok()) continue;
      saw_wrong_kernel_ = true;
      const std::vector<SourceTensor>& sources = step.graph().value(info.outputs[i]).sources;
      if (!found_fault() && !report_.fault)
        report_.fault = isolate(replay, info.outputs[i], sources.empty() ? "" : sources[0].name, outputs[i]);
      const bool permuted = !sources.empty() && !sources[0].permutation.empty();
      record(check, Verdict::WrongKernel, sources.empty() ? "" : sources[0].name,
             differences[i].detail + (permuted ? ", in the plan's own order of axes" : ""));
    }
  }

  void check_against_source(ValueId value, const Tensor& got, const std::string& name, Check& check) {
    checked_.insert(value);
    const Difference total = compare(got, truth_.tensor(value), tolerances_.floats);
    check.total_error = std::max(check.total_error.value_or(0), total.error);
    if (total.ok() && (total.error == 0 || tolerances_.floats > 0)) return;
    attempt(check, [&] {
      const Replay replay = truth_.replay({value}, observed_);
      // A large value elsewhere in the tensor may have hidden a wrong element from the comparison above.
      if (total.ok() && replay.is_within_bounds(value, got)) return;
      const Difference own = replay.judge({value}, {got}, tolerances_).front();
      // The source's words and layout describe a wrong kernel better than the plan's.
      if (!own.ok() && check.verdict == Verdict::WrongKernel && check.label.tensor == name) check.detail = own.detail;
      if (own.ok()) return record(check, total.is_faint ? Verdict::Right : Verdict::Drift, name, total.detail);
      const bool is_first = !found_fault() && (!report_.fault || report_.fault->tensor() == name);
      if (is_first) report_.fault = isolate(replay, value, name, got);
      // A wrong kernel may have spoilt a tensor that the source lacks, and then the replay cannot follow it.
      record(check, saw_wrong_kernel_ ? Verdict::Unchecked : Verdict::WrongGraph, name, own.detail);
    });
  }

  const Truth& truth_;
  Tolerances tolerances_;
  std::unordered_map<ValueId, Tensor> inputs_;
  Truth::Observed observed_;
  std::unordered_set<ValueId> checked_;
  bool saw_wrong_kernel_ = false;
  BackendReport report_;
};

}  // namespace

BackendReport check_plan(const ObservedRun& run, const Truth& truth, const std::vector<OutputPair>& outputs,
                         Tolerances tolerances) {
  PlanChecker checker(truth, tolerances);
  std::vector<Tensor> results;
  try {
    results = run(checker);
  } catch (const Error&) {
    // A wrong value can stop a later step, as an index out of range does. The wrong value is the news.
    if (!checker.found_fault()) throw;
    return checker.finish();
  }
  for (const OutputPair& pair : outputs) checker.check_output(pair, results[pair.position]);
  return checker.finish();
}

}  // namespace plumb
