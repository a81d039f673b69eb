#include "tools/verify/verify.h"

#include <algorithm>

#include "compiler/decoders/decoder.h"
#include "compiler/files/fit.h"
#include "compiler/pipeline/fixed_shapes.h"
#include "compiler/pipeline/formats.h"
#include "compiler/pipeline/paths.h"
#include "compiler/pipeline/source.h"
#include "compiler/pipeline/states.h"
#include "plumb/devices.h"
#include "runtime/core/check.h"
#include "runtime/core/dtype.h"
#include "runtime/session/backends.h"
#include "runtime/session/edge.h"
#include "runtime/session/inputs.h"
#include "runtime/session/model_access.h"
#include "runtime/session/plugins.h"
#include "runtime/session/session_access.h"
#include "tools/inputs/made_up.h"
#include "tools/measure/summary.h"
#include "tools/verify/backend_findings.h"
#include "tools/verify/conversion.h"
#include "tools/verify/generation.h"
#include "tools/verify/interface.h"
#include "tools/verify/plan_check.h"

namespace plumb {
namespace {

/// A step that sums in fp16 rounds after each of up to 128 products, not once.
constexpr double fp16_sums_tolerance = 2e-2;

/// Of several models, the one that was compiled from `against` needs no --model-name.
std::string choose_name(const ArtifactReader& artifact, const std::string& against, const std::string& model_name) {
  const std::vector<std::string>& names = artifact.names();
  const bool implied = model_name.empty() && std::find(names.begin(), names.end(), stem_of(against)) != names.end();
  return implied ? stem_of(against) : model_name;
}

Subject load_artifact(const ModelSource& file, const std::string& against, const LoadOptions& options) {
  // Not `Artifact::open`, which refuses damaged weights: the report says which layer they spoil.
  const std::string& path = file.path;
  const ArtifactReader artifact(file.is_in_memory ? SharedBytes{file.bytes, nullptr}
                                : options.mmap    ? map_file(path)
                                                  : read_file(path));
  const std::string name = choose_name(artifact, against, options.model_name);
  const Model model = with_plugins(make_model(artifact.network(name), artifact.blobs(name)), options.plugins);
  Subject subject = {model, network_of(model), "", true};
  try {
    artifact.check_weights();
  } catch (const Error& error) {
    subject.damage = format("'{}': {}", path, error.what());
  }
  return subject;
}

std::vector<std::string> backends_to_check(const SessionOptions& options) {
  std::vector<std::string> present;
  for (const BackendInfo& backend : devices(options.plugins)) {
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
  // What an option changed, and the artifact says was changed, is reported but is no fault.
  const std::vector<std::string>& recorded = subject.model.interface_changes();
  const bool converted = is_converted(network_of(subject.model), subject.source);
  for (const InterfaceChange& change : compare_interfaces(subject.model.signature(), subject.source.signature))
    report.interface_changes.push_back(change.message);
  // Preprocessing may also add planes and the mapping to the frame.
  const std::optional<Network> preprocessing = with_preprocessing_of(network_of(subject.model), subject.source);
  const Signature& expected = (preprocessing ? *preprocessing : subject.source).signature;
  for (const InterfaceChange& change : compare_interfaces(subject.model.signature(), expected)) {
    const auto names_it = [&](const std::string& sentence) {
      return sentence.find(format("'{}'", change.tensor)) != std::string::npos;
    };
    const bool requested = converted && change.retypes && std::any_of(recorded.begin(), recorded.end(), names_it);
    report.ok = report.ok && (requested || (!recorded.empty() && change.only_fixes_free_dimensions));
  }
}

/// The model's inputs in the source's order, or nothing if the source cannot take them.
std::optional<std::vector<Tensor>> source_inputs(const Signature& own, const Network& network,
                                                 std::span<const Tensor> inputs, bool converted) {
  const Signature& source = network.signature;
  std::vector<Tensor> arranged;
  for (const std::optional<size_t> position : match_tensors(own.inputs, source.inputs)) {
    if (!position) return std::nullopt;
    const TensorInfo& declared = source.inputs[arranged.size()];
    const bool as_real = converted && is_float(declared.dtype);
    const Tensor input = as_real ? dequantized(inputs[*position], own.inputs[*position]) : inputs[*position];
    if (input.dtype() != declared.dtype || !shape_fits(declared, input.shape())) return std::nullopt;
    arranged.push_back(input);
  }
  for (const std::optional<size_t> position : match_tensors(own.overridable, source.overridable)) {
    const bool given = position && own.inputs.size() + *position < inputs.size();
    arranged.push_back(given ? inputs[own.inputs.size() + *position] : Tensor());
  }
  return graph_inputs(network, arranged);
}

std::vector<OutputPair> pair_outputs(const Signature& model, const Signature& source) {
  std::vector<OutputPair> pairs;
  const std::vector<std::optional<size_t>> matches = match_tensors(model.outputs, source.outputs);
  for (size_t i = 0; i < matches.size(); ++i) {
    if (const std::optional<size_t> position = matches[i]) pairs.push_back({source.outputs[i].name, *position, i});
  }
  return pairs;
}

BackendReport check_backend(const Subject& subject, const Truth& truth, const std::vector<OutputPair>& pairs,
                            std::span<const Tensor> inputs, const SessionOptions& options) {
  Session session(subject.model, options);
  repeat_draws(session);
  const auto run = [&](Observer& observer) {
    std::vector<Tensor> outputs(subject.model.signature().outputs.size());
    run_observed(session, inputs, outputs, observer);
    return outputs;
  };
  const std::string& backend = options.backends.front();
  const bool halves = options.precision == Precision::Float16 && backend != "cpu" && backend != "reference";
  const double rounding = sums_in_fp16(backend, options) ? fp16_sums_tolerance
                          : halves                       ? tolerance_of(DType::Float16)
                                                         : 0;
  BackendReport report = check_plan(run, truth, pairs, {.floats = rounding});
  report.backend = backend;
  if (report.fault) report.fault->backend = backend;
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

void note_fp16_overflows(const Truth& truth, VerifyReport& report) {
  std::vector<std::string> large;
  for (const std::string& name : truth.names()) {
    const Tensor tensor = truth.tensor(truth.find(name));
    if (tensor.dtype() == DType::Float32 && largest_magnitude(tensor) > largest_half) large.push_back(name);
  }
  if (large.empty()) return;
  report.note(
      format("fp16 would overflow: '{}' reaches {:.3g} for these inputs{}", large[0],
             largest_magnitude(truth.tensor(truth.find(large[0]))),
             large.size() > 1 ? format(", and {} later tensors pass {:g}", large.size() - 1, largest_half) : ""));
}

void check_backends(const Subject& subject, const Truth& truth, const Signature& declared,
                    std::span<const Tensor> inputs, const std::vector<SessionOptions>& sessions, VerifyReport& report) {
  note_nan_outputs(declared, truth, report);
  note_fp16_overflows(truth, report);
  const std::vector<OutputPair> pairs = pair_outputs(subject.model.signature(), declared);
  for (const SessionOptions& options : sessions) {
    const BackendReport& backend = report.backends.emplace_back(check_backend(subject, truth, pairs, inputs, options));
    conclude(backend, options.precision, report);
  }
}

/// The stored answers came from the machine that compiled the model, so they also check this build's reference kernels.
void check_self_test(const Model& model, SessionOptions options, VerifyReport& report) {
  const Network& network = network_of(model);
  options.on_warning = nullptr;
  const std::vector<Tensor> outputs = run_repeatably(model, options, self_test_inputs(network.self_test));
  const std::string& backend = options.backends.front();
  if (const std::optional<std::string> failure =
          self_test_failure(network, outputs, options.precision == Precision::Float16)) {
    report.findings.push_back({"unexplained", "", format("on {}, the stored self-test fails: {}", backend, *failure),
                               "with --self-test a session passes over this backend"});
  } else {
    report.note(format("on {}, the stored self-test passes", backend));
  }
}

/// `given` may hold real numbers where `inputs` holds their quantised values.
void check_values(const Subject& subject, std::span<const Tensor> given, std::span<const Tensor> inputs,
                  const CheckOptions& options, const std::vector<SessionOptions>& sessions, VerifyReport& report) {
  const Network& network = network_of(subject.model);
  const std::optional<Network> preprocessing = with_preprocessing_of(network, subject.source);
  if (preprocessing) report.note("the source was given the preprocessing that the model records");
  const Network& source = preprocessing ? *preprocessing : subject.source;
  const bool converted = is_converted(network, source);
  const std::optional<std::vector<Tensor>> arranged =
      source_inputs(network.signature, source, converted ? given : inputs, converted);
  const std::optional<Truth> truth = arranged ? std::make_optional<Truth>(*source.graph, *arranged) : std::nullopt;
  if (converted) {
    const Truth own(*network.graph, graph_inputs(network, inputs));
    report.note("the model was converted from the source, so its steps are judged by its own graph");
    check_backends(subject, own, network.signature, inputs, sessions, report);
    if (truth) check_accuracy(network, own, source.signature, *truth, given, options.made_up_inputs, report);
    if (!truth) report.note("no values were compared with the source, which cannot take the model's inputs");
  } else if (truth) {
    check_backends(subject, *truth, source.signature, inputs, sessions, report);
  } else {
    report.ok = false;
    report.note("no values were compared, because the source cannot take the model's inputs");
  }
}

std::vector<Tensor> quantized_as_declared(std::span<const Tensor> given, const Signature& signature,
                                          VerifyReport& report) {
  std::vector<Tensor> inputs(given.begin(), given.end());
  for (size_t i = 0; i < std::min(inputs.size(), signature.inputs.size()); ++i) {
    const TensorInfo& declared = signature.inputs[i];
    if (!are_reals_to_quantize(inputs[i], declared)) continue;
    inputs[i] = quantized(inputs[i], declared);
    report.note(format("input '{}' was given as real numbers, and quantised by its scale", declared.name));
  }
  return inputs;
}

}  // namespace

Subject load_subject(const ModelSource& model, const ModelSource& against, const LoadOptions& options) {
  const bool has_other = against.is_in_memory || !against.path.empty();
  check_weights_are_used(has_other ? std::vector{model, against} : std::vector{model}, options);
  Subject subject = guarded(model.path, [&] {
    if (is_artifact_file(model)) return load_artifact(model, against.path, options);
    const Network source = load_unoptimized(model, options);
    return Subject{optimized_model(source), source};
  });
  if (!has_other) return subject;
  const bool holds_several = guarded(against.path, [&] {
    const ModelFile file(against);
    return file.is_artifact() ? file.artifact().names().size() > 1 : !file.model_names().empty();
  });
  subject.source = load_unoptimized(against, {.model_name = holds_several ? subject.model.name() : "",
                                              .input_shapes = resized_shapes(network_of(subject.model)),
                                              .weights = options.weights,
                                              .plugins = options.plugins});
  if (recorded_states(subject.source.provenance).empty())
    keep_states(subject.source, recorded_states(subject.model.provenance()));
  const auto is_mark = [](const auto& option) { return option.first == unoptimized_mark.first; };
  subject.source_is_optimized =
      is_artifact_file(against) && std::ranges::none_of(subject.source.provenance.options, is_mark);
  return subject;
}

DefaultInputs default_inputs(const Model& model) {
  const SelfTest& test = network_of(model).self_test;
  if (!test.empty()) return {self_test_inputs(test), false};
  if (network_of(model).decoder) return {model.arrange_inputs(first_step_inputs(network_of(model))), true};
  return {model.arrange_inputs(make_up_inputs(model, model.signature(), Filling::Random)), true};
}

VerifyReport verify(const Subject& subject, std::span<const Tensor> given, const CheckOptions& options) {
  VerifyReport report;
  const std::vector<Tensor> inputs = quantized_as_declared(given, subject.model.signature(), report);
  check_inputs(subject.model.signature(), inputs);
  std::vector<SessionOptions> sessions;
  for (const std::string& backend : backends_to_check(options.session)) {
    SessionOptions& alone = sessions.emplace_back(options.session);
    alone.backends = {backend};
    alone.self_test = false;
    // A device's number means nothing to the next backend.
    if (sessions.size() > 1) alone.device = 0;
  }
  check_interface(subject, report);
  if (!subject.damage.empty())
    report.findings.push_back({"unexplained", "", subject.damage, "copy or compile the file again"});
  const bool has_self_test = !network_of(subject.model).self_test.empty();
  if (subject.source_is_optimized) {
    report.note(
        "the truth is an artifact's optimised graph; give the source file to --against to check the rewrites too");
  }
  check_values(subject, given, inputs, options, sessions, report);
  for (size_t i = 0; has_self_test && i < sessions.size(); ++i) check_self_test(subject.model, sessions[i], report);
  for (const SessionOptions& alone : sessions) check_generation(subject.model, alone, report);
  report.ok = report.ok && report.findings.empty();
  return report;
}

}  // namespace plumb
