#include "tools/cli/compile_options.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/compress/compress.h"
#include "compiler/files/folder.h"
#include "compiler/files/normalization.h"
#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/camera_input.h"
#include "compiler/pipeline/cut_edges.h"
#include "compiler/pipeline/pixel_formats.h"
#include "compiler/pipeline/source.h"
#include "compiler/quantize/quantizer.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/describe.h"
#include "runtime/core/dtype.h"
#include "runtime/core/text.h"
#include "tools/command/console.h"
#include "tools/command/input_survey.h"
#include "tools/command/setup.h"
#include "tools/inputs/calibration_set.h"
#include "tools/inputs/labels.h"
#include "tools/inputs/sample_set.h"

namespace plumb::cli {
namespace {

size_t parse_choice(std::string_view flag, const std::string& word, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), lowercase(word));
  if (found == choices.end())
    fail(ErrorCode::InvalidArgument, "{} is one of {}, not '{}'", flag, quoted_list(choices), word);
  return found - choices.begin();
}

template <class Enum>
Enum parse_enum(std::string_view flag, const std::string& word) {
  const std::span<const std::string_view> names = enum_names(Enum());
  return static_cast<Enum>(parse_choice(flag, word, {names.begin(), names.end()}));
}

double parse_real(std::string_view flag, const std::string& word) {
  const std::optional<double> number = parse_number(word);
  if (!number) fail(ErrorCode::InvalidArgument, "{}: '{}' is not a number", flag, word);
  return *number;
}

void check_int8_flags(const CompileFlags& flags) {
  const bool has_data =
      !flags.calibration.empty() || std::any_of(flags.recipes.begin(), flags.recipes.end(),
                                                [](const InputRecipe& it) { return !it.calibration.empty(); });
  if (flags.int8 && !has_data) {
    fail(ErrorCode::InvalidArgument,
         "--int8 needs --calibration DATA: an .npz, a folder of samples or images, or an input list. Without data any "
         "range would be a guess");
  }
  for (const auto& [flag, given] : {std::pair("--calibration", has_data),
                                    {"--calibration-method", !flags.method.empty()},
                                    {"--percentile", !flags.percentile.empty()},
                                    {"--min-sqnr", !flags.min_sqnr.empty()},
                                    {"--validation", !flags.validation.empty()},
                                    {"--keep-float", !flags.keep_float.empty()},
                                    {"--encodings", !flags.encodings.empty()},
                                    {"--io", !flags.io.empty() && lowercase(flags.io) != "float"}}) {
    if (given && !flags.int8) fail(ErrorCode::InvalidArgument, "{} needs --int8 and --calibration DATA", flag);
  }
}

std::string input_name(const std::string& given, const Signature& signature) {
  if (!given.empty()) return given;
  if (signature.inputs.size() != 1) {
    fail(ErrorCode::InvalidArgument, "name the input that a format is for; the inputs are {}",
         describe_tensors(signature.inputs));
  }
  return signature.inputs[0].name;
}

/// Horizon's tools leave pixels from 0 to 255 unless their file says otherwise.
InputFormat recipe_format(const InputRecipe& recipe, const Signature& signature) {
  InputFormat format = recipe.format.value_or(InputFormat());
  const InputReader reader(signature, {});
  const TensorInfo* input = reader.find_input(input_name(recipe.name, signature));
  if (input != nullptr && needs_normalization(*input) && format.mean.empty() && format.deviation.empty())
    format.deviation = {1};
  return format;
}

/// The width and the height, or zeros if none is given.
Ints parse_frame_size(const std::string& text) {
  if (text.empty()) return {0, 0};
  Ints sides;
  const std::string lower = lowercase(text);
  for (const std::string_view word : split(lower, "x")) {
    const double side = parse_number(word).value_or(0);
    sides.push_back(side >= 1 && side < INT32_MAX && side == std::floor(side) ? static_cast<int64_t>(side) : 0);
  }
  if (sides.size() != 2 || sides[0] == 0 || sides[1] == 0)
    fail(ErrorCode::InvalidArgument, "--frame-size is a width and a height, as in 1280x720, not '{}'", text);
  return sides;
}

InputFormats formats_of_flags(const Options& options, const Signature& signature) {
  InputFormats formats;
  const Ints frame = parse_frame_size(options.compile.frame_size);
  const ImageOptions image = image_options(options);
  for (const std::string& spec : options.compile.input_formats) {
    const size_t equals = spec.rfind('=');
    const bool is_named = equals != std::string::npos;
    const std::string name = input_name(is_named ? spec.substr(0, equals) : "", signature);
    if (formats.contains(name))
      fail(ErrorCode::InvalidArgument, "--input-format {}: this input already has a format", spec);
    formats[name] = {.pixels = parse_enum<PixelFormat>("--input-format", is_named ? spec.substr(equals + 1) : spec),
                     .mean = image.mean,
                     .deviation = image.deviation,
                     .model_channels = image.bgr ? ChannelOrder::Bgr : ChannelOrder::Rgb,
                     .resize = image.resize,
                     .frame_width = frame[0],
                     .frame_height = frame[1],
                     .pad_value = image.pad_value,
                     .separate_planes = options.compile.separate_planes};
  }
  return formats;
}

