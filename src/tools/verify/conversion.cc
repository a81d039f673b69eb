#include "tools/verify/conversion.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "compiler/compress/compress.h"
#include "compiler/files/fit.h"
#include "compiler/pipeline/camera_input.h"
#include "compiler/pipeline/fixed_shapes.h"
#include "compiler/quantize/error_meter.h"
#include "compiler/quantize/rankings.h"
#include "compiler/quantize/source_names.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/core/shape.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/tensor_scales.h"
#include "tools/verify/constant_answers.h"
#include "tools/verify/interface.h"

namespace plumb {
namespace {

/// An output below this is broken, not merely quantised.
constexpr double least_sqnr_db = 10;
constexpr double most_clipped_share = 0.02;

bool has_integer_layers(const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [](const Node& node) {
    return node.op.name().starts_with(Quantize::name) || node.op.name() == Dequantize::name;
  });
}

bool changes_types(const std::vector<TensorInfo>& model, const std::vector<TensorInfo>& source) {
  const std::vector<std::optional<size_t>> matches = match_tensors(model, source);
  for (size_t i = 0; i < source.size(); ++i) {
    if (const std::optional<size_t> match = matches[i]; match && model[*match].dtype != source[i].dtype) return true;
  }
  return false;
}

struct Clipping {
  std::string tensor;
  bool is_input = false;
  double low = 0;
  double high = 0;
  double share = 0;

  Cause cause() const {
    return {"saturation",
            format("its calibrated range, {:.4g} to {:.4g}, clips {:.0f}% of its values for these inputs", low, high,
                   100 * share),
            "calibrate on data like these inputs, with the same preprocessing", "clipping"};
  }
};

/// Behind the inputs, a cut at zero is a Relu.
Clipping clipping_of(const std::string& name, const Tensor& real, DType quantized, double scale, double zero_point,
                     bool is_input) {
  const double low = ((is_unsigned(quantized) ? 0 : -128) - zero_point) * scale;
  const double high = low + 255 * scale;
  const Values values = to_doubles(real);
  const bool cuts_below = is_input || low < 0;
  const auto is_cut = [&](double value) { return value > high + scale || (cuts_below && value < low - scale); };
  const auto cut = static_cast<double>(size_of(quantized) == 1 ? std::ranges::count_if(values, is_cut) : 0);
  return {name, is_input, low, high, cut / static_cast<double>(std::max<size_t>(values.size(), 1))};
}

/// Of each tensor that is rounded to 8 bits, in order.
std::vector<Clipping> clippings_of(const std::vector<TensorInfo>& inputs, std::span<const Tensor> given,
                                   const Truth& own) {
  std::vector<Clipping> all;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Quantization>& by = inputs[i].quantization;
    if (by && by->scale.size() == 1 && are_reals_to_quantize(given[i], inputs[i]))
      all.push_back(clipping_of(inputs[i].name, given[i], inputs[i].dtype, by->scale[0], by->zero_point[0], true));
  }
  for (const Node& node : own.graph().nodes()) {
    const auto* quantize = node.op.as<Quantize>();
    if (quantize == nullptr || own.tensor(node.inputs[1]).size() != 1) continue;
    const double zero_point = node.input(2) == no_value ? 0 : to_doubles(own.tensor(node.inputs[2]))[0];
    const std::string name = own.name_of(node.outputs[0]);
    all.push_back(clipping_of(name, own.tensor(node.inputs[0]), quantize->to, to_doubles(own.tensor(node.inputs[1]))[0],
                              zero_point, std::ranges::find(inputs, name, &TensorInfo::name) != inputs.end()));
  }
  return all;
}

/// An integer tensor inside the graph is judged up to its scale and zero point.
Gap gap_to(const Tensor& got, const Tensor& wanted) {
  Values values = to_doubles(got);
  Values truth = to_doubles(wanted);
  if (is_float(wanted.dtype()) && !is_float(got.dtype())) {
    const Line line = fit_line(values, truth);
    for (double& value : values) value = line.slope * value + line.intercept;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (quantize::is_intact_mask(values[i], truth[i])) values[i] = truth[i] = 0;
  }
  return gap_between(values, truth);
}

