#include "runtime/ops/tensor_scales.h"

#include <optional>

#include "runtime/ops/builder.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"

namespace plumb {
namespace {

/// A graph states scales only in the operators that compute with quantised values. Between those, values are merely
/// moved.
class Scales {
 public:
  explicit Scales(const Graph& graph) : graph_(graph), scales_(graph.value_count()) {
    for (const Node& node : graph.nodes()) {
      if (!note_stated(node)) moves_.push_back(&node);
    }
    for (const Node* node : moves_) share(*node);
    for (auto node = moves_.rbegin(); node != moves_.rend(); ++node) share(**node);
  }

  const std::optional<QuantScale>& of(ValueId value) const { return scales_[value]; }

 private:
  bool holds_quantized(ValueId value) const { return value != no_value && graph_.type(value).dtype == DType::Int8; }

  void note(ValueId value, const std::optional<QuantScale>& scale) {
    if (holds_quantized(value) && !scales_[value]) scales_[value] = scale;
  }

  std::optional<QuantScale> given_as_operands(const Node& node) const {
    const std::optional<double> scale = constant_scalar(graph_, node.input(1));
    const std::optional<double> zero = node.input(2) == no_value ? 0 : constant_scalar(graph_, node.input(2));
    return scale && zero ? std::optional(QuantScale{*scale, static_cast<int64_t>(*zero)}) : std::nullopt;
  }

  template <class T>
  bool note_ends(const Node& node) {
    const T* op = node.op.as<T>();
    if (op == nullptr) return false;
    note(node.inputs[0], op->input);
    note(node.outputs[0], op->result.quantization);
    return true;
  }

  /// Returns whether the node's results have other scales than its inputs.
  bool note_stated(const Node& node) {
    if (const auto* binary = node.op.as<QuantizedBinary>()) {
      note(node.inputs[0], binary->a);
      note(node.inputs[1], binary->b);
      note(node.outputs[0], binary->result.quantization);
      return true;
    }
    const bool quantizes = node.op.as<Quantize>() != nullptr;
    if (quantizes || node.op.as<Dequantize>() != nullptr) {
      note(quantizes ? node.outputs[0] : node.inputs[0], given_as_operands(node));
      return true;
    }
    return note_ends<QuantizedConv>(node) || note_ends<QuantizedMatMul>(node) || note_ends<QuantizedMean>(node) ||
           note_ends<QuantizedAveragePool>(node) || node.op.as<Lookup>() != nullptr;
  }

  void share(const Node& node) {
    ValueIds values = node.op.as<Concat>() != nullptr ? node.inputs : ValueIds{node.input(0)};
    values.insert(values.end(), node.outputs.begin(), node.outputs.end());
    std::optional<QuantScale> known;
    for (const ValueId value : values) {
      if (!known && holds_quantized(value)) known = scales_[value];
    }
    for (const ValueId value : values) note(value, known);
  }

  const Graph& graph_;
  std::vector<std::optional<QuantScale>> scales_;
  std::vector<const Node*> moves_;
};

}  // namespace

std::map<std::string, Quantization> tensor_scales(const Network& network) {
  if (!network.provenance.int8) return {};
  const Graph& graph = *network.graph;
  const Scales scales(graph);
  std::map<std::string, Quantization> named;
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const std::optional<QuantScale>& scale = scales.of(value);
    if (!scale || graph.producer(value) == nullptr) continue;
    const Quantization quantization{{static_cast<float>(scale->scale)}, {static_cast<int32_t>(scale->zero_point)}};
    for (const SourceTensor& source : graph.value(value).sources) named.emplace(source.name, quantization);
  }
  for (const auto* edges : {&network.signature.inputs, &network.signature.outputs}) {
    for (const TensorInfo& edge : *edges) {
      if (edge.quantization) named.erase(edge.name);
    }
  }
  return named;
}

}  // namespace plumb
