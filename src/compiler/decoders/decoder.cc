#include "compiler/decoders/decoder.h"

#include <algorithm>
#include <numeric>

#include "compiler/decoders/appending.h"
#include "compiler/decoders/caching_step.h"
#include "compiler/decoders/copying_step.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/ops/matmul.h"

namespace plumb {
namespace {

using namespace decoders;

/// A past of fixed size holds only so many positions.
int64_t room_in_buffers(const Decoder& copying) {
  const Graph& step = *copying.step;
  const std::vector<bool> is_data(step.value_count());
  const AppendingFinder finder(copying, is_data);
  int64_t room = copying.most_positions;
  for (const Node& node : step.nodes()) {
    const std::optional<size_t> state =
        node.op.as<Attention>() != nullptr ? finder.state_in(node.inputs[1]) : std::nullopt;
    if (!state) continue;
    const Type& type = step.type(step.inputs()[copying.first_state() + *state]);
    if (type.rank() == 4 && type.dim(2) > 0) room = std::min(room, type.dim(2));
  }
  return room;
}

Decoder with_caches_if_possible(Decoder copying, bool is_merged) {
  try {
    return caching_decoder(copying);
  } catch (const Error& error) {
    copying.why_copied = error.what();
  }
  // The later branch of a merged decoder may have been traced for a single token, with no causal mask.
  if (!is_merged || copying.most_tokens_in_step == 1) return copying;
  copying.most_tokens_in_step = 1;
  return with_caches_if_possible(std::move(copying), is_merged);
}

std::shared_ptr<const Decoder> decoder_of(const Network& network, bool wants_caches) try {
  const std::optional<Interface> interface = read_interface(network);
  if (!interface) return nullptr;
  Decoder decoder = copying_decoder(network, *interface);
  decoder.most_positions = room_in_buffers(decoder);
  const bool is_merged = interface->find(Role::Switch).has_value();
  if (wants_caches) {
    decoder = with_caches_if_possible(std::move(decoder), is_merged);
  } else {
    decoder.why_copied = "it was asked to";
    if (is_merged) decoder.most_tokens_in_step = 1;
  }
  decoder.step = std::make_shared<Graph>(with_rows_picked(*decoder.step));
  return std::make_shared<Decoder>(std::move(decoder));
} catch (const Error&) {
  // Its inputs only looked like those of a decoder.
  return nullptr;
}

Tensor counting(DType dtype, const Shape& shape, int64_t first) {
  Ints numbers(element_count(shape));
  std::iota(numbers.begin(), numbers.end(), first);
  return convert(Tensor::from(shape, numbers), dtype);
}

}  // namespace

std::shared_ptr<const Decoder> find_decoder(const Network& network) { return decoder_of(network, true); }
std::shared_ptr<const Decoder> find_copying_decoder(const Network& network) { return decoder_of(network, false); }

std::map<std::string, Tensor> first_step_inputs(const Network& network) {
  const std::optional<Interface> interface = network.decoder ? read_interface(network) : std::nullopt;
  if (!interface) return {};
  const int64_t count = std::min<int64_t>(4, network.decoder->most_tokens_in_step);
  std::map<std::string, Tensor> inputs;
  for (size_t i = 0; i < network.signature.inputs.size(); ++i) {
    const Port& port = interface->ports[i];
    const Type& type = network.graph->type(network.graph->inputs()[i]);
    Shape shape = type.shape.value_or(Shape{1});
    if (shape.size() > 1) shape[0] = 1;
    std::ranges::replace(shape, unknown_dim, port.role == Role::Switch ? 1 : count);
    Tensor& input = inputs[network.signature.inputs[i].name];
    if (port.role == Role::Tokens || port.role == Role::Positions) {
      input = counting(type.dtype, shape, port.role == Role::Tokens ? 1 : 0);
    } else if (port.role == Role::Mask || port.role == Role::ContextMask) {
      input = convert(counting(DType::Bool, shape, 1), type.dtype);
    } else {
      input = port.value ? port.value->tensor() : Tensor::zeros(type.dtype, shape);
    }
  }
  return inputs;
}

}  // namespace plumb
