#include "verify/verify.h"

#include <algorithm>

#include "api/backends.h"
#include "api/inputs.h"
#include "api/internal.h"
#include "compiler/paths.h"
#include "compiler/source.h"
#include "core/check.h"
#include "measure/summary.h"
#include "plumb/devices.h"
#include "verify/interface.h"
#include "verify/plan_check.h"

namespace plumb {
namespace {

bool is_artifact(const std::string& path) { return detect_format(path) == "plumb"; }

/// Of several models, the one that was compiled from `against` needs no --model-name.
std::string choose_name(const Artifact& artifact, const std::string& against, const std::string& model_name) {
  const std::vector<std::string> names = artifact.model_names();
  const bool implied = model_name.empty() && std::find(names.begin(), names.end(), stem_of(against)) != names.end();
  return implied ? stem_of(against) : model_name;
}

Subject load_artifact(const std::string& path, const std::string& against, const std::string& model_name) {
  const Artifact artifact = Artifact::open(path);
  const Model model = artifact.model(choose_name(artifact, against, model_name));
  Subject subject = {model, network_of(model), "", true};
  try {
    artifact.check_weights();
  } catch (const Error& error) {
    subject.damage = error.what();
  }
  return subject;
}

Subject load_source(const std::string& path, const std::string& model_name) {
  Network source = load_unoptimized(path, {model_name});
  try {
    return {optimized_model(source), source};
  } catch (const Error& error) {
    rethrow_in(path, error);
  }
}

std::vector<std::string> backends_to_check(const SessionOptions& options) {
  std::vector<std::string> present;
  for (const BackendInfo& backend : devices()) {
    if (backend.available) present.push_back(backend.name);
  }
  if (options.backends.empty()) {
    std::erase(present, "reference");
    return present;
  }
  // The session's own rules decide which are skipped with a warning, and that one must remain.
  SessionOptions listed = options;
  listed.allow_fallback = false;
  listed.precision = Precision::Float32;
  const BackendChoice choice = choose_backends(listed);
  for (const std::string& warning : choice.warnings) {
    if (options.on_warning) options.on_warning(warning);
  }
  std::vector<std::string> names;
  names.reserve(choice.backends.size());
  for (const auto& backend : choice.backends) names.emplace_back(backend->name());
  return names;
}

void check_interface(const Subject& subject, VerifyReport& report) {
  // A dimension that an option fixed, and that the artifact says was fixed, is reported but is no fault.
  const bool declared = !subject.model.interface_changes().empty();
  for (const InterfaceChange& change : compare_interfaces(subject.model.signature(), subject.source.signature)) {
    report.interface_changes.push_back(change.message);
    report.ok = report.ok && declared && change.only_fixes_free_dimensions;
  }
}

/// The model's inputs in the source's order, or nothing if the source cannot take them.
std::optional<std::vector<Tensor>> source_inputs(const Subject& subject, std::span<const Tensor> inputs) {
  const Signature& own = subject.model.signature();
  const Signature& source = subject.source.signature;
  std::vector<Tensor> arranged;
  for (const std::optional<size_t> position : match_tensors(own.inputs, source.inputs)) {
    if (!position) return std::nullopt;
    const TensorInfo& declared = source.inputs[arranged.size()];
    if (inputs[*position].dtype() != declared.dtype || !shape_fits(declared, inputs[*position].shape()))
      return std::nullopt;
    arranged.push_back(inputs[*position]);
  }
  for (const std::optional<size_t> position : match_tensors(own.overridable, source.overridable)) {
    const bool given = position && own.inputs.size() + *position < inputs.size();
    arranged.push_back(given ? inputs[own.inputs.size() + *position] : Tensor());
  }
  return graph_inputs(subject.source, arranged);
}

std::vector<OutputPair> pair_outputs(const Signature& model, const Signature& source) {
  std::vector<OutputPair> pairs;
  const std::vector<std::optional<size_t>> matches = match_tensors(model.outputs, source.outputs);
  for (size_t i = 0; i < matches.size(); ++i) {
    if (const std::optional<size_t> position = matches[i]) pairs.push_back({source.outputs[i].name, *position, i});
  }
  return pairs;
}

BackendReport check_backend(const Subject& subject, const Truth& truth, std::span<const Tensor> inputs,
                            const SessionOptions& options) {
  Session session(subject.model, options);
  const auto run = [&](Observer& observer) {
    std::vector<Tensor> outputs(subject.model.signature().outputs.size());
    run_observed(session, inputs, outputs, observer);
    return outputs;
  };
  const std::string& backend = options.backends.front();
  const bool halves = options.precision == Precision::Float16 && backend != "cpu" && backend != "reference";
  BackendReport report = check_plan(run, truth, pair_outputs(subject.model.signature(), subject.source.signature),
                                    {.floats = halves ? tolerance_of(DType::Float16) : 0});
  report.backend = backend;
  return report;
}

void note_nan_outputs(const Signature& source, const Truth& truth, VerifyReport& report) {
  for (size_t i = 0; i < source.outputs.size(); ++i) {
    const Tensor wanted = truth.tensor(truth.output(i));
    const int64_t nans = summarize(wanted, 0).nans;
    if (nans == 0) continue;
    report.notes.push_back(
        format("for these inputs the source itself gives NaN in {} of the {} elements of output '{}', which proves "
               "little; give real inputs with -i",
               nans, wanted.size(), source.outputs[i].name));
  }
}

void conclude(const BackendReport& backend, VerifyReport& report) {
  if (const Check* bad = backend.first_bad()) {
    const char* cause = bad->verdict == Verdict::WrongKernel
                            ? "the kernel disagrees with the reference on the same inputs"
                            : "the model's graph or weights differ from the source's here";
    report.findings.push_back(
        {"unexplained", bad->label.tensor, format("on {}, {}: {}", backend.backend, cause, bad->detail)});
    return;
  }
  for (const Check& output : backend.outputs) {
    if (output.verdict != Verdict::Drift) continue;
    report.notes.push_back(
        format("on {}, every step is right, but the model amplifies their rounding in output '{}': {}", backend.backend,
               output.label.tensor, output.detail));
  }
  for (const Check& step : backend.steps) {
    if (step.verdict != Verdict::Unchecked) continue;
    report.notes.push_back(format("on {}, the step that gives '{}' could not be judged alone: {}", backend.backend,
                                  step.label.tensor, step.detail));
  }
}

}  // namespace

Subject load_subject(const std::string& path, const std::string& against, const std::string& model_name) {
  Subject subject = is_artifact(path) ? load_artifact(path, against, model_name) : load_source(path, model_name);
  if (against.empty()) return subject;
  subject.source_is_optimized = is_artifact(against);
  bool holds_several = false;
  if (subject.source_is_optimized) {
    const Artifact artifact = Artifact::open(against);
    artifact.check_weights();
    holds_several = artifact.model_names().size() > 1;
  }
  subject.source = load_unoptimized(against, {holds_several ? subject.model.name() : ""});
  return subject;
}

VerifyReport verify(const Subject& subject, std::span<const Tensor> inputs, const SessionOptions& options) {
  check_inputs(subject.model.signature(), inputs);
  const std::vector<std::string> backends = backends_to_check(options);
  VerifyReport report;
  check_interface(subject, report);
  if (!subject.damage.empty()) report.findings.push_back({"unexplained", "", subject.damage});
  if (subject.source_is_optimized) {
    report.notes.emplace_back(
        "the truth is an artifact's optimised graph; give the source file to --against to check the rewrites too");
  }

  if (const std::optional<std::vector<Tensor>> arranged = source_inputs(subject, inputs)) {
    const Truth truth(*subject.source.graph, *arranged);
    note_nan_outputs(subject.source.signature, truth, report);
    for (const std::string& backend : backends) {
      SessionOptions alone = options;
      alone.backends = {backend};
      // A device's number means nothing to the next backend.
      if (backend != backends.front()) alone.device = 0;
      conclude(report.backends.emplace_back(check_backend(subject, truth, inputs, alone)), report);
    }
  } else {
    report.ok = false;
    report.notes.emplace_back("no values were compared, because the source cannot take the model's inputs");
  }
  report.ok = report.ok && report.findings.empty();
  return report;
}

}  // namespace plumb
