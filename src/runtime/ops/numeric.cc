#include "runtime/ops/numeric.h"

#include <algorithm>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/fft.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

bool gives_real_signal(const Dft& op) { return op.inverse && op.onesided; }

/// The length of the transform, if the node gives none.
int64_t default_length(const Dft& op, int64_t extent) {
  return gives_real_signal(op) && extent > 0 ? checked_mul(2, extent - 1) : extent;
}

/// Reads `count` real or complex values into a signal of another length. For an inverse they are conjugated, which
/// lets the forward transform compute it.
void load_signal(const Dft& op, const double* values, int64_t count, int64_t parts, std::span<Fft::Complex> signal) {
  const int64_t length = std::ssize(signal);
  std::fill(signal.begin(), signal.end(), Fft::Complex());
  for (int64_t i = 0; i < std::min(count, length); ++i) {
    const double imaginary = parts == 2 ? values[2 * i + 1] : 0;
    signal[i] = {values[i * parts], op.inverse ? -imaginary : imaginary};
  }
  if (!gives_real_signal(op)) return;
  for (int64_t i = length / 2 + 1; i < length; ++i) signal[i] = std::conj(signal[length - i]);
}

/// By Gaussian elimination with partial pivoting, which destroys the matrix.
double eliminate(double* matrix, int64_t size) {
  double determinant = 1;
  for (int64_t column = 0; column < size; ++column) {
    double* top = matrix + column * size;
    double* pivot = top;
    for (double* row = top; row != matrix + size * size; row += size) {
      if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    determinant *= pivot != top ? -top[column] : top[column];
    if (top[column] == 0) continue;
    for (double* row = top + size; row != matrix + size * size; row += size) {
      const double factor = row[column] / top[column];
      for (int64_t i = column; i < size; ++i) row[i] -= factor * top[i];
    }
  }
  return determinant;
}

}  // namespace

void Dft::fields(FieldVisitor& visit) {
  visit("inverse", inverse);
  visit("onesided", onesided);
}

Types Dft::infer(const Operands& in) const {
  expect_inputs(in, 1, 3);
  expect_float(in, 0);
  expect_min_rank(in, 0, 2);
  const Type& x = in[0];
  require(extents_fit(x.dim(-1), 1) || x.dim(-1) == 2, "the last axis of {} must hold 1 real or 2 complex parts", x);
  const std::optional<int64_t> given_length = in.has(1) ? single_int(in, 1) : std::nullopt;
  if (given_length) require(*given_length > 0, "a transform cannot have a length of {}", *given_length);
  const std::optional<int64_t> axis = single_int(in, 2);
  if (!x.shape) return one_output(x.dtype, std::nullopt);

  Shape shape = axis ? *x.shape : Shape(x.rank(), unknown_dim);
  shape.back() = gives_real_signal(*this) ? 1 : 2;
  if (!axis) return one_output(x.dtype, std::move(shape));
  const int position = normalize_axis(*axis, x.rank());
  require(position < x.rank() - 1, "the last axis holds the parts of a number, and cannot be transformed");
  const int64_t length = in.has(1) ? given_length.value_or(unknown_dim) : default_length(*this, shape[position]);
  shape[position] = onesided && !inverse && length > 0 ? length / 2 + 1 : length;
  return one_output(x.dtype, std::move(shape));
}

void Dft::reference(const Inputs& in, Outputs out) const {
  const Tensor& input = in[0];
  const int64_t axis = to_ints(in[2]).front();
  const int64_t length = in.has(1) ? to_ints(in[1]).front() : default_length(*this, input.dim(axis));
  const int64_t kept = out[0].dim(axis);
  const bool is_complex = out[0].dim(-1) == 2;
  const AxisLines lines(input.shape(), {axis, -1});
  const ComputeValues<double> x(lines.gather(input));
  ComputeBuffer<double> y(Shape{out[0].size()});
  double* next = y.data();
  Fft fft(length);
  std::vector<Fft::Complex> signal(length);
  for (int64_t line = 0; line < lines.count(); ++line) {
    load_signal(*this, x.data() + line * lines.length(), input.dim(axis), input.dim(-1), signal);
    const bool is_real = std::all_of(signal.begin(), signal.end(), [](Fft::Complex x) { return x.imag() == 0; });
    fft.transform(signal);
    // These bins of a real signal are real. A rounding error or a -0 there would turn a phase of pi into -pi.
    if (is_real) signal[0].imag(0);
    if (is_real && length % 2 == 0) signal[length / 2].imag(0);
    for (int64_t i = 0; i < kept; ++i) {
      const Fft::Complex value = inverse ? std::conj(signal[i]) / static_cast<double>(length) : signal[i];
      *next++ = value.real() + 0.0;
      if (is_complex) *next++ = value.imag() + 0.0;
    }
  }
  lines.scatter(y.tensor(), out[0]);
}

Types Determinant::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  expect_float(in, 0);
  expect_min_rank(in, 0, 2);
  const Type& x = in[0];
  same_extent(x.dim(-2), x.dim(-1), "the numbers of rows and columns");
  return one_output(x.dtype, x.shape ? std::optional(Shape(x.shape->begin(), x.shape->end() - 2)) : std::nullopt);
}

void Determinant::reference(const Inputs& in, Outputs out) const {
  const int64_t size = in[0].dim(-1);
  ComputeBuffer<double> matrices(in[0]);
  ComputeBuffer<double> y(out[0].shape());
  for (int64_t i = 0; i < out[0].size(); ++i) y[i] = eliminate(matrices.data() + i * size * size, size);
  store_result(y.tensor(), out[0]);
}

}  // namespace plumb
