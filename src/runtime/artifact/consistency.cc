#include "runtime/artifact/consistency.h"

#include <algorithm>

#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/graph/decoder.h"
#include "runtime/ops/cache.h"

namespace plumb {
namespace {

bool can_agree(const TensorInfo& declared, const Type& type) {
  if (declared.dtype != type.dtype) return false;
  if (!declared.shape || !type.shape) return true;
  return std::equal(declared.shape->begin(), declared.shape->end(), type.shape->begin(), type.shape->end(),
                    [](const Dimension& dimension, int64_t extent) {
                      return dimension.size < 0 || extent == unknown_dim || dimension.size == extent;
                    });
}

void check_declaration(const TensorInfo& info) {
  require(!info.shape || std::ssize(*info.shape) <= limits::rank, "the rank of '{}' is past the limit of {}", info.name,
          limits::rank);
  if (!info.quantization) return;
  const Quantization& quantization = *info.quantization;
  require(quantization.scale.size() == quantization.zero_point.size() &&
              (quantization.axis ? !quantization.scale.empty() : quantization.scale.size() == 1),
          "the quantisation of '{}' contradicts itself", info.name);
}

void check_input(const TensorInfo& info, const Type& type) {
  check_declaration(info);
  require(can_agree(info, type), "input '{}' is not declared as the {} that the graph has", info.name, type);
}

/// A node that writes into its inputs may have only a generator's caches there.
class CacheChecker final : public FieldVisitor {
 public:
  void check(const Graph& checked, std::span<const ValueId> caches = {}) {
    for (const Node& node : checked.nodes()) {
      node.op.visit(*this);
      if (node.op.as<CacheUpdate>() == nullptr && node.op.as<CachedAttention>() == nullptr) continue;
      for (const size_t i : {0, 1})
        require(std::ranges::count(caches, node.inputs[i]) == 1, "{} has no cache",
                describe_node(node.op, node.origin));
    }
  }

 private:
  void graph(std::string_view /*name*/, GraphPtr& value) override { check(*value); }
};

void check_decoder(const Decoder& decoder) {
  const Graph& step = *decoder.step;
  const size_t states = decoder.states.size();
  require((!decoder.listen || !decoder.listen->inputs().empty()) &&
              step.inputs().size() >= Decoder::FirstCache + decoder.context_caches() + states &&
              step.outputs().size() > states && step.type(step.outputs()[0]).dtype == DType::Float32 &&
              decoder.most_positions > 0 && decoder.most_positions <= INT32_MAX && decoder.most_tokens_in_step > 0,
          "the decoder contradicts itself");
  const auto caches = std::span(step.inputs()).first(decoder.first_state()).subspan(Decoder::FirstCache);
  for (const ValueId cache : caches) require(step.type(cache).rank() == 4, "a cache is {}", step.type(cache));
  CacheChecker().check(step, caches);
  if (decoder.listen) CacheChecker().check(*decoder.listen, std::span(decoder.listen->inputs()).subspan(1));
}

}  // namespace

void check_consistency(const Network& network) {
  if (has_part(CacheUpdate::name)) CacheChecker().check(*network.graph);
  if (has_part("generator") && network.decoder) check_decoder(*network.decoder);
  const Signature& signature = network.signature;
  const Graph& graph = *network.graph;
  const size_t variables = network.variables.size();
  require(graph.inputs().size() == signature.inputs.size() + signature.overridable.size() + variables &&
              graph.outputs().size() == signature.outputs.size() + variables &&
              network.defaults.size() == signature.overridable.size(),
          "the graph and the signature have different numbers of inputs or outputs");
  auto input = graph.inputs().begin();
  for (const TensorInfo& info : signature.inputs) check_input(info, graph.type(*input++));
  for (size_t i = 0; i < signature.overridable.size(); ++i) {
    const TensorInfo& info = signature.overridable[i];
    check_input(info, graph.type(*input++));
    require(network.defaults[i]->type().dtype == info.dtype, "the stored value of '{}' is not {}", info.name,
            info.dtype);
  }
  for (size_t i = 0; i < variables; ++i) {
    const Variable& variable = network.variables[i];
    const DType dtype = variable.initial->type().dtype;
    require(
        graph.type(*input++).dtype == dtype && graph.type(graph.outputs()[signature.outputs.size() + i]).dtype == dtype,
        "the graph does not keep variable '{}' as {}", variable.name, dtype);
  }
  // Exporters leave stale output shapes behind, and the signature repeats them, so only the type must agree.
  for (size_t i = 0; i < signature.outputs.size(); ++i) {
    const TensorInfo& info = signature.outputs[i];
    const Type& type = graph.type(graph.outputs()[i]);
    check_declaration(info);
    require(type.dtype == info.dtype, "output '{}' is declared as {}, but the graph gives {}", info.name, info.dtype,
            type);
  }
}

}  // namespace plumb