InputFormats input_formats(const Options& options, const Signature& signature) {
  InputFormats formats = formats_of_flags(options, signature);
  for (const InputRecipe& recipe : options.compile.recipes) {
    if (recipe.format) formats.emplace(input_name(recipe.name, signature), recipe_format(recipe, signature));
  }
  return formats;
}

CalibrationSource recipe_source(const Options& options, InputSource source, const InputRecipe& recipe) {
  const InputFormat wanted = recipe.format.value_or(InputFormat());
  ImageOptions image{.mean = wanted.mean,
                     .deviation = wanted.deviation,
                     .bgr = wanted.model_channels == ChannelOrder::Bgr,
                     .raw_layout = image_options(options).raw_layout};
  if (!image.normalizes() && recipe.says_no_preprocess) image.deviation = {1};
  const auto is_picture = [](const std::string& path) { return recognize_file(path) == FileKind::Image; };
  const std::vector<std::string> files = is_folder(source.path) ? list_files(source.path) : std::vector{source.path};
  if (!image.normalizes() && std::any_of(files.begin(), files.end(), is_picture)) {
    fail(ErrorCode::InvalidArgument,
         "'{}' holds pictures, and '{}' does not say what range the model was trained on; give mean_value or "
         "scale_value (0.003921569 for 0 to 1), or norm_type no_preprocess for 0 to 255",
         source.path, options.compile.config);
  }
  return {std::move(source), image, recipe.bare_type, wanted};
}

std::vector<CalibrationSource> sources_of(const std::vector<std::string>& specs, const Options& options,
                                          const InputReader& reader, InputSurvey& survey) {
  const std::vector<InputRecipe>& recipes = options.compile.recipes;
  const bool has_recipe = recipes.size() == 1 && recipes[0].format && options.compile.input_formats.empty();
  std::vector<CalibrationSource> sources;
  for (const std::string& spec : specs) {
    const InputSource source = reader.parse_source(spec);
    sources.push_back(has_recipe ? recipe_source(options, source, recipes[0])
                                 : CalibrationSource{.source = source,
                                                     .image = image_options(options),
                                                     .cameras = formats_of_flags(options, reader.signature())});
    survey.add(reader, {source}, has_recipe ? Preprocessing::Elsewhere : Preprocessing::ByFlags);
  }
  return sources;
}

void add_validation(const Options& options, const Signature& signature, InputSurvey& survey, Int8Options& int8) {
  InputReader reader(signature, {});
  std::vector<CalibrationSource> sources = sources_of(options.compile.validation, options, reader, survey);
  for (CalibrationSource& source : sources) source.labels_file = options.labels;
  int8.validation = open_calibration(signature, sources, "validation");
  if (options.labels.empty()) return;
  const InputSource& first = sources.front().source;
  const std::vector<std::string> files = SampleSet::is_set(first.path)
                                             ? SampleSet(reader, {first}, options.labels).file_names()
                                             : std::vector<std::string>();
  int8.labels = read_labels(options.labels, int8.validation.count, files);
}

void parse_floors(const std::vector<std::string>& words, Int8Options& int8) {
  std::set<std::string> named;
  for (const std::string& word : words) {
    const size_t equals = word.rfind('=');
    const std::string name = equals == std::string::npos ? "" : word.substr(0, equals);
    if (!named.insert(name).second) fail(ErrorCode::InvalidArgument, "--min-sqnr {}: this floor is given twice", word);
    (name.empty() ? int8.min_sqnr_db : int8.output_min_sqnr_db[name]) =
        parse_real("--min-sqnr", word.substr(equals + 1));
  }
}

Samples calibration_samples(const Options& options, const Signature& signature, InputSurvey& survey) {
  const std::vector<InputRecipe>& recipes = options.compile.recipes;
  const InputReader reader(signature, {});
  std::vector<CalibrationSource> sources = sources_of(options.compile.calibration, options, reader, survey);
  for (const InputRecipe& recipe : recipes) {
    if (recipe.calibration.empty()) continue;
    const InputSource source{recipe.name.empty() ? std::nullopt : std::optional(recipe.name), recipe.calibration};
    sources.push_back(recipe_source(options, source, recipe));
    // A folder of bare files is read whole.
    if (!recipe.bare_type) survey.add(reader, {source}, Preprocessing::Elsewhere);
  }
  return open_calibration(signature, sources);
}

