#include "runtime/ops/matmul.h"

#include <algorithm>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

/// The axes before the last two.
Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - std::min<int64_t>(std::ssize(shape), 2)}; }

/// For each matrix of `batch` in turn, which matrix of `operand` is broadcast to it.
Ints matrix_numbers(const Tensor& operand, const Shape& batch) {
  const Shape own = batch_of(operand.shape());
  Ints numbers(element_count(batch));
  for_each_run(batch, {broadcast_view(own, static_cast<int>(batch.size()))}, [&](const StridedRun& run) {
    for (int64_t i = 0; i < run.count; ++i) numbers[run.position + i] = run.offset[0] + i * run.step[0];
  });
  return numbers;
}

/// The last two extents of an operand that may have fewer.
std::pair<int64_t, int64_t> matrix_extents(const Tensor& tensor) {
  return {tensor.rank() >= 2 ? tensor.dim(-2) : 1, tensor.rank() >= 1 ? tensor.dim(-1) : 1};
}

/// The mask of an attention node, matrix by matrix.
class AttentionMask {
 public:
  AttentionMask(const Tensor& mask, const Shape& batch)
      : values_(mask),
        numbers_(matrix_numbers(mask, batch)),
        extents_(matrix_extents(mask)),
        sum_type_(mask.dtype() == DType::Float64 ? DType::Float64 : DType::Float32) {}

  void add_to(double* scores, int64_t keys, int64_t matrix, int64_t query) const {
    const auto [rows, columns] = extents_;
    const double* row = values_.data() + (numbers_[matrix] * rows + (rows == 1 ? 0 : query)) * columns;
    // Rounded, because models rely on a very low mask swallowing the score.
    for (int64_t i = 0; i < keys; ++i) scores[i] = round_to(sum_type_, scores[i] + row[columns == 1 ? 0 : i]);
  }

 private:
  ComputeValues<double> values_;
  Ints numbers_;
  std::pair<int64_t, int64_t> extents_;
  DType sum_type_;
};

}  // namespace

Types MatMul::infer(const Operands& in) const {
  expect_inputs(in, 2, 3);
  const Type& a = in[0];
  const Type& b = in[1];
  expect_number(in, 0);
  expect_dtype(in, 1, a.dtype);
  expect_min_rank(in, 0, 1);
  expect_min_rank(in, 1, in.has(2) ? 2 : 1);
  if (in.has(2)) expect_type(in, 2, a.dtype, {b.dim(-1)});
  if (!a.shape || !b.shape) return one_output(a.dtype, std::nullopt);

  require(extents_fit(a.dim(-1), b.dim(b.rank() == 1 ? 0 : -2)), "cannot multiply the matrices {} and {}", a, b);
  Shape shape = broadcast_shapes(batch_of(*a.shape), batch_of(*b.shape));
  shape.reserve(shape.size() + 2);
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  return one_output(a.dtype, std::move(shape));
}

void MatMul::reference(const Inputs& in, Outputs out) const {
  const Shape batch = broadcast_shapes(batch_of(in[0].shape()), batch_of(in[1].shape()));
  const Ints a_numbers = matrix_numbers(in[0], batch);
  const Ints b_numbers = matrix_numbers(in[1], batch);
  const int64_t rows = matrix_extents(in[0]).first;
  const int64_t depth = in[0].dim(-1);
  const int64_t columns = in[1].rank() > 1 ? in[1].dim(-1) : 1;
  with_sum_type(in[0].dtype(), [&]<class T>(T) {
    const ComputeValues<T> a(in[0]);
    const ComputeValues<T> b(in[1]);
    ComputeBuffer<T> y =
        in.has(2) ? ComputeBuffer<T>(broadcast_to(in[2], out[0].shape())) : ComputeBuffer<T>(out[0].shape());
    for (int64_t i = 0; i < std::ssize(a_numbers); ++i) {
      add_matrix_product<T>(rows, depth, columns, {a.data() + a_numbers[i] * rows * depth, depth},
                            {b.data() + b_numbers[i] * depth * columns, columns}, {&y[i * rows * columns], columns});
    }
    store_result(y.tensor(), out[0]);
  });
}

void Attention::fields(FieldVisitor& visit) { visit("scale", scale); }

Types Attention::infer(const Operands& in) const {
  expect_inputs(in, 3, 4);
  const Type& q = in[0];
  const Type& k = in[1];
  const Type& v = in[2];
  expect_float(in, 0);
  for (size_t i = 1; i < 4; ++i) expect_dtype(in, i, q.dtype);
  for (size_t i = 0; i < 3; ++i) expect_min_rank(in, i, 2);
  same_extent(q.dim(-1), k.dim(-1), "the widths of the queries and the keys");
  const int64_t keys = same_extent(k.dim(-2), v.dim(-2), "the numbers of keys and values");
  if (!q.shape || !k.shape || !v.shape) return one_output(q.dtype, std::nullopt);

  Shape shape = broadcast_shapes(broadcast_shapes(batch_of(*q.shape), batch_of(*k.shape)), batch_of(*v.shape));
  shape.insert(shape.end(), {q.dim(-2), keys});
  expect_broadcasts_to(in, 3, shape);
  shape.back() = v.dim(-1);
  return one_output(q.dtype, std::move(shape));
}

void Attention::reference(const Inputs& in, Outputs out) const {
  const Shape batch = batch_of(out[0].shape());
  const auto [queries, depth] = matrix_extents(in[0]);
  const auto [keys, width] = matrix_extents(in[2]);
  const ComputeValues<double> q(in[0]);
  const ComputeValues<double> k(in[1]);
  const ComputeValues<double> v(in[2]);
  const std::array numbers = {matrix_numbers(in[0], batch), matrix_numbers(in[1], batch), matrix_numbers(in[2], batch)};
  const auto mask = in.has(3) ? std::optional(AttentionMask(in[3], batch)) : std::nullopt;

  ComputeBuffer<double> y(out[0].shape());
  ComputeBuffer<double> scores(Shape{queries, keys});
  for (int64_t i = 0; i < std::ssize(numbers[0]); ++i) {
    std::fill_n(scores.data(), queries * keys, 0.0);
    add_matrix_product<double>(queries, depth, keys, {q.data() + numbers[0][i] * queries * depth, depth},
                               {k.data() + numbers[1][i] * keys * depth, 1, depth}, {scores.data(), keys});
    for (int64_t query = 0; query < queries; ++query) {
      double* row = scores.data() + query * keys;
      for (int64_t key = 0; key < keys; ++key) row[key] *= scale;
      if (mask) mask->add_to(row, keys, i, query);
      softmax_in_place(row, keys);
    }
    add_matrix_product<double>(queries, keys, width, {scores.data(), keys},
                               {v.data() + numbers[2][i] * keys * width, width}, {&y[i * queries * width], width});
  }
  store_result(y.tensor(), out[0]);
}

}  // namespace plumb
