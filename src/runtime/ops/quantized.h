#pragma once

#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/requantize.h"

// Operators on int8 and uint8 values. Each operand may have either type. Sums are exact, and wrap in int32.
namespace plumb {

/// The operands of `QuantizedConv` and `QuantizedMatMul`, by position. All but the first two may be left out.
struct ProductOperand {
  enum : size_t {
    Input,  ///< May also be int16 without a zero point, if the result is float32.
    Weights,
    Bias,             ///< int32 [outputs], added to the sums.
    WeightScale,      ///< float32, one or [outputs]; 1 if left out.
    WeightZeroPoint,  ///< Of the type of the weights, one or [outputs]; 0 if left out.
    InputZeroPoint,   ///< One, of the type of the input. It replaces the attribute, for dynamic quantisation.
    Count,
  };
};

/// (x, filter [O, I / groups, taps...], see `ProductOperand`) -> y. Padding holds the zero point.
struct QuantizedConv {
  static constexpr std::string_view name = "QuantizedConv";
  Conv conv;
  QuantScale input;
  QuantizedResult result;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (a, b [..., K, N], see `ProductOperand`) -> a @ b, as `MatMul`.
struct QuantizedMatMul {
  static constexpr std::string_view name = "QuantizedMatMul";
  QuantScale input;
  QuantizedResult result;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (a, b) -> y for `Add`, `Sub` or `Mul`, with NumPy's broadcasting.
struct QuantizedBinary {
  static constexpr std::string_view name = "QuantizedBinary";
  /// How far a `FixedPoint` sum shifts its operands up.
  static constexpr int headroom_bits = 20;
  BinaryKind kind = BinaryKind::Add;
  QuantScale a;
  QuantScale b;
  QuantizedResult result;

  /// With the zero points taken off, and * for a rounded product:
  /// - `Mul` is (a b) * y;
  /// - a `FixedPoint` sum is ((a << headroom) * a + (b << headroom) * b) * y;
  /// - any other sum is float32(a a.real) + float32(b b.real) in float32, with halves to the even neighbour.
  struct Multipliers {
    Multiplier a;
    Multiplier b;
    Multiplier y;
  };
  Multipliers multipliers() const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x) -> the average of each window; `Pool` itself takes the maximum of quantised values. With `FixedPoint` it
/// averages the quantised values as they are and rounds halves away from zero, as TFLite does, so both quantisations
/// should be equal.
struct QuantizedAveragePool {
  static constexpr std::string_view name = "QuantizedAveragePool";
  Pool pool;
  QuantScale input;
  QuantizedResult result;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, axes?) -> the mean, with the axes of `Reduce`.
struct QuantizedMean {
  static constexpr std::string_view name = "QuantizedMean";
  static constexpr uint32_t shape_operands = operand_set(1);
  bool keep_dims = true;
  QuantScale input;
  QuantizedResult result;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, table [256]) -> table[x - the lowest value of x's type], in the type of the table. Any function of one quantised
/// value is a table: see `all_byte_values`.
struct Lookup {
  static constexpr std::string_view name = "Lookup";

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
