#include "compiler/quantize/quantizer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/passes/optimize.h"
#include "compiler/passes/subgraphs.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/error_meter.h"
#include "compiler/quantize/floor.h"
#include "compiler/quantize/layer_costs.h"
#include "compiler/quantize/sample_checks.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/quantize.h"

namespace plumb {
namespace {

using namespace quantize;

void check_floor(double floor_db) {
  if (!std::isfinite(floor_db) || floor_db < 0)
    fail(ErrorCode::InvalidArgument, "the accuracy floor is 0 dB or more, not {}", floor_db);
}

bool has_floor(const Int8Options& options, const Signature& signature) {
  const auto is_set = [](const auto& entry) { return entry.second > 0; };
  return std::ranges::any_of(options.output_min_sqnr_db, is_set) ||
         (options.min_sqnr_db > 0 && options.output_min_sqnr_db.size() < signature.outputs.size());
}

void check_options(const Int8Options& options, const Signature& signature) {
  if (options.calibration.count < 1 || !options.calibration.read) {
    fail(ErrorCode::InvalidArgument, "int8 needs calibration samples: without them any range would be a guess");
  }
  check_floor(options.min_sqnr_db);
  for (const auto& [name, floor_db] : options.output_min_sqnr_db) {
    check_floor(floor_db);
    if (std::ranges::none_of(signature.outputs,
                             [&, wanted = name](const TensorInfo& output) { return output.is_called(wanted); }))
      fail(ErrorCode::InvalidArgument, "--min-sqnr: there is no output '{}'; the outputs are {}", name,
           describe_tensors(signature.outputs));
  }
  if (options.validation.count > 0 && !options.validation.read)
    fail(ErrorCode::InvalidArgument, "the validation samples cannot be read");
  if (!options.labels.empty() && std::ssize(options.labels) != options.validation.count)
    fail(ErrorCode::InvalidArgument, "there are {} labels for {} validation samples", options.labels.size(),
         options.validation.count);
  if (!(options.percentile > 0 && options.percentile <= 100)) {
    fail(ErrorCode::InvalidArgument, "the percentile lies above 0 and up to 100, not at {}", options.percentile);
  }
  const bool takes_percentile =
      options.method == CalibrationMethod::Auto || options.method == CalibrationMethod::Percentile;
  if (!takes_percentile && options.percentile != Int8Options().percentile)
    fail(ErrorCode::InvalidArgument, "the calibration method '{}' takes no percentile", enum_name(options.method));
}

void check_node_names(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<std::string> known;
  for (const Node& node : graph.nodes()) {
    for (const SourceNode& source : node.origin) known.push_back(source.name);
    for (const SourceTensor& source : graph.value(node.outputs[0]).sources) known.push_back(source.name);
  }
  for (const std::string& name : names) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    fail(ErrorCode::InvalidArgument, "--keep-float: there is no node '{}'; the nearest is '{}'", name,
         nearest_name(name, known));
  }
}

bool is_quantized_already(const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [](const Node& node) {
    return node.op.as<Quantize>() != nullptr || node.op.name().starts_with("Quantized");
  });
}

void warn_of_float_parts(const Graph& graph, const WarningSink& warn) {
  if (std::any_of(graph.nodes().begin(), graph.nodes().end(),
                  [](const Node& node) { return passes::has_subgraphs(node.op); })) {
    warn("layers inside If, Loop and Scan stay in float");
  }
}

/// One way of quantising the model, and how it fares.
class Attempt {
 public:
  Attempt(const Graph& simplified, const Data& data, const Int8Options& options, bool floats_between)
      : model(calibrate(simplified, data, options, floats_between)),
        judge(model, options, data),
        retreat{model.fullest},
        data_(data),
        options_(options) {}

  /// Leaves the model with the ranges of the method, and measures it with all its layers in int8.
  void choose_method(bool has_floor) {
    using Method = CalibrationMethod;
    method = options_.method;
    if (method == Method::Auto) {
      // A method that clips more has to win clearly, since a few samples rarely hold the values that it loses.
      constexpr double clear_win_db = 0.5;
      double best_db = 0;
      for (const Method other : {Method::MinMax, Method::Mse, Method::Percentile, Method::Entropy}) {
        choose_ranges(model, other, options_.percentile);
        const double db = floor_margin(judge.outputs(model.fullest));
        if (method != Method::Auto && db < best_db + clear_win_db) continue;
        method = other;
        best_db = db;
      }
      // Where layers have to return to float anyway, those with outliers should, and not have them clipped: a
      // transformer's few huge values belong to its special tokens, and matter most in inputs unlike the samples.
      if (has_floor && best_db < 0) method = Method::MinMax;
    }
    choose_ranges(model, method, options_.percentile);
    outputs = judge.verdict(model.fullest);
  }

