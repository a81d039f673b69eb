#include "cli/compile_options.h"

#include <algorithm>

#include "api/internal.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "compiler/camera_input.h"
#include "compiler/cut_edges.h"
#include "compiler/source.h"
#include "core/check.h"
#include "core/text.h"
#include "feed/calibration_set.h"
#include "io/numbers.h"
#include "io/text.h"
#include "quantize/quantizer.h"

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

InputFormats input_formats(const Options& options, const Signature& signature) {
  InputFormats formats;
  const ImageOptions image = image_options(options);
  for (const std::string& spec : options.compile.input_formats) {
    const size_t equals = spec.rfind('=');
    const bool is_named = equals != std::string::npos;
    formats[input_name(is_named ? spec.substr(0, equals) : "", signature)] = {
        parse_enum<PixelFormat>("--input-format", is_named ? spec.substr(equals + 1) : spec), image.mean,
        image.deviation, image.bgr ? ChannelOrder::Bgr : ChannelOrder::Rgb};
  }
  for (const InputRecipe& recipe : options.compile.recipes) {
    if (recipe.format) formats.emplace(input_name(recipe.name, signature), *recipe.format);
  }
  return formats;
}

Samples calibration_samples(const Options& options, const Signature& signature) {
  const auto from = [](InputSource source, const InputRecipe& recipe) {
    const InputFormat wanted = recipe.format.value_or(InputFormat());
    return CalibrationSource{std::move(source),
                             {wanted.mean, wanted.deviation, wanted.model_channels == ChannelOrder::Bgr},
                             recipe.bare_type,
                             wanted};
  };
  const std::vector<InputRecipe>& recipes = options.compile.recipes;
  std::vector<CalibrationSource> sources;
  for (const std::string& spec : options.compile.calibration) {
    const InputSource source = InputReader(signature, {}).parse_source(spec);
    const bool has_recipe = recipes.size() == 1 && recipes[0].format && options.compile.input_formats.empty();
    sources.push_back(has_recipe ? from(source, recipes[0]) : CalibrationSource{source, image_options(options)});
  }
  for (const InputRecipe& recipe : recipes) {
    if (recipe.calibration.empty()) continue;
    sources.push_back(
        from({recipe.name.empty() ? std::nullopt : std::optional(recipe.name), recipe.calibration}, recipe));
  }
  return open_calibration(signature, sources);
}

Int8Options int8_options(const Options& options, const Signature& signature) {
  const CompileFlags& flags = options.compile;
  Int8Options int8;
  if (!flags.method.empty()) int8.method = parse_enum<CalibrationMethod>("--calibration-method", flags.method);
  if (!flags.percentile.empty()) int8.percentile = parse_real("--percentile", flags.percentile);
  if (!flags.min_sqnr.empty()) int8.min_sqnr_db = parse_real("--min-sqnr", flags.min_sqnr);
  const size_t io =
      flags.io.empty() ? 0 : parse_choice("--io", flags.io, {"float", "int8-inputs", "int8-outputs", "int8"});
  int8.int8_inputs = io == 1 || io == 3;
  int8.int8_outputs = io >= 2;
  int8.keep_float = parse_names(flags.keep_float);
  int8.encodings_path = flags.encodings;
  int8.on_progress = print_progress;
  int8.calibration = calibration_samples(options, signature);
  return int8;
}

}  // namespace

void add_transform_options(const Options& options, CompileOptions& result) {
  const CompileFlags& flags = options.compile;
  check_int8_flags(flags);
  result.on_warning = print_warning;
  result.output_nodes = parse_names(flags.output_nodes);
  result.strip_nodes = parse_names(flags.strip_nodes);
  if (!flags.int8 && flags.input_formats.empty() && flags.recipes.empty()) return;
  if (options.sources.size() > 1) {
    fail(ErrorCode::InvalidArgument,
         "--int8 and --input-format take one model; compile each, then join the .plumb files");
  }
  Network network = load_unoptimized(options.sources[0], result.load);
  for (const std::string& word : result.strip_nodes) strip_edge_nodes(network, word);
  result.input_formats = input_formats(options, network.signature);
  if (flags.int8) result.int8 = int8_options(options, network.signature);
}

}  // namespace plumb::cli
