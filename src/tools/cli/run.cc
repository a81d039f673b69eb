#include <algorithm>

#include "compiler/files/folder.h"
#include "compiler/files/json.h"
#include "compiler/files/npy.h"
#include "compiler/files/npz.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/paths.h"
#include "plumb/device_io.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "tools/cli/dump.h"
#include "tools/command/console.h"
#include "tools/command/describe.h"
#include "tools/command/input_survey.h"
#include "tools/command/setup.h"
#include "tools/inputs/labels.h"
#include "tools/measure/set_run.h"
#include "tools/measure/summary.h"
#include "tools/vendors/qualcomm_run.h"

namespace plumb::cli {
namespace {

constexpr int64_t top_count = 5;
/// A tensor this small is also printed whole.
constexpr int64_t most_listed = 16;

enum class Destination { None, Archive, Array, Folder };

/// Decided before the run, so that a typing error costs no wait.
Destination choose_destination(const std::string& path, const Signature& signature) {
  if (path.empty()) return Destination::None;
  if (names_a_folder(path) || is_folder(path)) return Destination::Folder;
  if (extension_of(path) == ".npz" || path.starts_with("/dev/")) return Destination::Archive;
  if (extension_of(path) == ".npy" && signature.outputs.size() == 1) return Destination::Array;
  fail(ErrorCode::InvalidArgument,
       "-o {}: name a .npz file, a folder with a '/' at its end, or for a model with one output a .npy file", path);
}

NamedArrays name_outputs(const Signature& signature, const std::vector<Tensor>& outputs) {
  NamedArrays named;
  for (size_t i = 0; i < outputs.size(); ++i) named.push_back({signature.outputs[i].name, outputs[i]});
  return named;
}

void save(Destination destination, const std::string& path, const NamedArrays& outputs) {
  if (destination == Destination::Archive) write_npz(path, outputs);
  if (destination == Destination::Array) write_npy(path, outputs[0].tensor);
  if (destination == Destination::Folder) write_array_folder(path, outputs);
}

Tensor element_of(const Tensor& tensor, int64_t position) {
  const size_t width = size_of(tensor.dtype());
  return Tensor::from_bytes(tensor.dtype(), {}, {tensor.bytes() + position * width, width});
}

std::string element_text(const Tensor& tensor, int64_t position) {
  const Tensor element = element_of(tensor, position);
  if (is_float(tensor.dtype())) return format("{:.6g}", to_doubles(element)[0]);
  if (tensor.dtype() == DType::UInt64) return std::to_string(element.values<uint64_t>()[0]);
  return std::to_string(to_ints(element)[0]);
}

void print_output(const NamedArray& output) {
  const Tensor& tensor = output.tensor;
  print("{}  {}", output.name, tensor);
  if (tensor.size() == 0) return;
  const TensorSummary summary = summarize(tensor, top_count);
  Table table("ll");
  if (tensor.size() <= most_listed) {
    std::vector<std::string> values;
    for (int64_t i = 0; i < tensor.size(); ++i) values.push_back(element_text(tensor, i));
    table.add({"values", join(values, " ")});
  }
  if (tensor.size() > 1) {
    std::string range = format("{:.6g} to {:.6g}, mean {:.6g}", summary.lowest, summary.highest, summary.mean);
    if (summary.nans > 0) range += format(", {} NaN", summary.nans);
    if (summary.infinities > 0) range += format(", {} infinite", summary.infinities);
    table.add({"range", range});
    for (const int64_t position : summary.top) {
      table.add({position == summary.top[0] ? "top" : "",
                 format("{:<10} at {}", element_text(tensor, position), unravel(position, tensor.shape()))});
    }
  }
  table.print();
}

Json output_json(const NamedArray& output) {
  const Tensor& tensor = output.tensor;
  const TensorSummary summary = summarize(tensor, top_count);
  const auto top_json = [&](int64_t position) {
    const Tensor element = element_of(tensor, position);
    const bool integer = !is_float(tensor.dtype()) && tensor.dtype() != DType::UInt64;
    return Json::object({{"index", unravel(position, tensor.shape())},
                         {"value", integer ? Json(to_ints(element)[0]) : Json(to_doubles(element)[0])}});
  };
  return Json::object({{"name", output.name},
                       {"dtype", to_string(tensor.dtype())},
                       {"shape", tensor.shape()},
                       {"min", summary.lowest},
                       {"max", summary.highest},
                       {"mean", summary.mean},
                       {"nans", summary.nans},
                       {"infinities", summary.infinities},
                       {"top", json_array(summary.top, top_json)}});
}

Json result_json(const NamedArrays& outputs, const Session& session) {
  Json document = Json::object({{"outputs", json_array(outputs, output_json)}});
  add_placement(document, session.placement());
  return document;
}

void run_once(const Options& options, Session& session, Destination destination) {
  const Model& model = session.model();
  const NamedArrays outputs =
      name_outputs(model.signature(), run_and_dump(options, session, gather_inputs(options, model, Filling::Zeros)));
  save(destination, options.output, outputs);
  if (options.json) {
    print_json(result_json(outputs, session));
  } else {
    for (const NamedArray& output : outputs) print_output(output);
  }
}

void print_rankings(const std::vector<std::string>& files, const std::vector<Ranking>& rankings) {
  Table table("ll");
  table.add({"file", "best classes"});
  for (size_t i = 0; i < files.size(); ++i) table.add({files[i], to_string(rankings[i])});
  table.print();
}

SetOptions set_options(const Options& options, const SampleSet& samples) {
  return {.keeps_outputs = !options.output.empty(),
          .is_stream = options.stream,
          .on_progress = [&samples](int64_t done) { print_progress(done, samples.size()); }};
}

void run_many(const Options& options, Session& session, Destination destination, InputReader& reader) {
  const SampleSet samples(reader, input_sources(options, reader), options.labels);
  const bool labelled = !options.labels.empty();
  // Where the count is known, wrong labels cost no wait.
  if (labelled && !samples.may_hold_batches()) read_labels(options.labels, samples.size(), samples.file_names());
  const SetResult result = run_set(session, samples, set_options(options, samples));
  const int64_t count = std::ssize(result.rankings);
  const Accuracy accuracy =
      labelled ? measure_accuracy(result, read_labels(options.labels, count, result.files)) : Accuracy();
  const NamedArrays outputs = name_outputs(session.model().signature(), result.outputs);
  save(destination, options.output, outputs);

  if (options.json) {
    Json document = result_json(outputs, session);
    document["samples"] = count;
    document["files"] = result.files;
    document["classes"] = result.rankings;
    if (labelled) document["accuracy"] = Json::object({{"top1", accuracy.top1}, {"top5", accuracy.top5}});
    print_json(document);
  } else if (labelled) {
    print("{}: top-1 {:.2f}%, top-5 {:.2f}%", count_of(count, "sample"), 100 * accuracy.top1, 100 * accuracy.top5);
  } else if (result.has_classes) {
    print_rankings(result.files, result.rankings);
  } else {
    print("ran {}", count_of(count, "sample"));
  }
}

void run_list(const Options& options, Session& session, InputReader& reader, const InputSource& source) {
  const SampleSet samples(reader, {source});
  const std::vector<Tensor> outputs =
      write_result_folders(session, samples, read_input_list(source.path, reader.signature()), options.output,
                           set_options(options, samples));
  if (!options.json) return print("ran {}", count_of(samples.size(), "sample"));
  Json document = result_json(name_outputs(session.model().signature(), outputs), session);
  document["samples"] = samples.size();
  document["files"] = samples.file_names();
  print_json(document);
}

}  // namespace

Status run_command(const Options& options) {
  if (!options.labels.empty() && options.inputs.empty()) {
    fail(ErrorCode::InvalidArgument, "--labels needs -i with a folder, or with arrays whose first axis counts samples");
  }
  const SessionOptions execution = session_options(options);
  if (options.float_io && execution.self_test)
    fail(ErrorCode::InvalidArgument, "--self-test checks the model's own interface, so it excludes --float-io");
  const Model model = load_model(options.model, load_options(options));
  Session session(options.float_io ? with_float_io(model) : model, execution);
  const Destination destination = choose_destination(options.output, session.model().signature());

  InputReader reader = make_input_reader(options, session.model());
  const std::vector<InputSource> sources = input_sources(options, reader);
  const bool is_set = SampleSet::any_is_set(sources) || !options.labels.empty();
  if (is_set && !options.dump.empty())
    fail(ErrorCode::InvalidArgument, "--dump takes one run, but the inputs are a set; give one sample");
  if (is_set) survey_inputs(options, reader, sources);
  if (destination == Destination::Folder && options.labels.empty() && sources.size() == 1 &&
      is_input_list(sources[0].path)) {
    run_list(options, session, reader, sources[0]);
  } else if (is_set) {
    run_many(options, session, destination, reader);
  } else {
    run_once(options, session, destination);
  }
  if (!options.json && destination != Destination::None) print("wrote {}", options.output);
  return Status::Success;
}

}  // namespace plumb::cli
