#include "tools/cli/compare.h"

#include <algorithm>

#include "compiler/files/fit.h"
#include "compiler/files/folder.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/session/model_access.h"
#include "tools/command/console.h"
#include "tools/command/input_survey.h"
#include "tools/command/setup.h"
#include "tools/inputs/sample_set.h"
#include "tools/inputs/test_data.h"
#include "tools/verify/diagnosis/diagnose.h"
#include "tools/verify/diagnosis/picture.h"

namespace plumb::cli {
namespace {

/// The model's inputs, if all are among the dumps under their names.
std::optional<NamedTensors> dumped_inputs(const std::vector<Dump>& dumps, const Signature& signature) {
  NamedTensors inputs;
  for (const TensorInfo& input : signature.inputs) {
    const auto is_it = [&](const Dump& dump) { return dump.has_shape && input.is_called(dump.names.front()); };
    const auto found = std::find_if(dumps.begin(), dumps.end(), is_it);
    if (found == dumps.end()) return std::nullopt;
    inputs[input.name] = found->tensor;
  }
  return inputs;
}

/// The sample that a folder such as `Result_7` belongs to.
int64_t sample_of(const std::string& run, const SampleSet& samples) {
  const std::string path = run.substr(0, run.find_last_not_of('/') + 1);
  const std::string number = path.substr(path.find_last_not_of("0123456789") + 1);
  if (samples.size() == 1 && (!is_folder(run) || number.empty() || run_folders(folder_of(path)).size() < 2)) return 0;
  if (!is_folder(run) || number.empty() || number.size() > 9 || std::stoll(number) >= samples.size()) {
    fail(ErrorCode::InvalidArgument, "-i gives {}, and '{}' is not a folder Result_N for one of them",
         count_of(samples.size(), "sample"), run);
  }
  return std::stoll(number);
}

Rest expected_noise(const std::string& word) {
  const std::string name = lowercase(word);
  if (name.empty() || name == "fp32") return Rest::Nothing;
  if (name != "int8" && name != "fp16") fail(ErrorCode::InvalidArgument, "--expect takes int8 or fp16, not '{}'", word);
  return name == "int8" ? Rest::Int8Noise : Rest::Fp16Noise;
}

class RunInputs {
 public:
  RunInputs(const Options& options, const Model& model)
      : options_(options), model_(model), reader_(make_input_reader(options, model)) {
    const std::vector<InputSource> sources = input_sources(options, reader_);
    survey_inputs(options, reader_, sources);
    if (SampleSet::any_is_set(sources)) samples_.emplace(reader_, sources);
  }

  /// From `-i`, or else from the run's own folder or archive.
  std::vector<Tensor> of(const std::string& run, std::vector<Dump>& dumps) {
    const std::vector<InputSource> stored = test_data_inputs(run, model_.signature());
    for (const InputSource& source : stored)
      std::erase_if(dumps, [&](const Dump& dump) { return dump.label == file_name_of(source.path); });
    if (samples_) return model_.arrange_inputs(samples_->inputs(sample_of(run, *samples_)));
    if (!options_.inputs.empty()) return gather_inputs(options_, model_, Filling::Random);
    if (!stored.empty()) return arranged(reader_.read(stored));
    if (const std::optional<NamedTensors> inputs = dumped_inputs(dumps, model_.signature())) {
      // Inputs that are compared with themselves prove nothing.
      if (dumps.size() == inputs->size()) dumps.clear();
      return arranged(*inputs);
    }
    if (const SelfTest& test = network_of(model_).self_test; !test.empty()) return self_test_inputs(test);
    fail(ErrorCode::InvalidArgument, "--compare needs the inputs that gave this data: add -i; the model takes {}",
         describe_tensors(model_.signature().inputs));
  }

  Feeding feeding() const {
    Feeding feeding = {reader_.image_options(), {}, recorded_cameras(network_of(model_).provenance)};
    for (const InputSource& source : samples_ ? std::vector<InputSource>() : input_sources(options_, reader_)) {
      if (recognize_file(source.path) != FileKind::Image) continue;
      if (const TensorInfo* input = reader_.input_for(source)) add_picture(*input, source.path, feeding);
    }
    return feeding;
  }

 private:
  std::vector<Tensor> arranged(const NamedTensors& inputs) const {
    reader_.check_fixed_shapes(inputs);
    return model_.arrange_inputs(inputs);
  }

  /// Reads it for an input whose height and width are free.
  void add_picture(TensorInfo input, const std::string& path, Feeding& feeding) const {
    const std::optional<PictureAxes> axes = PictureAxes::of(declared_extents(input).value_or(Shape()));
    if (!axes || reader_.takes_frames(input) != feeding.camera.contains(input.name)) return;
    (*input.shape)[axes->row] = (*input.shape)[axes->row + 1] = {};
    InputReader reader({.inputs = {input}}, reader_.image_options(), feeding.camera);
    feeding.pictures[input.name] = reader.read({{input.name, path}}).at(input.name);
  }

  const Options& options_;
  const Model& model_;
  InputReader reader_;
  std::optional<SampleSet> samples_;
};

}  // namespace

VerifyReport compare_with_dumps(const Options& options, const Subject& subject) {
  if (!path_exists(options.compare)) fail(ErrorCode::Io, "--compare: there is no file or folder '{}'", options.compare);
  if (!subject.damage.empty() && options.against.empty()) fail(ErrorCode::InvalidModel, "{}", subject.damage);
  std::vector<std::string> runs =
      is_folder(options.compare) ? run_folders(options.compare) : std::vector<std::string>();
  const bool has_run_folders = !runs.empty();
  if (runs.empty()) runs = {options.compare};
  const Model source = make_model(subject.source);
  RunInputs inputs(options, source);
  const DiagnosisOptions how = {inputs.feeding(), expected_noise(options.expect)};
  VerifyReport report;
  for (size_t i = 0; i < runs.size(); ++i) {
    for (Dumps& dumps : read_dumps(runs[i])) {
      const std::vector<Tensor> fed = inputs.of(runs[i], dumps.tensors);
      if (dumps.tensors.empty())
        fail(ErrorCode::InvalidArgument, "'{}' holds only inputs, and nothing to compare", runs[i]);
      const std::string folder = has_run_folders      ? file_name_of(runs[i]) + "/"
                                 : dumps.name.empty() ? ""
                                                      : dumps.name + "/";
      for (Dump& dump : dumps.tensors) dump.label.insert(0, folder);
      for (std::string& name : dumps.unread) name.insert(0, folder);
      diagnose(subject.source, fed, dumps, how, report);
    }
    print_progress(static_cast<int64_t>(i) + 1, std::ssize(runs));
  }
  return report;
}

}  // namespace plumb::cli
