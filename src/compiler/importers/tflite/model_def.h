#pragma once

#include <optional>
#include <string>

#include "compiler/importers/tflite/flat_table.h"
#include "runtime/graph/type.h"

// The parts of a .tflite file that Plumb reads. Every index in them has been checked.
namespace plumb::tflite {

struct ElementType {
  enum class Kind { Native, Packed, Complex, Resource, Foreign };

  std::string_view name;
  Kind kind = Kind::Foreign;
  /// What stands for it in a graph. A complex64 travels as the 64 bits of its two parts.
  DType dtype = DType::UInt8;
  int packed_bits = 0;
};

struct TensorDef {
  std::string name;  ///< Not empty, and unique in the model.
  ElementType element;
  Shape stored_shape;
  Shape shape;  ///< With the free dimensions of `shape_signature`.
  bool has_rank = false;
  bool is_variable = false;
  std::optional<Bytes> data;
  FlatTable sparsity;
  std::vector<float> scales;  ///< Empty unless the tensor is quantised.
  Ints zero_points;           ///< One for each scale.
  int64_t quantized_axis = 0;
  /// For a matrix with a scale for each block of a row: their length, and the tensors that hold their parameters.
  int64_t block_size = 0;
  int64_t block_scales = -1;
  int64_t block_zero_points = -1;
  std::string refusal;  ///< Why no operator can use it; empty if one can.

  DType dtype() const { return element.dtype; }
  Type type() const { return {element.dtype, shape}; }
  bool is_quantized() const { return !scales.empty(); }
};

/// An optional input that is left out.
constexpr int64_t no_tensor = -1;

struct OperatorDef {
  std::string_view op;  ///< The builtin's name, or the custom code.
  bool is_custom = false;
  Ints inputs;
  Ints outputs;
  Ints intermediates;
  FlatTable options;
  Bytes custom_options;
  Ints callees;  ///< The subgraphs that it runs.
};

struct SubgraphDef {
  std::string name;
  std::vector<TensorDef> tensors;
  Ints inputs;
  Ints outputs;
  std::vector<OperatorDef> operators;

  /// Operators have no names, so each goes by that of its first output, or else of its last input.
  std::string name_of(const OperatorDef& op) const;
};

struct SignatureDef {
  struct Entry {
    std::string name;
    int64_t tensor = 0;
  };

  std::string key;
  int64_t subgraph = 0;
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
};

struct ModelDef {
  std::vector<SubgraphDef> subgraphs;  ///< Not empty.
  std::vector<SignatureDef> signatures;

  /// `entry` and every subgraph that it may run.
  std::vector<const SubgraphDef*> reachable_from(int64_t entry) const;
};

/// The result points into `file`.
ModelDef parse_model(Bytes file);

}  // namespace plumb::tflite
