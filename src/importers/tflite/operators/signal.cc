#include "importers/tflite/operator_table.h"
#include "ops/numeric.h"

namespace plumb::tflite {
namespace {

// A complex64 is held as one uint64, with the real part in the low half, so that it has its declared shape and moves
// like any other element.
constexpr int64_t half_bits = 32;

Expr as_complex(Expr parts) {
  const Expr bits = parts.apply(Cast{DType::UInt32, true}).cast(DType::UInt64);
  return bits.at(-1, 0) | (bits.at(-1, 1) << half_bits);
}

Expr part_of(Expr complex, int64_t shift) {
  return (complex >> shift).cast(DType::UInt32).apply(Cast{DType::Float32, true});
}

Results real(const TfliteNode& node) { return part_of(node.input(0), 0); }
Results imaginary(const TfliteNode& node) { return part_of(node.input(0), half_bits); }

Results complex_abs(const TfliteNode& node) {
  const Expr x = part_of(node.input(0), 0);
  const Expr y = part_of(node.input(0), half_bits);
  return (x * x + y * y).unary(UnaryKind::Sqrt);
}

Results rfft_2d(const TfliteNode& node) {
  const Expr lengths = node.indices(1);
  const auto axis = [&](int64_t from_end) { return lengths.constant(Tensor::scalar(from_end)); };
  Expr spectrum = node.real(0).unsqueeze({-1}).apply(Dft{.onesided = true}, {lengths.at(0, 1), axis(-2)});
  // The converter writes a one-dimensional transform as this one on a single row.
  if (lengths.at(0, 0).known_scalar() != 1 || node.dim(0, -2) != 1) {
    spectrum = spectrum.apply(Dft{}, {lengths.at(0, 0), axis(-3)});
  }
  return as_complex(spectrum);
}

constexpr SourceOperator operators[] = {
    {"COMPLEX_ABS", complex_abs},
    {"IMAG", imaginary},
    {"REAL", real},
    {"RFFT2D", rfft_2d},
};

}  // namespace

Family signal_operators() { return operators; }

}  // namespace plumb::tflite