struct Channel {
  int axis = 0;
  Values got;
  Values wanted;
};

/// The slices along axis 1 and then along the last axis, which is where channels lie, if they have `fewest` values.
std::vector<std::vector<Channel>> channels_of(const Tensor& got, const Tensor& wanted, int64_t fewest) {
  const Values values = to_doubles(got);
  const Values truth = to_doubles(wanted);
  std::vector<std::vector<Channel>> by_axis;
  for (int axis = 1; axis < wanted.rank(); ++axis) {
    const int64_t extent = wanted.dim(axis);
    if ((axis != 1 && axis != wanted.rank() - 1) || extent < 2 || wanted.size() / extent < fewest) continue;
    std::vector<Channel>& channels = by_axis.emplace_back(extent, Channel{axis});
    const int64_t run = contiguous_strides(wanted.shape())[axis];
    for (int64_t i = 0; i < wanted.size(); ++i) {
      channels[i / run % extent].got.push_back(values[i]);
      channels[i / run % extent].wanted.push_back(truth[i]);
    }
  }
  return by_axis;
}

/// An equalised tensor is judged up to the scale of each channel. Nothing if its channels are too short to show that.
std::optional<Gap> gap_by_channel(const Tensor& got, const Tensor& wanted) {
  std::optional<Gap> best;
  for (const std::vector<Channel>& channels : channels_of(got, wanted, 16)) {
    Values values;
    Values truth;
    for (const Channel& channel : channels) {
      const Line line = fit_line(channel.got, channel.wanted);
      for (const double value : channel.got) values.push_back(line.slope * value + line.intercept);
      truth.insert(truth.end(), channel.wanted.begin(), channel.wanted.end());
    }
    const Gap gap = gap_between(values, truth);
    if (!best || gap.rms < best->rms) best = gap;
  }
  return best;
}

/// A channel whose values vary, but fall on one or two steps. One that a Relu leaves mostly at zero does so
/// harmlessly.
std::optional<Cause> flattened_channel(const Tensor& got, const Tensor& wanted) {
  const double least_span = 0.1 * std::min(1.0, largest_magnitude(wanted));
  for (const std::vector<Channel>& channels : channels_of(got, wanted, 8)) {
    for (size_t index = 0; index < channels.size(); ++index) {
      const auto& [axis, values, truth] = channels[index];
      const auto [lowest, highest] = std::minmax_element(truth.begin(), truth.end());
      const bool varies =
          *highest - *lowest > least_span && 2 * std::count(truth.begin(), truth.end(), 0.0) < std::ssize(truth);
      if (!varies || !(gap_between(values, truth).sqnr_db() < least_sqnr_db)) continue;
      if (std::set(values.begin(), values.end()).size() > 2) continue;
      return Cause{
          "precision",
          format("its steps are too coarse for index {} of axis {}, whose true values run from {:.4g} to {:.4g}", index,
                 axis, *lowest, *highest),
          "keep this output in float, or split it, so that small values do not share a scale with large ones"};
    }
  }
  return std::nullopt;
}

/// Such as ", top-1 agrees on 7 of 8", for rows of scores.
std::string top1_text(const Tensor& got, const Tensor& wanted) {
  const std::optional<Ints> right = quantize::top_classes(wanted);
  if (!right) return "";
  const Ints classes =
      quantize::top_classes(convert(got, DType::Float32).reshaped(wanted.shape())).value_or(Ints(right->size()));
  return format(", top-1 agrees on {} of {}",
                std::inner_product(classes.begin(), classes.end(), right->begin(), 0, std::plus(), std::equal_to()),
                right->size());
}

