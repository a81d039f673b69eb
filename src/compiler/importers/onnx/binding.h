#pragma once

#include "compiler/importers/expr.h"

namespace plumb::onnx {

/// What a name in an ONNX graph stands for. Sequences and optionals exist only here: a full optional is its element.
struct Binding {
  enum class Kind {
    Nothing,  ///< An input that is left out, or an empty optional.
    Tensor,
    List,     ///< A sequence whose elements are `values`.
    Pieces,   ///< A sequence of unknown length: `values` holds a tensor and the offsets at which it is cut.
    Packed,   ///< A sequence of unknown length: `values` holds the vectors of a `PackedList`.
    Blocked,  ///< An image that ONNX Runtime keeps in blocks of channels. `values` holds it as NCHW.
  };

  Binding() = default;
  Binding(Expr tensor) {  // NOLINT(google-explicit-constructor)
    if (!tensor) return;
    kind = Kind::Tensor;
    values = {tensor};
  }
  static Binding list(Exprs elements) {
    Binding binding;
    binding.kind = Kind::List;
    binding.values = std::move(elements);
    return binding;
  }

  bool is_sequence() const { return kind == Kind::List || kind == Kind::Pieces || kind == Kind::Packed; }

  Kind kind = Kind::Nothing;
  Exprs values;
  /// For pieces: the axis that is cut, and whether a piece loses it.
  int64_t axis = 0;
  bool drops_axis = false;
  /// For a packed sequence: the rank of its tensors, or -1.
  int packed_rank = -1;
  /// For a list without elements: the type of those to come.
  DType empty_dtype = DType::Float32;
  /// ONNX's code, if the tensor has an element type that Plumb lacks. `values` then holds it widened, or a stand-in.
  int64_t foreign_type = 0;
  /// The position among the initializers that a caller may replace, or -1.
  int overridable = -1;
  /// Depends on an unsupported node, so its type is a guess. It serves only to find more that is unsupported.
  bool guessed = false;
};

using Bindings = std::vector<Binding>;

}  // namespace plumb::onnx
