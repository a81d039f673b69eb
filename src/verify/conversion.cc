#include "verify/conversion.h"

#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "core/dtype.h"
#include "core/format.h"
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

/// The first Quantize that cuts off many values. A cut at zero is a Relu.
std::optional<std::pair<std::string, Cause>> first_clipping(const Truth& own) {
  for (const Node& node : own.graph().nodes()) {
    const auto* quantize = node.op.as<Quantize>();
    if (quantize == nullptr || size_of(quantize->to) != 1 || own.tensor(node.inputs[1]).size() != 1) continue;
    const double scale = to_doubles(own.tensor(node.inputs[1]))[0];
    const double zero_point = node.input(2) == no_value ? 0 : to_doubles(own.tensor(node.inputs[2]))[0];
    const double low = ((is_unsigned(quantize->to) ? 0 : -128) - zero_point) * scale;
    const double high = low + 255 * scale;
    const Values values = to_doubles(own.tensor(node.inputs[0]));
    const auto is_cut = [&](double value) { return value > high + scale || (low < 0 && value < low - scale); };
    const auto cut = static_cast<double>(std::count_if(values.begin(), values.end(), is_cut));
    if (cut <= most_clipped_share * static_cast<double>(values.size())) continue;
    return {{own.name_of(node.inputs[0]),
             {"saturation",
              format("its calibrated range, {:.4g} to {:.4g}, clips {:.0f}% of its values for these inputs", low, high,
                     100 * cut / static_cast<double>(values.size())),
              "calibrate on data like these inputs, with the same preprocessing"}}};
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

void check_accuracy(const Network& model, const Truth& own, const Signature& source, const Truth& truth,
                    bool made_up_inputs, VerifyReport& report) {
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
    } else if (const auto clipping = first_clipping(own)) {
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