Int8Options int8_options(const Options& options, const Signature& signature, InputSurvey& survey) {
  const CompileFlags& flags = options.compile;
  Int8Options int8;
  if (!flags.method.empty()) int8.method = parse_enum<CalibrationMethod>("--calibration-method", flags.method);
  if (!flags.percentile.empty()) int8.percentile = parse_real("--percentile", flags.percentile);
  parse_floors(flags.min_sqnr, int8);
  const size_t io =
      flags.io.empty() ? 0 : parse_choice("--io", flags.io, {"float", "int8-inputs", "int8-outputs", "int8"});
  int8.int8_inputs = io == 1 || io == 3;
  int8.int8_outputs = io >= 2;
  int8.keep_float = parse_names(flags.keep_float);
  int8.encodings_path = flags.encodings;
  int8.on_progress = print_progress;
  int8.calibration = calibration_samples(options, signature, survey);
  if (!flags.validation.empty()) add_validation(options, signature, survey, int8);
  return int8;
}

/// Horizon's files list the kinds of node to remove wherever there are any, so a kind that is absent is no mistake.
void strip_edges(Network& network, const CompileFlags& flags, CompileOptions& result) {
  if (!result.output_nodes.empty()) cut_at_nodes(network, result.output_nodes);
  std::vector<std::string> words;
  for (const std::string& type : flags.strip_types) {
    if (strip_edge_nodes(network, type)) words.push_back(type);
  }
  for (const std::string& word : result.strip_nodes) strip_edge_nodes(network, word);
  result.strip_nodes.insert(result.strip_nodes.begin(), words.begin(), words.end());
}

void survey_self_test(const Options& options, const CompileOptions& result, InputSurvey& survey) {
  const ModelInfo source = inspect(options.sources[0], result.load).models.at(0);
  InputFormats cameras = recorded_cameras(source.provenance);
  for (const auto& [name, wanted] : result.input_formats) cameras[name] = wanted;
  const InputReader reader(source.signature, {}, cameras);
  survey.add(reader, input_sources(options, reader));
}

std::optional<WeightOptions> weight_options(const CompileFlags& flags) {
  if (flags.weight_format.empty()) {
    if (!flags.sample_tokens.empty()) fail(ErrorCode::InvalidArgument, "--sample-tokens needs --weight-format");
    return std::nullopt;
  }
  WeightOptions weights{parse_weight_format(flags.weight_format)};
  if (flags.sample_tokens.empty()) return weights;
  const Signature text{{{"tokens", DType::Int64}}};
  InputReader reader(text, {});
  const Tensor tokens = reader.read({{std::nullopt, flags.sample_tokens}}).at("tokens");
  if (!is_integer(tokens.dtype()) || tokens.size() == 0)
    fail(ErrorCode::InvalidArgument, "'{}' holds {}, and no token ids", flags.sample_tokens, tokens);
  weights.sample_tokens = to_ints(tokens);
  return weights;
}

void add_input_options(const Options& options, CompileOptions& result, InputSurvey& survey) {
  const CompileFlags& flags = options.compile;
  if (options.sources.size() > 1) {
    fail(ErrorCode::InvalidArgument,
         "--int8 and --input-format take one model; compile each, then join the .plumb files");
  }
  Network network = load_unoptimized(options.sources[0], result.load);
  strip_edges(network, flags, result);
  result.input_formats = input_formats(options, network.signature);
  if (!flags.input_formats.empty()) survey.add_camera_format();
  if (flags.int8) result.int8 = int8_options(options, network.signature, survey);
}

}  // namespace

void add_transform_options(const Options& options, CompileOptions& result) {
  const CompileFlags& flags = options.compile;
  check_int8_flags(flags);
  if (flags.input_formats.empty() && (!flags.frame_size.empty() || flags.separate_planes))
    fail(ErrorCode::InvalidArgument, "{} needs --input-format",
         flags.separate_planes ? "--separate-planes" : "--frame-size");
  if (!options.labels.empty() && flags.validation.empty())
    fail(ErrorCode::InvalidArgument, "--labels needs --validation DATA");
  result.on_warning = print_warning;
  result.output_nodes = parse_names(flags.output_nodes);
  result.strip_nodes = parse_names(flags.strip_nodes);
  result.qdq = flags.qdq;
  result.weights = weight_options(flags);
  InputSurvey survey(options);
  if (flags.int8 || !flags.input_formats.empty() || !flags.recipes.empty()) add_input_options(options, result, survey);
  if (!options.inputs.empty()) survey_self_test(options, result, survey);
  survey.check_flags();
}

}  // namespace plumb::cli
