#include "compiler/importers/complex.h"
#include "compiler/importers/tflite/operator_table.h"
#include "runtime/ops/numeric.h"

namespace plumb::tflite {
namespace {

Results real(const TfliteNode& node) { return Complex::unpack(node.input(0)).real; }
Results imaginary(const TfliteNode& node) { return Complex::unpack(node.input(0)).imaginary; }
Results complex_abs(const TfliteNode& node) { return Complex::unpack(node.input(0)).magnitude(); }

Results rfft_2d(const TfliteNode& node) {
  const Expr lengths = node.indices(1);
  const auto axis = [&](int64_t from_end) { return lengths.constant(Tensor::scalar(from_end)); };
  Expr spectrum = node.real(0).unsqueeze({-1}).apply(Dft{.onesided = true}, {lengths.at(0, 1), axis(-2)});
  // The converter writes a one-dimensional transform as this one on a single row.
  if (lengths.at(0, 0).known_scalar() != 1 || node.dim(0, -2) != 1) {
    spectrum = spectrum.apply(Dft{}, {lengths.at(0, 0), axis(-3)});
  }
  return Complex::of_pairs(spectrum).packed();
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
