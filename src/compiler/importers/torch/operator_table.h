#pragma once

#include <span>

#include "compiler/importers/torch/call.h"

namespace plumb::torch {

/// A lowering's values, one for each output. One that nothing reads may be left out.
struct Results {
  Results() = default;
  Results(Expr value) : values{value} {}                // NOLINT(google-explicit-constructor)
  Results(Exprs values) : values(std::move(values)) {}  // NOLINT(google-explicit-constructor)

  Exprs values;
};

/// Whose memory a result has in PyTorch: its own, part of the first argument's, or the very same.
enum class Memory { Own, View, ViewIfPossible, Same, SameIfPossible };

struct SourceOperator {
  std::string_view name;  ///< Without the overload.
  Results (*lower)(Call& call);
  Memory memory = Memory::Own;
};

using Family = std::span<const SourceOperator>;

// One for each file in operators/. The table in docs/ is generated from those files.
Family activation_operators();
Family arithmetic_operators();
Family complex_operators();  ///< Other meanings of names that the rest have too.
Family control_operators();
Family creation_operators();
Family image_operators();
Family indexing_operators();
Family linear_algebra_operators();
Family lookup_operators();
Family movement_operators();
Family normalization_operators();
Family product_operators();
Family quantization_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family shape_operators();
Family signal_operators();
Family solve_operators();
Family special_operators();

struct FoundOperator {
  const SourceOperator* entry = nullptr;
  bool in_place = false;  ///< The name ends in an underscore.
  bool copies = false;    ///< It is a view's name that ends in "_copy".
};

FoundOperator find_operator(std::string_view target);
/// For a node that takes or gives complex numbers. Throws `Unsupported` if its operator has no meaning for them.
FoundOperator find_complex_operator(const Scope& scope, const FxNode& node);
std::string why_unknown(std::string_view target);

/// The first argument, in the type of the result.
inline Expr input_of(Call& call) { return call.self().cast(call.dtype()); }

template <UnaryKind kind>
Results unary(Call& call) {
  return input_of(call).unary(kind);
}

}  // namespace plumb::torch
