#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plumb/verify.h"
#include "runtime/session/step_label.h"
#include "tools/verify/compare.h"
#include "tools/verify/diagnosis/cause.h"
#include "tools/verify/fault.h"

namespace plumb {

enum class Verdict {
  Right,
  Drift,        ///< It differs from the source's tensor, but follows correctly from the inputs that it had.
  Unchecked,    ///< The reference kernels could not run on the inputs that it had.
  WrongKernel,  ///< The backend disagrees with the reference kernels on the step's own nodes.
  WrongGraph,   ///< The step's nodes or weights do not compute what the source's do.
};
constexpr bool is_wrong(Verdict verdict) { return verdict >= Verdict::WrongKernel; }
const char* verdict_name(Verdict verdict);

/// The judgement of one step, or of one of the model's outputs.
struct Check {
  StepLabel label;  ///< Its tensor is the one at fault, if one is.
  Verdict verdict = Verdict::Right;
  /// Against the source's tensors, with all that earlier steps passed on. Absent if the step's outputs stand for none.
  std::optional<double> total_error;
  /// Against the reference kernels on the step's real inputs.
  std::optional<double> own_error;
  std::string detail;
  std::optional<double> sqnr_db;  ///< Of an output of floats, in a run with fp16.
};

struct BackendReport {
  std::string backend;
  std::vector<Check> steps;
  std::vector<Check> outputs;
  int64_t tensors_checked = 0;  ///< Different tensors of the source.
  std::optional<Fault> fault;   ///< Of `first_bad`.

  /// The earliest step that is wrong although its inputs are right; failing that, a wrong output. Null if all is well.
  const Check* first_bad() const;
};

/// Adds a tensor that the finding explains, unless it is listed.
void affect(Finding& finding, const std::string& other);

/// A tensor from elsewhere, or of a quantised model, beside the true one.
struct Comparison {
  std::string file;
  std::string tensor;
  Shape shape;
  std::string verdict;  ///< "ok", "noise", "inherited", or the kinds of its findings.
  // Absent if the sizes differ.
  std::optional<double> error;
  std::optional<double> cosine;
  std::optional<double> sqnr_db;
  /// Against what its layer gives from the data before it, where there is such data.
  std::optional<double> own_sqnr_db;

  bool is_wrong() const { return verdict != "ok" && verdict != "noise" && verdict != "inherited"; }
};

struct VerifyReport {
  bool ok = true;
  std::vector<std::string> interface_changes;
  std::vector<BackendReport> backends;
  std::vector<Comparison> comparisons;
  std::vector<Finding> findings;
  std::optional<Fault> fault;  ///< The first one.
  /// What a reader should know that is no failure.
  std::vector<std::string> notes;
  /// Outputs that the data from elsewhere lacks.
  std::vector<std::string> not_compared;

  // None of these repeats what the report has.
  Finding& add(const std::string& tensor, const Cause& cause);
  void note(const std::string& sentence);
  void leave_uncompared(const std::string& output);

  /// "PASS" or "FAIL", with the outputs that it does not cover.
  std::string verdict() const;
};

}  // namespace plumb
