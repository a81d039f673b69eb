#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

/// One declared dimension: a number, a symbol such as "batch_size", or neither.
struct Dimension {
  int64_t size = -1;  ///< Negative when the dimension is free.
  std::string symbol;

  bool operator==(const Dimension&) const = default;
};

/// real = (stored - zero_point) * scale, with one entry for the tensor or one for each index of `axis`.
struct Quantization {
  std::vector<float> scale;
  std::vector<int32_t> zero_point;
  std::optional<int64_t> axis;

  bool operator==(const Quantization&) const = default;
};

/// An input or output as the source model declares it.
struct TensorInfo {
  std::string name;
  DType dtype = DType::Float32;
  std::optional<std::vector<Dimension>> shape;  ///< Absent when not even the rank is declared.
  std::optional<Quantization> quantization;
  /// A second name, which a TFLite SignatureDef gives. Empty if there is none.
  std::string signature_name;

  bool is_called(std::string_view given) const { return given == name || (!given.empty() && given == signature_name); }
  bool operator==(const TensorInfo&) const = default;
};

struct SizeFormula;

/// A requirement on the sizes of the inputs, under which the model was exported. Inputs that break it are refused.
struct Condition {
  std::string text;  ///< In Python's notation, such as "x.shape[1] <= 8".
  std::shared_ptr<const SizeFormula> formula;

  bool operator==(const Condition& other) const { return text == other.text; }
};

/// A model's interface, in declared order. It is fixed at import.
struct Signature {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// Stored values that a caller may replace by name, and need not.
  std::vector<TensorInfo> overridable;
  std::vector<Condition> conditions;

  bool operator==(const Signature&) const = default;
};

}  // namespace plumb