  void retreat_to_floor() {
    if (holds() || model.fullest.int8_layers.empty()) return;
    // Encodings are for a compiler that gives every tensor 8 bits.
    const Ladder ladder(model, judge, data_, options_.encodings_path.empty());
    double margin_db = 0;
    // The search sees only the samples that are held, and a large validation set has more.
    for (int round = 0; round < (data_.is_validated() ? 4 : 1) && !holds(); ++round) {
      retreat = ladder.climb(margin_db);
      outputs = judge.verdict(retreat.choice);
      margin_db = floor_margin(judge.outputs(retreat.choice)) - floor_margin(outputs) + 0.25 * (1 << round);
    }
  }

  bool holds() const { return floor_margin(outputs) >= 0; }
  double speedup() const { return modelled_speedup(model, retreat.choice); }

  Int8Report report() const {
    std::vector<Int8Layer> rows = judge.layers(retreat.choice);
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto returned = retreat.reasons.find(model.layers[i].node);
      rows[i].float_reason = returned == retreat.reasons.end() ? model.layers[i].obstacle : returned->second;
    }
    return {std::string(enum_name(method)),
            options_.min_sqnr_db,
            data_.calibration_count(),
            data_.judged_count(),
            std::move(rows),
            outputs,
            clipped_inputs(model, data_),
            speedup()};
  }

  Calibrated model;
  Judge judge;
  Retreat retreat;
  CalibrationMethod method = CalibrationMethod::Auto;
  std::vector<Int8Output> outputs;

 private:
  const Data& data_;
  const Int8Options& options_;
};

std::string describe_miss(const Attempt& attempt, const std::vector<Int8Input>& inputs) {
  const Int8Output& worst = *std::ranges::min_element(
      attempt.outputs, {}, [](const Int8Output& one) { return one.min_sqnr_db > 0 ? floor_margin({one}) : HUGE_VAL; });
  const bool in_slice = worst.sqnr_db >= worst.min_sqnr_db;
  const Choice& choice = attempt.model.fullest;
  const auto clipped = std::ranges::find_if(inputs, [](const Int8Input& input) { return input.clipped > 0.02; });
  const std::string advice = clipped != inputs.end()
                                 ? format(
                                       "{:.0f}% of input '{}' lies outside the calibration samples' range, so give "
                                       "both sets the same preprocessing",
                                       100 * clipped->clipped, clipped->name)
                                 : format("lower --min-sqnr, calibrate on more samples, or {}",
                                          choice.int8_edges.empty() ? "compile without --int8" : "leave out --io int8");
  return format(
      "the accuracy floor of {} dB cannot hold: with {} of its layers quantised, output '{}' reaches {:.1f} dB{}; {}",
      worst.min_sqnr_db, attempt.retreat.choice.int8_layers.size() + attempt.retreat.choice.int16_layers.size(),
      worst.name, in_slice ? worst.worst_slice_sqnr_db : worst.sqnr_db,
      in_slice ? " in slice " + worst.worst_slice : "", advice);
}

/// The quickest way that keeps the floors, for a model that misses them with everything in int8.
std::unique_ptr<Attempt> within_floor(std::unique_ptr<Attempt> chained, const Graph& simplified, const Data& data,
                                      const Int8Options& options) {
  const Int8Report fullest = chained->report();
  const auto refuse = [&](const Attempt& attempt) {
    throw AccuracyError(describe_miss(attempt, fullest.inputs), fullest);
  };
  // No choice of layers mends ranges that were set by other data than the model will get.
  if (std::ranges::any_of(fullest.inputs, [](const Int8Input& input) { return input.clipped > 0.1; })) refuse(*chained);
  auto apart = std::make_unique<Attempt>(simplified, data, options, true);
  apart->choose_method(true);
  apart->retreat_to_floor();
  // Giving layers back would cost the other at least as much.
  if (apart->holds() && apart->speedup() > 0.8 * chained->speedup()) return apart;
  chained->retreat_to_floor();
  if (!chained->holds() && !apart->holds()) refuse(*chained);
  return apart->holds() && (!chained->holds() || apart->speedup() > chained->speedup()) ? std::move(apart)
                                                                                        : std::move(chained);
}