/// How an output fares.
struct Score {
  Comparison row;
  std::string figures;
  bool holds = true;
};

Score score_values(const std::string& name, const Tensor& got, const Tensor& wanted, double signal) {
  const Gap gap = gap_to(got, wanted);
  const double varying_db = Gap{.rms = gap.rms, .signal = std::min(signal, gap.signal)}.sqnr_db();
  const std::string varying = varying_db < gap.sqnr_db() - 0.1
                                  ? format(" ({:.1f} dB without what the model gives for any input)", varying_db)
                                  : "";
  return {{"", name, wanted.shape(), "ok", gap.error(), gap.cosine, gap.sqnr_db()},
          format("SQNR {:.1f} dB{}, cosine {:.4f}, largest error {:.3g}{}", gap.sqnr_db(), varying, gap.cosine,
                 gap.worst, top1_text(got, wanted)),
          varying_db >= least_sqnr_db};
}

Score score_indices(const std::string& name, const Tensor& got, const Tensor& wanted, const Tensor& scores,
                    const quantize::Ranking& ranking) {
  quantize::TieMeter meter;
  meter.add(got, wanted, scores, ranking);
  const double agreement = meter.agreement(least_sqnr_db);
  return {{"", name, wanted.shape(), "ok"},
          format("{:.1f}% of the source's indices or near ties", 100 * agreement),
          quantize::decibels(1, 1 - agreement) >= least_sqnr_db};
}

void add_inner_rows(const Truth& own, const Truth& truth, const Signature& source, VerifyReport& report) {
  for (const std::string& name : truth.names()) {
    const auto is_it = [&](const TensorInfo& output) { return output.name == name; };
    const std::string own_name = own.find(name) != no_value ? name : name + std::string(equalized_suffix);
    if (own.find(own_name) == no_value || std::any_of(source.outputs.begin(), source.outputs.end(), is_it)) continue;
    const Tensor got = own.source_tensor(own_name);
    const Tensor wanted = truth.source_tensor(name);
    if (got.shape() != wanted.shape() || !is_float(wanted.dtype())) continue;
    if (const std::optional<Gap> gap = own_name == name ? gap_to(got, wanted) : gap_by_channel(got, wanted))
      report.comparisons.push_back({"", own_name, wanted.shape(), "ok", gap->error(), gap->cosine, gap->sqnr_db()});
  }
}

}  // namespace

bool is_converted(const Network& model, const Network& source) {
  const bool retyped = changes_types(model.signature.inputs, source.signature.inputs) ||
                       changes_types(model.signature.outputs, source.signature.outputs);
  const auto compressions = [](const Network& network) {
    return std::ranges::count_if(network.provenance.options,
                                 [](const auto& option) { return option.first == weight_format_option; });
  };
  return (retyped && !model.interface_changes.empty()) || compressions(model) > compressions(source) ||
         (has_integer_layers(*model.graph) && !has_integer_layers(*source.graph));
}

