#pragma once

// From flags to what the libraries take.

#include "plumb/compiler.h"
#include "plumb/session.h"
#include "tools/command/options.h"
#include "tools/inputs/input_reader.h"
#include "tools/inputs/made_up.h"

namespace plumb::cli {

/// The items of some lists, such as "a, b".
std::vector<std::string> parse_names(const std::vector<std::string>& lists, std::string_view separators = ",");

/// For `info` and `compile`, where `--shape` narrows the model itself.
LoadOptions narrowing_load_options(const Options& options, const std::string& model);
/// --model-name, --weights, --plugin and --mmap; and --shape for a TFLite or Caffe file, whose inputs it may resize.
LoadOptions load_options(const Options& options);
SessionOptions session_options(const Options& options);

ImageOptions image_options(const Options& options);
/// Reads for the model's inputs as `--shape` fixes them.
InputReader make_input_reader(const Options& options, const Model& model);
InputReader make_input_reader(const Options& options, const Signature& signature, const Provenance& provenance);
std::vector<InputSource> input_sources(const Options& options, const InputReader& reader);

/// What `-i` gives; of a set, the first sample.
NamedTensors read_one_sample(const Options& options, InputReader& reader);
/// For `compile --self-test`. Null without the flag.
std::function<NamedTensors(const Signature&)> self_test_reader(const Options& options, const InputFormats& formats);

/// Whether floats may stand for the values of a quantised input.
enum class Reals { Refused, Accepted };

/// The inputs of one run, in the order that a session takes. Without `-i` they are made up, and a note says so.
std::vector<Tensor> gather_inputs(const Options& options, const Model& model, Filling filling,
                                  Reals reals = Reals::Refused);

}  // namespace plumb::cli
