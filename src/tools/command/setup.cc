#include "tools/command/setup.h"

#include <cmath>

#include "compiler/decoders/decoder.h"
#include "compiler/files/fit.h"
#include "compiler/files/frame_place.h"
#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/formats.h"
#include "compiler/pipeline/source.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/session/backends.h"
#include "runtime/session/model_access.h"
#include "tools/command/console.h"
#include "tools/command/input_survey.h"
#include "tools/inputs/sample_set.h"
#include "tools/inputs/shapes.h"

namespace plumb::cli {
namespace {

std::vector<double> parse_channel_values(std::string_view flag, const std::string& text) {
  std::vector<double> values;
  for (const std::string_view word : split(text, ", []()")) {
    const std::optional<double> value = parse_number(word);
    if (!value || !std::isfinite(*value)) {
      fail(ErrorCode::InvalidArgument, "{}: '{}' is not a number; give one, or one per channel as in 123.7,116.3,103.5",
           flag, word);
    }
    values.push_back(*value);
  }
  if (values.empty() && !text.empty()) fail(ErrorCode::InvalidArgument, "{}: '{}' holds no number", flag, text);
  return values;
}

std::optional<RawLayout> parse_layout(const std::string& word) {
  if (word.empty()) return std::nullopt;
  if (lowercase(word) == "nchw") return RawLayout::Nchw;
  if (lowercase(word) == "nhwc") return RawLayout::Nhwc;
  fail(ErrorCode::InvalidArgument, "--layout is nhwc or nchw, not '{}'", word);
}

Resizing parse_resizing(const std::string& word) {
  if (word.empty()) return Resizing::None;
  for (const Resizing resize : {Resizing::Stretch, Resizing::Letterbox, Resizing::Crop}) {
    if (lowercase(word) == enum_name(resize)) return resize;
  }
  fail(ErrorCode::InvalidArgument, "--resize is stretch, letterbox or crop, not '{}'", word);
}

void announce_made_up(const NamedTensors& inputs, const Signature& signature, Filling filling) {
  std::vector<std::string> described;
  bool any_free = false;
  for (const TensorInfo& input : signature.inputs) {
    described.push_back(format("'{}' {}", input.name, inputs.at(input.name)));
    any_free = any_free || declared_extents(input) != inputs.at(input.name).shape();
  }
  if (described.empty()) return;
  print_note(format("no -i was given, so the inputs are {}: {}{}",
                    filling == Filling::Zeros ? "zeros" : "seeded random values", join(described, ", "),
                    any_free ? "; free dimensions have sizes that the model accepts, and --shape sets others" : ""));
}

std::vector<Tensor> arrange(const Model& model, const NamedTensors& inputs, Reals reals) {
  const std::vector<TensorInfo>& declared = model.signature().inputs;
  NamedTensors stored = inputs;
  for (const TensorInfo& input : declared) {
    const auto given = stored.find(input.name);
    if (given == stored.end() || !are_reals_to_quantize(given->second, input)) continue;
    if (reals == Reals::Refused) {
      fail(ErrorCode::InvalidArgument,
           "input '{}' is {}, but the model expects {}; `run --float-io` converts by its scale", input.name,
           given->second, describe_type(input));
    }
    given->second = quantized(given->second, input);
  }
  std::vector<Tensor> arranged = model.arrange_inputs(stored);
  for (size_t i = 0; i < declared.size(); ++i) arranged[i] = inputs.at(declared[i].name);
  return arranged;
}

LoadOptions plain_load_options(const Options& options) {
  LoadOptions load{
      .model_name = options.model_name, .weights = options.weights, .plugins = options.plugins, .mmap = options.mmap};
  for (const std::string& pair : options.states) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || !load.states.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second)
      fail(ErrorCode::InvalidArgument, "--state {}: write INPUT=OUTPUT, once for each input", pair);
  }
  return load;
}

bool resizes_inputs(const std::string& model) {
  try {
    return ModelFile(model, true).resizes_inputs();
  } catch (const Error&) {
    // Loading the model reports it, with the file's name.
    return false;
  }
}

}  // namespace

std::vector<std::string> parse_names(const std::vector<std::string>& lists, std::string_view separators) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, separators)) names.emplace_back(trim(name));
  }
  return names;
}

LoadOptions load_options(const Options& options) {
  const bool resizes = !options.shapes.empty() && resizes_inputs(options.model);
  return resizes ? narrowing_load_options(options, options.model) : plain_load_options(options);
}

