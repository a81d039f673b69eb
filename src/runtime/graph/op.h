#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/fields.h"
#include "runtime/graph/type.h"

namespace plumb {

/// What a shape rule sees of a node's inputs: their types, and their elements where those are known.
class Operands {
 public:
  struct Operand {
    const Type* type = nullptr;  ///< Null for an input that is left out.
    const Tensor* value = nullptr;
  };

  explicit Operands(std::span<const Operand> operands) : operands_(operands) {}

  size_t size() const { return operands_.size(); }
  bool has(size_t i) const { return i < size() && operands_[i].type != nullptr; }
  /// Throws if the input is left out.
  const Type& operator[](size_t i) const;
  /// Null if the input is left out or its elements are not known.
  const Tensor* value(size_t i) const { return i < size() ? operands_[i].value : nullptr; }
  /// The elements of an integer input, if known. Throws if the input is left out or not an integer.
  std::optional<Ints> ints(size_t i) const;

 private:
  std::span<const Operand> operands_;
};

/// Which numbers the random operators give. The same draw gives the same numbers, on every backend.
struct Draw {
  uint64_t seed = 0;  ///< For the nodes that have none of their own.
  uint64_t turn = 0;  ///< Differs for each run, and for each iteration of the loops around a node.
};

/// What a reference kernel sees of a node's inputs.
class Inputs {
 public:
  explicit Inputs(std::span<const Tensor> tensors, Draw draw = {}) : tensors_(tensors), draw_(draw) {}

  size_t size() const { return tensors_.size(); }
  bool has(size_t i) const { return i < size() && static_cast<bool>(tensors_[i]); }
  /// Throws if the input is left out.
  const Tensor& operator[](size_t i) const;
  std::span<const Tensor> all() const { return tensors_; }
  Draw draw() const { return draw_; }

 private:
  std::span<const Tensor> tensors_;
  Draw draw_;
};

/// A reference kernel's results. Each arrives allocated but uninitialised, or null if the shape rule could not tell
/// its shape. A kernel may fill a tensor or replace it.
using Outputs = std::span<Tensor>;

/// A set of input positions, for `shape_operands` and `moved_operands`.
template <class... Position>
constexpr uint32_t operand_set(Position... positions) {
  return ((1U << positions) | ...);
}

constexpr uint32_t all_operands = UINT32_MAX;

/// An operator is a struct of attributes with:
/// - `name`;
/// - `fields(FieldVisitor&)`, if it has attributes;
/// - `shape_operands`, if the elements of some inputs decide an output's shape. Plans bind these inputs, so a backend
///   always finds them constant;
/// - `moved_operands`, if it only moves data: each element of its results is then an element of one of these inputs, or
///   a zero in place of one that is left out. Passes, backends and `verify` carry types and errors through such a node;
/// - `infer`, the shape rule. It checks all that a damaged file could get wrong, and given static types and the shape
///   operands it returns static types, unless a size depends on the data;
/// - `reference`, the plain kernel that defines its meaning.
template <class T>
concept Operator = requires(const T op, const Operands& operands, const Inputs& inputs, Outputs outputs) {
  std::string_view(T::name);
  Types(op.infer(operands));
  op.reference(inputs, outputs);
};

/// Any operator. It is immutable and cheap to copy.
class Op {
 public:
  template <Operator T>
  Op(T op) : self_(std::make_shared<Holder<T>>(std::move(op))) {}  // NOLINT(google-explicit-constructor)

  std::string_view name() const { return *self_->name; }

  /// The attributes if this is a `T`, otherwise null.
  template <class T>
  const T* as() const {
    // By text, not by address: each shared library has its own copy of the name.
    return name() == T::name ? static_cast<const T*>(self_->attributes) : nullptr;
  }

  bool is_shape_operand(size_t input) const { return holds(self_->shape_operands, input); }
  bool moves_only() const { return self_->moved_operands != 0; }
  bool is_moved_operand(size_t input) const { return holds(self_->moved_operands, input); }
  Types infer(const Operands& operands) const { return self_->infer(operands); }
  /// Checks the inputs with the shape rule and runs the reference kernel. Results may share memory with inputs.
  std::vector<Tensor> evaluate(std::span<const Tensor> inputs, Draw draw = {}) const;
  /// Shows a copy of the attributes to `visitor`, and returns that copy with whatever the visitor changed.
  Op visit(FieldVisitor& visitor) const { return self_->visit(visitor); }

 private:
  static bool holds(uint32_t set, size_t input) {
    return input < 32 ? ((set >> input) & 1U) != 0 : set == all_operands;
  }

  struct Interface {
    const std::string_view* name = nullptr;
    const void* attributes = nullptr;
    uint32_t shape_operands = 0;
    uint32_t moved_operands = 0;

    virtual ~Interface() = default;
    virtual Types infer(const Operands& operands) const = 0;
    virtual void reference(const Inputs& inputs, Outputs outputs) const = 0;
    virtual Op visit(FieldVisitor& visitor) const = 0;
  };

  template <class T>
  struct Holder final : Interface {
    T op;

    explicit Holder(T held) : op(std::move(held)) {
      name = &T::name;
      attributes = &op;
      if constexpr (requires { T::shape_operands; }) shape_operands = T::shape_operands;
      if constexpr (requires { T::moved_operands; }) moved_operands = T::moved_operands;
    }
    Types infer(const Operands& operands) const override { return op.infer(operands); }
    void reference(const Inputs& inputs, Outputs outputs) const override { op.reference(inputs, outputs); }
    Op visit(FieldVisitor& visitor) const override {
      T copy = op;
      if constexpr (requires { copy.fields(visitor); }) copy.fields(visitor);
      return copy;
    }
  };

  std::shared_ptr<const Interface> self_;
};

/// "Softmax(axis=-1, log=0)". Subgraphs are left out.
std::string to_string(const Op& op);

}  // namespace plumb
