#include "compiler/quantize/quantizer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/passes/optimize.h"
#include "compiler/passes/subgraphs.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/error_meter.h"
#include "compiler/quantize/floor.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/quantize.h"

namespace plumb {
namespace {

using namespace quantize;

void check_options(const Int8Options& options) {
  if (options.calibration.count < 1 || !options.calibration.read) {
    fail(ErrorCode::InvalidArgument, "int8 needs calibration samples: without them any range would be a guess");
  }
  if (!std::isfinite(options.min_sqnr_db) || options.min_sqnr_db < 0) {
    fail(ErrorCode::InvalidArgument, "the accuracy floor is 0 dB or more, not {}", options.min_sqnr_db);
  }
  if (!(options.percentile > 0 && options.percentile <= 100)) {
    fail(ErrorCode::InvalidArgument, "the percentile lies above 0 and up to 100, not at {}", options.percentile);
  }
  const bool takes_percentile =
      options.method == CalibrationMethod::Auto || options.method == CalibrationMethod::Percentile;
  if (!takes_percentile && options.percentile != Int8Options().percentile)
    fail(ErrorCode::InvalidArgument, "the calibration method '{}' takes no percentile", enum_name(options.method));
}

/// Placeholder data would give every tensor a range that real inputs leave at once.
void refuse_blank_samples(const Samples& samples) {
  for (int64_t index = 0; index < samples.count; ++index) {
    for (const auto& [name, tensor] : samples.read(index)) {
      const std::span bytes(tensor.bytes(), tensor.byte_size());
      if (std::any_of(bytes.begin(), bytes.end(), [](std::byte byte) { return byte != std::byte{0}; })) return;
    }
  }
  fail(ErrorCode::InvalidArgument, "every calibration sample is all zeros; give samples like the real inputs");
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

/// Leaves the model with the ranges of the method that it returns.
CalibrationMethod choose_method(Calibrated& model, const Choice& choice, const Judge& judge,
                                const Int8Options& options) {
  using Method = CalibrationMethod;
  Method best = options.method;
  if (best == Method::Auto) {
    // A method that clips more has to win clearly, since a few samples rarely hold the values that it loses.
    constexpr double clear_win_db = 0.5;
    double best_db = 0;
    for (const Method method : {Method::MinMax, Method::Mse, Method::Percentile, Method::Entropy}) {
      choose_ranges(model, method, options.percentile);
      const double db = kept_floor(judge.outputs(choice));
      if (best != Method::Auto && db < best_db + clear_win_db) continue;
      best = method;
      best_db = db;
    }
    // Where layers have to return to float anyway, those with outliers should, and not have them clipped: a
    // transformer's few huge values belong to its special tokens, and matter most in inputs unlike the samples.
    if (options.min_sqnr_db > 0 && best_db < options.min_sqnr_db) best = Method::MinMax;
  }
  choose_ranges(model, best, options.percentile);
  return best;
}

std::vector<Int8Layer> layer_table(const Calibrated& model, const Judge& judge, const Retreat& retreat) {
  std::vector<Int8Layer> rows = judge.layers(retreat.choice);
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto returned = retreat.alone_db.find(model.layers[i].node);
    rows[i].float_reason = returned == retreat.alone_db.end()
                               ? model.layers[i].obstacle
                               : format("the floor: alone it gives {:.1f} dB", returned->second);
  }
  return rows;
}

std::string describe_miss(const std::vector<Int8Output>& best, const Int8Options& options, const Choice& choice) {
  const Int8Output& worst = *std::min_element(
      best.begin(), best.end(), [](const auto& a, const auto& b) { return kept_floor({a}) < kept_floor({b}); });
  const bool in_slice = kept_floor({worst}) < worst.sqnr_db;
  return format(
      "the accuracy floor of {} dB cannot hold: with {} in int8, output '{}' reaches {:.1f} dB{}; lower --min-sqnr, "
      "calibrate on more samples{}",
      options.min_sqnr_db, choice.int8_layers.empty() ? "no layer" : "only the least harmful layer", worst.name,
      in_slice ? worst.worst_slice_sqnr_db : worst.sqnr_db, in_slice ? " in slice " + worst.worst_slice : "",
      choice.int8_edges.empty() ? ", or compile without --int8" : ", or leave out --io int8");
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
  if (!options.keep_float.empty()) provenance.options.emplace_back("keep-float", quoted_list(options.keep_float));
  if (options.int8_inputs || options.int8_outputs) provenance.options.emplace_back("io", "int8");
}

}  // namespace

std::span<const std::string_view> enum_names(CalibrationMethod) {
  static constexpr auto names = std::to_array<std::string_view>({"auto", "minmax", "percentile", "entropy", "mse"});
  return names;
}

Network quantize_network(Network network, const Int8Options& options, const WarningSink& warn, const Workers& workers) {
  check_options(options);
  if (is_quantized_already(*network.graph)) {
    fail(ErrorCode::InvalidArgument, "it is quantised already, and runs in int8 as it is; leave out --int8");
  }
  check_node_names(*network.graph, options.keep_float);
  Graph simplified = simplify(*network.graph);
  warn_of_float_parts(simplified, warn);
  const size_t inputs = network.signature.inputs.size();
  const Data data(network, options, workers);
  if (data.held_out_count() == 0)
    warn("there is one sample, so the accuracy is measured on the sample that set the ranges");

  refuse_blank_samples(options.calibration);

  Calibrated model = calibrate(std::move(simplified), inputs, data, options);
  const Choice fullest = fullest_choice(model.graph, model.layers, inputs, options);
  if (fullest.int8_layers.empty()) warn("no convolution or matrix product can be quantised, so all stay in float");
  const Judge judge(model, network.signature, data);
  Int8Report report{std::string(enum_name(choose_method(model, fullest, judge, options))),
                    options.min_sqnr_db,
                    data.calibration_count(),
                    data.held_out_count(),
                    {},
                    judge.outputs(fullest)};

  Retreat retreat{fullest};
  if (options.min_sqnr_db > 0 && kept_floor(report.outputs) < options.min_sqnr_db) {
    retreat = retreat_to_floor(model, fullest, options.min_sqnr_db, judge, data);
    std::vector<Int8Output> outputs = judge.outputs(retreat.choice);
    if (kept_floor(outputs) < options.min_sqnr_db) {
      report.layers = layer_table(model, judge, {fullest});
      throw AccuracyError(describe_miss(outputs, options, fullest), std::move(report));
    }
    report.outputs = std::move(outputs);
  }
  report.layers = layer_table(model, judge, retreat);

  const QdqGraph quantized = insert_qdq(model, retreat.choice, Edges::Exposed);
  expose_edges(network, model.graph, quantized);
  network.graph = std::make_shared<const Graph>(without_dead_code(quantized.graph));
  network.provenance.int8 = std::move(report);
  record_options(options, network.provenance);
  return network;
}

}  // namespace plumb
