#include <algorithm>
#include <array>
#include <exception>
#include <unordered_map>

#include "plumb/session.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/tensor_scales.h"
#include "runtime/session/edge.h"
#include "runtime/session/model_access.h"
#include "runtime/session/session_access.h"
#include "runtime/session/step_label.h"

namespace plumb {
namespace {

Tensor dequantized(const Tensor& quantized, const Quantization& by) {
  const std::array operands = {quantized, Tensor::scalar(by.scale[0]),
                               Tensor::scalar(static_cast<int8_t>(by.zero_point[0]))};
  return Op(Dequantize{}).evaluate(operands)[0];
}

class LayerWatcher final : public Observer {
 public:
  LayerWatcher(const LayerCallbacks& callbacks, const Network& network)
      : callbacks_(callbacks), scales_(tensor_scales(network)) {}

  void before_step(const StepView& step) override {
    if (thrown_) return;
    StepLabel label = label_step(step);
    layer_ = {std::move(label.op), std::move(label.nodes), std::move(label.backend), std::move(label.kernel)};
    values_.clear();
    for (const ValueId input : step.info().inputs) {
      values_[input] = step.read(input);
      // A callback that writes to its copy must not reach the tensors that are recomputed from this one.
      const Tensor shown = callbacks_.recompute_fused ? values_[input].clone() : values_[input];
      add_named(step.graph().value(input), shown, false, layer_.inputs);
    }
    call(callbacks_.before);
  }

  void after_step(const StepView& step) override {
    if (thrown_ || !callbacks_.after) return;
    for (const ValueId output : step.info().outputs)
      add_named(step.graph().value(output), step.read(output), false, layer_.outputs);
    if (callbacks_.recompute_fused) recompute(step.graph(), step.info());
    call(callbacks_.after);
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  void add_named(const Value& value, const Tensor& tensor, bool recomputed, std::vector<LayerTensor>& list) const {
    for (const SourceTensor& source : value.sources) {
      const auto same_name = [&](const LayerTensor& listed) { return listed.name == source.name; };
      if (std::any_of(list.begin(), list.end(), same_name)) continue;
      const auto scale = scales_.find(source.name);
      const bool is_quantized = scale != scales_.end() && tensor.dtype() == DType::Int8;
      list.push_back({source.name, to_source_layout(is_quantized ? dequantized(tensor, scale->second) : tensor, source),
                      recomputed});
    }
  }

  /// Stops at the last named tensor that the step does not give itself.
  void recompute(const Graph& graph, const StepInfo& info) {
    const auto is_hidden = [&](ValueId value) {
      return !graph.value(value).sources.empty() &&
             std::find(info.outputs.begin(), info.outputs.end(), value) == info.outputs.end();
    };
    const auto hides = [&](NodeId id) {
      return std::any_of(graph.node(id).outputs.begin(), graph.node(id).outputs.end(), is_hidden);
    };
    const auto end = std::find_if(info.nodes.rbegin(), info.nodes.rend(), hides).base();
    for (auto id = info.nodes.begin(); id != end; ++id) {
      const Node& node = graph.node(*id);
      std::vector<Tensor> inputs;
      for (const ValueId input : node.inputs)
        inputs.push_back(graph.constant(input) != nullptr ? graph.constant(input)->tensor() : values_[input]);
      const std::vector<Tensor> results = evaluate_node(node, inputs);
      for (size_t i = 0; i < results.size(); ++i) {
        const ValueId output = node.outputs[i];
        values_[output] = results[i];
        if (is_hidden(output)) add_named(graph.value(output), results[i].clone(), true, layer_.outputs);
      }
    }
  }

  /// An exception must not unwind through a backend that is halfway through a run.
  void call(const std::function<void(const Layer&)>& callback) {
    try {
      if (callback) callback(layer_);
    } catch (...) {
      thrown_ = std::current_exception();
    }
  }

  const LayerCallbacks& callbacks_;
  std::map<std::string, Quantization> scales_;
  Layer layer_;
  std::unordered_map<ValueId, Tensor> values_;
  std::exception_ptr thrown_;
};

}  // namespace

std::vector<Tensor> Session::run_layers(const std::vector<Tensor>& inputs, const LayerCallbacks& callbacks) {
  std::vector<Tensor> outputs = guarded([&] { return std::vector<Tensor>(model().signature().outputs.size()); });
  LayerWatcher watcher(callbacks, network_of(model()));
  run_observed(*this, inputs, outputs, watcher);
  watcher.rethrow();
  return outputs;
}

}  // namespace plumb
