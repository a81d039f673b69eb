#pragma once

#include <initializer_list>
#include <utility>

#include "compiler/importers/onnx/binding.h"
#include "compiler/importers/onnx/proto.h"

namespace plumb::onnx {

class Scope;

/// One node, as its lowering sees it. Every input and attribute that the lowering does not ask for makes the node
/// unsupported, so nothing in a model is ever ignored by accident.
class OnnxNode {
 public:
  OnnxNode(const Scope& scope, const NodeProto& proto, const Bindings& inputs, int64_t opset, bool guessed);

  const Scope& scope() const { return scope_; }
  const NodeProto& proto() const { return proto_; }
  Builder& builder() const;
  int64_t opset() const { return opset_; }

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return proto_.outputs.size(); }
  bool has(size_t i) const { return i < inputs_.size() && inputs_[i].kind != Binding::Kind::Nothing; }
  bool wants(size_t output) const { return output < output_count() && !proto_.outputs[output].empty(); }

  /// Whatever the input is, a sequence too.
  Binding binding(size_t i);
  /// Throws if the input is left out.
  Expr input(size_t i);
  Expr optional(size_t i) { return has(i) ? input(i) : Expr(); }
  Exprs inputs(size_t first = 0);
  /// As `input`, and also takes 2- and 4-bit integers, widened to a byte.
  Expr widened_input(size_t i);

  // As `optional`, but an initializer in such a place is fixed: the caller cannot replace it.
  Expr weight(size_t i) { return fixed(i, "it holds the weights of"); }
  Expr shape_input(size_t i) { return fixed(i, "it decides a shape in"); }
  Expr setting(size_t i) { return fixed(i, "it must be a constant for"); }

  /// Passes all the inputs to one core operator.
  Exprs apply(const Op& op);
  Expr ints(const Ints& values) const;
  Expr scalar(DType dtype, double value) const;

  bool has_attribute(std::string_view name) const;
  int64_t integer(std::string_view name);
  int64_t integer(std::string_view name, int64_t fallback);
  /// A count or a size, which the node must give unless there is a fallback.
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, double fallback);
  std::string_view text(std::string_view name, std::string_view fallback = "");
  Ints integers(std::string_view name, const Ints& fallback = {});
  std::vector<float> reals(std::string_view name);
  Names texts(std::string_view name);
  DType dtype(std::string_view name, DType fallback);
  Binding tensor(std::string_view name);
  const GraphProto& graph(std::string_view name);
  /// For an attribute that cannot change the result, such as a hint on speed or training.
  void ignore(std::string_view name);

  /// The option that a text attribute names, by default the first.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    const std::string_view chosen = text(name, options.begin()->first);
    for (const auto& option : options) {
      if (option.first == chosen) return option.second;
    }
    fail(ErrorCode::Unsupported, "{} '{}' is not supported", name, chosen);
  }

  /// States something that must be known before the run for the lowering to work, such as "the rank of its input".
  void needs(bool known, std::string_view what) const;
  int known_rank(Expr value) const;
  /// Throws `Unsupported` for an input or attribute that was not asked for.
  void check_all_read() const;

 private:
  Expr fixed(size_t i, std::string_view role);
  const AttributeProto* find(std::string_view name, AttributeType type);
  const AttributeProto& get(std::string_view name, AttributeType type);

  const Scope& scope_;
  const NodeProto& proto_;
  const Bindings& inputs_;
  int64_t opset_;
  bool guessed_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

/// Such a file does not say how many channels a block has.
constexpr std::string_view for_one_processor =
    "ONNX Runtime has optimised this file for one processor; save it at ORT_ENABLE_EXTENDED or below";

/// The tensor that a binding holds. Throws `Unsupported` for anything else.
Expr as_tensor(const Binding& binding);

/// What a lowering returns, by position. An output that the node does not want may be left out.
struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(Expr value) : bindings{Binding(value)} {}
  Results(const Exprs& values) : bindings(values.begin(), values.end()) {}
  Results(std::initializer_list<Expr> values) : bindings(values.begin(), values.end()) {}
  Results(Binding binding) : bindings{std::move(binding)} {}
  Results(Bindings bindings) : bindings(std::move(bindings)) {}
  // NOLINTEND(google-explicit-constructor)

  Bindings bindings;
};

}  // namespace plumb::onnx