std::optional<Network> with_preprocessing_of(const Network& model, Network source) {
  const InputFormats formats = recorded_input_formats(model.provenance);
  if (formats.empty() || !recorded_input_formats(source.provenance).empty()) return std::nullopt;
  try {
    // A frame needs the extents that --shape fixed.
    fix_shapes(source, recorded_shapes(model.provenance));
    apply_input_formats(source, Signature(source.signature), formats);
    return source;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Graph with_real_inner_tensors(const Network& model) {
  const std::map<std::string, Quantization> scales = tensor_scales(model);
  const Graph& graph = *model.graph;
  Graph result;
  ValueMap map(graph, result);
  ValueIds quantized(graph.value_count(), no_value);
  const auto operand = [&](ValueId value) {
    return value != no_value && quantized[value] != no_value ? quantized[value] : map.get(value);
  };
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (const Node& node : graph.nodes()) {
    ValueIds inputs = node.inputs;
    for (ValueId& input : inputs) input = operand(input);
    const ValueIds outputs = result.add_node(node.op, std::move(inputs), node.origin);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value& value = graph.value(node.outputs[i]);
      const auto by = value.sources.empty() ? scales.end() : scales.find(value.sources[0].name);
      if (by == scales.end() || value.type.dtype != DType::Int8) {
        map.set(node.outputs[i], outputs[i]);
        continue;
      }
      // What follows reads the real numbers, so that an error in them is seen to be passed on.
      const ValueId scale = result.add_constant(Tensor::scalar(by->second.scale[0]));
      const ValueId zero = result.add_constant(Tensor::scalar(static_cast<int8_t>(by->second.zero_point[0])));
      const ValueId real = result.add_node(Dequantize{}, {outputs[i], scale, zero}, node.origin)[0];
      map.set(node.outputs[i], real);
      quantized[node.outputs[i]] = result.add_node(Quantize{DType::Int8}, {real, scale, zero}, node.origin)[0];
    }
  }
  for (const ValueId output : graph.outputs()) result.add_output(operand(output));
  return result;
}

void check_accuracy(const Network& model, const Truth& own, const Signature& source, const Truth& truth,
                    std::span<const Tensor> given, bool made_up_inputs, VerifyReport& report) {
  add_inner_rows(own, truth, source, report);
  const ConstantAnswers constant(truth);
  const std::vector<Clipping> clippings = clippings_of(model.signature.inputs, given, own);
  const auto clipped =
      std::ranges::find_if(clippings, [](const Clipping& one) { return one.share > most_clipped_share; });
  for (const Clipping& one : clippings) {
    if (one.is_input && !made_up_inputs)
      report.note(
          format("input '{}': {:.2f}% of its values are clipped by the calibrated range", one.tensor, 100 * one.share));
  }
  const std::vector<std::optional<size_t>> matches = match_tensors(model.signature.outputs, source.outputs);
  for (size_t i = 0; i < matches.size(); ++i) {
    const std::optional<size_t> position = matches[i];
    if (!position) continue;
    const std::string& name = source.outputs[i].name;
    const Tensor got = dequantized(own.tensor(own.output(*position)), model.signature.outputs[*position]);
    const Tensor wanted = dequantized(truth.tensor(truth.output(i)), source.outputs[i]);
    const std::optional<quantize::Ranking> ranking = quantize::ranking_behind(truth.graph(), truth.output(i));
    if (got.size() != wanted.size() || (!is_float(wanted.dtype()) && !ranking)) {
      report.note(
          format("output '{}' has no signal-to-noise ratio: it is {}, and {} in the source", name, got, wanted));
      continue;
    }
    auto [row, figures, holds] = ranking ? score_indices(name, got, wanted, truth.tensor(ranking->scores), *ranking)
                                         : score_values(name, got, wanted, constant.signal_of(i, to_doubles(wanted)));
    const std::optional<Cause> flattened =
        holds && !made_up_inputs && !ranking ? flattened_channel(got, wanted) : std::nullopt;
    if (flattened) {
      row.verdict = report.add(name, *flattened).kind;
    } else if (holds || made_up_inputs) {
      report.note(
          format("output '{}' has {}{}", name, figures, made_up_inputs ? "; only real inputs (-i) judge that" : ""));
    } else if (clipped != clippings.end()) {
      affect(report.add(clipped->tensor, clipped->cause()), name);
      row.verdict = "saturation";
    } else {
      report.add(name, {"precision", format("it is lost in quantisation noise: {}", figures),
                        "compile with a higher --min-sqnr, or --keep-float for the layer where the SQNR drops"});
      row.verdict = "precision";
    }
    if (row.verdict != "ok" && !report.fault)
      report.fault = isolate(truth.replay({truth.output(i)}, {}), truth.output(i), name, got.reshaped(wanted.shape()));
    report.comparisons.push_back(std::move(row));
  }
}

}  // namespace plumb
