#include "verify/conversion.h"

#include <algorithm>
#include <cmath>

#include "api/level_scales.h"
#include "compiler/camera_input.h"
#include "compiler/fixed_shapes.h"
#include "core/check.h"
#include "core/convert.h"
#include "core/dtype.h"
#include "core/format.h"
#include "graph/copy.h"
#include "io/fit.h"
#include "ops/quantize.h"
#include "verify/diagnosis/gap.h"
#include "verify/interface.h"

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

using Clipping = std::optional<std::pair<std::string, Cause>>;

/// If rounding to 8-bit levels cuts off many values. A cut at zero is a Relu.
Clipping clipping_of(const std::string& name, const Tensor& real, DType levels, double scale, double zero_point) {
  const double low = ((is_unsigned(levels) ? 0 : -128) - zero_point) * scale;
  const double high = low + 255 * scale;
  const Values values = to_doubles(real);
  const auto is_cut = [&](double value) { return value > high + scale || (low < 0 && value < low - scale); };
  const auto cut = static_cast<double>(std::count_if(values.begin(), values.end(), is_cut));
  if (size_of(levels) != 1 || cut <= most_clipped_share * static_cast<double>(values.size())) return std::nullopt;
  return {{name,
           {"saturation",
            format("its calibrated range, {:.4g} to {:.4g}, clips {:.0f}% of its values for these inputs", low, high,
                   100 * cut / static_cast<double>(values.size())),
            "calibrate on data like these inputs, with the same preprocessing"}}};
}

Clipping first_clipping(const std::vector<TensorInfo>& inputs, std::span<const Tensor> given, const Truth& own) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Quantization>& by = inputs[i].quantization;
    if (!by || by->scale.size() != 1 || !are_reals_for_levels(given[i], inputs[i])) continue;
    if (Clipping found = clipping_of(inputs[i].name, given[i], inputs[i].dtype, by->scale[0], by->zero_point[0]))
      return found;
  }
  for (const Node& node : own.graph().nodes()) {
    const auto* quantize = node.op.as<Quantize>();
    if (quantize == nullptr || own.tensor(node.inputs[1]).size() != 1) continue;
    const double zero_point = node.input(2) == no_value ? 0 : to_doubles(own.tensor(node.inputs[2]))[0];
    if (Clipping found = clipping_of(own.name_of(node.outputs[0]), own.tensor(node.inputs[0]), quantize->to,
                                     to_doubles(own.tensor(node.inputs[1]))[0], zero_point))
      return found;
  }
  return std::nullopt;
}

/// An integer tensor inside the graph is judged up to its scale and zero point.
Gap gap_to(const Tensor& got, const Tensor& wanted) {
  Values values = to_doubles(got);
  const Values truth = to_doubles(wanted);
  if (is_float(wanted.dtype()) && !is_float(got.dtype())) {
    const Line line = fit_line(values, truth);
    for (double& value : values) value = line.slope * value + line.intercept;
  }
  return gap_between(values, truth);
}

void add_inner_rows(const Truth& own, const Truth& truth, const Signature& source, VerifyReport& report) {
  for (const std::string& name : truth.names()) {
    const auto is_it = [&](const TensorInfo& output) { return output.name == name; };
    if (own.find(name) == no_value || std::any_of(source.outputs.begin(), source.outputs.end(), is_it)) continue;
    const Tensor got = own.source_tensor(name);
    const Tensor wanted = truth.source_tensor(name);
    if (got.shape() != wanted.shape() || !is_float(wanted.dtype())) continue;
    const Gap gap = gap_to(got, wanted);
    report.comparisons.push_back({"", name, wanted.shape(), "ok", gap.error(), gap.cosine, gap.sqnr_db()});
  }
}

}  // namespace

bool is_converted(const Network& model, const Network& source) {
  const bool retyped = changes_types(model.signature.inputs, source.signature.inputs) ||
                       changes_types(model.signature.outputs, source.signature.outputs);
  return (retyped && !model.interface_changes.empty()) ||
         (has_integer_layers(*model.graph) && !has_integer_layers(*source.graph));
}

std::optional<Network> with_preprocessing_of(const Network& model, Network source) {
  const InputFormats formats = recorded_input_formats(model.provenance);
  if (formats.empty() || !recorded_input_formats(source.provenance).empty()) return std::nullopt;
  try {
    // NV12 needs the extents that --shape fixed.
    fix_shapes(source, recorded_shapes(model.provenance));
    apply_input_formats(source, Signature(source.signature), formats);
    return source;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Graph with_real_inner_tensors(const Network& model) {
  const std::map<std::string, Quantization> scales = level_scales(model);
  const Graph& graph = *model.graph;
  Graph result;
  ValueMap map(graph, result);
  ValueIds levels(graph.value_count(), no_value);
  const auto operand = [&](ValueId value) {
    return value != no_value && levels[value] != no_value ? levels[value] : map.get(value);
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
      levels[node.outputs[i]] = result.add_node(Quantize{DType::Int8}, {real, scale, zero}, node.origin)[0];
    }
  }
  for (const ValueId output : graph.outputs()) result.add_output(operand(output));
  return result;
}

void check_accuracy(const Network& model, const Truth& own, const Signature& source, const Truth& truth,
                    std::span<const Tensor> given, bool made_up_inputs, VerifyReport& report) {
  add_inner_rows(own, truth, source, report);
  const std::vector<std::optional<size_t>> matches = match_tensors(model.signature.outputs, source.outputs);
  for (size_t i = 0; i < matches.size(); ++i) {
    const std::optional<size_t> position = matches[i];
    if (!position) continue;
    const std::string& name = source.outputs[i].name;
    const Tensor got = dequantized(own.tensor(own.output(*position)), model.signature.outputs[*position]);
    const Tensor wanted = dequantized(truth.tensor(truth.output(i)), source.outputs[i]);
    if (got.size() != wanted.size() || !is_float(wanted.dtype())) {
      report.note(
          format("output '{}' has no signal-to-noise ratio: it is {}, and {} in the source", name, got, wanted));
      continue;
    }
    const Gap gap = gap_to(got, wanted);
    Comparison row = {"", name, wanted.shape(), "ok", gap.error(), gap.cosine, gap.sqnr_db()};
    const std::string figures = format("SQNR {:.1f} dB, cosine {:.4f} against the source", gap.sqnr_db(), gap.cosine);
    if (gap.sqnr_db() >= least_sqnr_db || made_up_inputs) {
      report.note(
          format("output '{}' has {}{}", name, figures, made_up_inputs ? "; only real inputs (-i) judge that" : ""));
    } else if (const Clipping clipping = first_clipping(model.signature.inputs, given, own)) {
      report.add(clipping->first, clipping->second).affect(name);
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
