#include "compiler/importers/complex.h"

#include <map>

namespace plumb {
namespace {

constexpr int64_t half_bits = 32;

Expr widened_bits(Expr part) { return part.apply(Cast{DType::UInt32, true}).cast(DType::UInt64); }

class Unpacker {
 public:
  explicit Unpacker(Builder& builder) : builder_(builder) {}

  Complex parts_of(ValueId bits) {
    if (const auto seen = parts_.find(bits); seen != parts_.end()) return seen->second;
    // Past this, the bits are taken apart as they are.
    constexpr int most_nodes = 256;
    const Node* producer = ++visited_ > most_nodes ? nullptr : builder_.graph().producer(bits);
    if (is_binary(producer, BinaryKind::Or)) {
      const ValueIds halves = producer->inputs;
      return {low_half(halves[0]), high_half(halves[1])};
    }
    if (producer == nullptr || !producer->op.moves_only()) return {low_half(bits), high_half(bits)};
    move_parts(Node(*producer));
    return parts_.at(bits);
  }

 private:
  static bool is_binary(const Node* node, BinaryKind kind) {
    return node != nullptr && node->op.as<Binary>() != nullptr && node->op.as<Binary>()->kind == kind;
  }

  Expr low_half(ValueId bits) const {
    const Graph& graph = builder_.graph();
    ValueId before = bits;
    for (int cast = 0; cast < 2; ++cast) {
      const Node* node = graph.producer(before);
      before = node != nullptr && node->op.as<Cast>() != nullptr ? node->inputs[0] : no_value;
    }
    if (before != no_value && graph.type(before).dtype == DType::Float32) return {builder_, before};
    return Expr(builder_, bits).cast(DType::UInt32).apply(Cast{DType::Float32, true});
  }

  Expr high_half(ValueId bits) const {
    const Node* node = builder_.graph().producer(bits);
    return low_half(is_binary(node, BinaryKind::ShiftLeft) ? node->inputs[0]
                                                           : (Expr(builder_, bits) >> half_bits).id());
  }

  /// `node` must be a copy, since adding to the graph moves its nodes.
  void move_parts(const Node& node) {
    ValueIds reals = node.inputs;
    ValueIds imaginaries = node.inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.op.is_moved_operand(i) || node.inputs[i] == no_value) continue;
      const Complex parts = parts_of(node.inputs[i]);
      reals[i] = parts.real.id();
      imaginaries[i] = parts.imaginary.id();
    }
    reals = builder_.add_node(node.op, std::move(reals));
    imaginaries = builder_.add_node(node.op, std::move(imaginaries));
    for (size_t i = 0; i < node.outputs.size(); ++i)
      parts_[node.outputs[i]] = {{builder_, reals[i]}, {builder_, imaginaries[i]}};
  }

  Builder& builder_;
  std::map<ValueId, Complex> parts_;
  int visited_ = 0;
};

}  // namespace

Complex Complex::unpack(Expr bits) {
  require(bits.dtype() == DType::UInt64, "{} holds no complex numbers", bits.type());
  return Unpacker(bits.builder()).parts_of(bits.id());
}

Complex Complex::of_real(Expr x) {
  x = x.cast(DType::Float32);
  return {x, x.number(0).expand({x.shape()})};
}

Expr Complex::packed() const {
  const Expr low = widened_bits(real);
  return low | (widened_bits(imaginary) << half_bits);
}

}  // namespace plumb