void expose_edges(Network& network, const Graph& float_graph, const QdqGraph& quantized) {
  const auto expose = [&](std::string_view role, TensorInfo& info, ValueId before, ValueId after) {
    if (quantized.graph.type(after).dtype == float_graph.type(before).dtype) return;
    const std::string declared = describe_type(info);
    const Grid& grid = quantized.grids.at(before);
    info.dtype = DType::Int8;
    info.quantization = {{grid.scale}, {grid.zero_point}, std::nullopt};
    network.interface_changes.push_back(format("{} '{}' is {} with scale {} and zero point {}; the source declares {}",
                                               role, info.name, describe_type(info), grid.scale, int{grid.zero_point},
                                               declared));
  };
  for (size_t i = 0; i < network.signature.inputs.size(); ++i) {
    expose("input", network.signature.inputs[i], float_graph.inputs()[i], quantized.graph.inputs()[i]);
  }
  for (size_t i = 0; i < network.signature.outputs.size(); ++i) {
    expose("output", network.signature.outputs[i], float_graph.outputs()[i], quantized.graph.outputs()[i]);
  }
}

void record_options(const Int8Options& options, Provenance& provenance) {
  provenance.options.emplace_back("int8", "true");
  provenance.options.emplace_back("calibration-method", enum_name(options.method));
  provenance.options.emplace_back("min-sqnr", format("{}", options.min_sqnr_db));
  for (const auto& [name, floor_db] : options.output_min_sqnr_db)
    provenance.options.emplace_back("min-sqnr", format("{}={}", name, floor_db));
  if (!options.keep_float.empty()) provenance.options.emplace_back("keep-float", quoted_list(options.keep_float));
  if (options.int8_inputs || options.int8_outputs) provenance.options.emplace_back("io", "int8");
}

}  // namespace

std::span<const std::string_view> enum_names(CalibrationMethod) {
  static constexpr auto names = std::to_array<std::string_view>({"auto", "minmax", "percentile", "entropy", "mse"});
  return names;
}

Network quantize_network(Network network, const Int8Options& options, const WarningSink& warn, const Workers& workers) {
  check_options(options, network.signature);
  if (is_quantized_already(*network.graph)) {
    fail(ErrorCode::InvalidArgument, "it is quantised already, and runs in int8 as it is; leave out --int8");
  }
  check_node_names(*network.graph, options.keep_float);
  const Graph simplified = simplify(*network.graph);
  warn_of_float_parts(simplified, warn);
  const Data data(network, options, workers);
  refuse_blank_samples(options.calibration);

  auto attempt = std::make_unique<Attempt>(simplified, data, options, false);
  const bool is_floored = has_floor(options, network.signature);
  if (const auto reason = is_floored ? why_samples_prove_nothing(data, attempt->judge) : std::nullopt) {
    attempt->choose_method(true);
    throw AccuracyError(*reason + "; --min-sqnr 0 compiles without a floor", attempt->report());
  }
  if (data.judged_count() == 0)
    warn("there is one sample, so the accuracy is measured on the sample that set the ranges");
  if (attempt->model.fullest.int8_layers.empty())
    warn("no convolution or matrix product can be quantised, so all stay in float");
  attempt->choose_method(is_floored);
  if (is_floored && !attempt->holds()) attempt = within_floor(std::move(attempt), simplified, data, options);
  Int8Report report = attempt->report();
  if (!options.labels.empty() &&
      std::ranges::none_of(report.outputs, [](const Int8Output& output) { return output.accuracy.has_value(); }))
    fail(ErrorCode::InvalidArgument, "no output has one row of class scores for each sample, so leave out the labels");

  const QdqGraph quantized = insert_qdq(attempt->model, attempt->retreat.choice, Edges::Exposed);
  expose_edges(network, attempt->model.graph, quantized);
  network.graph = std::make_shared<const Graph>(without_dead_code(quantized.graph));
  network.provenance.int8 = std::move(report);
  record_options(options, network.provenance);
  return network;
}

}  // namespace plumb