LoadOptions narrowing_load_options(const Options& options, const std::string& model) {
  LoadOptions load = plain_load_options(options);
  load.input_shapes = parse_shapes(options.shapes);
  if (load.input_shapes.contains("")) {
    load.input_shapes =
        name_shapes(load.input_shapes, inspect(model, plain_load_options(options)).models.at(0).signature);
  }
  return load;
}

SessionOptions session_options(const Options& options) {
  SessionOptions session{.plugins = options.plugins};
  if (!options.backends.empty()) {
    session.backends = parse_names(options.backends, ", ");
    check_backend_names(session);
    for (std::string& name : session.backends) name = canonical_backend_name(name);
    if (session.backends.empty()) fail(ErrorCode::InvalidArgument, "-b names no backend; `plumb devices` lists them");
  }
  session.allow_fallback = !options.no_fallback;
  session.threads = options.threads;
  session.isa = options.isa;
  session.device = options.device;
  session.precision = parse_precision(options.precision);
  session.on_warning = print_warning;
  session.on_trace = options.on_trace;
  session.pinned_to_cpu = parse_names(options.pinned);
  session.self_test = options.self_test || !options.self_test_record.empty();
  session.self_test_record = options.self_test_record;
  session.seed = options.seed;
  session.trusted = options.trusted;
  return session;
}

ImageOptions image_options(const Options& options) {
  const Resizing resize = parse_resizing(options.resize);
  if (options.pad_value >= 0 && resize != Resizing::Letterbox)
    fail(ErrorCode::InvalidArgument, "--pad-value needs --resize letterbox");
  return {.mean = parse_channel_values("--mean", options.mean),
          .deviation = parse_channel_values("--std", options.deviation),
          .bgr = options.bgr,
          .resize = resize,
          .pad_value = options.pad_value < 0 ? InputFormat().pad_value : static_cast<double>(options.pad_value),
          .raw_layout = parse_layout(options.layout),
          .inputs_were_float = options.compile.int8};
}

InputReader make_input_reader(const Options& options, const Signature& signature, const Provenance& provenance) {
  ImageOptions image = image_options(options);
  image.inputs_were_float = provenance.int8.has_value();
  InputReader reader(signature, std::move(image), recorded_cameras(provenance));
  reader.fix_shapes(parse_shapes(options.shapes));
  return reader;
}

InputReader make_input_reader(const Options& options, const Model& model) {
  return make_input_reader(options, model.signature(), model.provenance());
}

std::vector<InputSource> input_sources(const Options& options, const InputReader& reader) {
  std::vector<InputSource> sources;
  sources.reserve(options.inputs.size());
  for (const std::string& spec : options.inputs) sources.push_back(reader.parse_source(spec));
  return sources;
}

NamedTensors read_one_sample(const Options& options, InputReader& reader) {
  const std::vector<InputSource> sources = input_sources(options, reader);
  if (!SampleSet::any_is_set(sources)) return reader.read(sources);
  const SampleSet samples(reader, sources);
  if (samples.size() > 1) print_note(format("of the {} samples, only the first is used", samples.size()));
  return samples.inputs(0);
}

std::function<NamedTensors(const Signature&)> self_test_reader(const Options& options, const InputFormats& formats) {
  if (options.inputs.empty()) return nullptr;
  return [options, formats](const Signature& signature) {
    InputReader reader(signature, image_options(options), formats);
    NamedTensors inputs = read_one_sample(options, reader);
    // Of several models, each takes its own.
    if (options.sources.size() > 1)
      std::erase_if(inputs, [&](const auto& input) { return reader.find_input(input.first) == nullptr; });
    return inputs;
  };
}

std::vector<Tensor> gather_inputs(const Options& options, const Model& model, Filling filling, Reals reals) {
  InputReader reader = make_input_reader(options, model);
  survey_inputs(options, reader, input_sources(options, reader));
  const bool made_up = options.inputs.empty();
  if (made_up && options.shapes.empty() && network_of(model).decoder) {
    print_note("no -i was given, so the inputs are those of a first step of a few tokens");
    return model.arrange_inputs(first_step_inputs(network_of(model)));
  }
  const NamedTensors inputs =
      made_up ? make_up_inputs(model, reader.signature(), filling) : read_one_sample(options, reader);
  if (made_up) announce_made_up(inputs, reader.signature(), filling);
  std::vector<Tensor> arranged = arrange(model, inputs, reals);
  reader.check_fixed_shapes(inputs);
  return arranged;
}

}  // namespace plumb::cli
