#include "compiler/compress/feedback.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/compress/rounding.h"
#include "runtime/core/check.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/session/model_access.h"

namespace plumb::compress {
namespace {

constexpr int64_t longest_part = 2048;
/// Of the mean of the diagonal, and of each entry on it: a short sample shows relations that are not there.
constexpr float shared_damping = 0.01F;
constexpr float own_damping = 0.04F;

Model transposed_product() {
  Graph graph;
  Builder builder(graph);
  const ValueId a = graph.add_input(Type::of_rank(DType::Float32, 2));
  const ValueId b = graph.add_input(Type::of_rank(DType::Float32, 2));
  graph.add_output(builder.add(MatMul{}, {builder.transpose(a, {1, 0}), b}));
  return make_model({.signature = {{{"a"}, {"b"}}, {{"product"}}}, .graph = std::make_shared<Graph>(std::move(graph))});
}

void add_scaled(float* to, const float* from, float factor, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

/// moments = L^T diag(variances) L, with L lower triangular and ones on its diagonal. Line k of L is then what line k
/// of the weights should take of each earlier line's error.
struct Factors {
  int64_t size;
  std::vector<float> lines;
  std::vector<float> variances;

  explicit Factors(const Tensor& moments)
      : size(moments.dim(0)), lines(moments.values<float>().begin(), moments.values<float>().end()), variances(size) {
    float mean = 0;
    for (int64_t k = 0; k < size; ++k) mean += at(k, k) / static_cast<float>(size);
    require(std::isfinite(mean), "the model gives values that are not finite for the sample text");
    for (float& entry : lines) entry = mean > 0 ? entry / mean : 0;
    for (int64_t k = size - 1; k >= 0; --k) {
      float* line = &at(k, 0);
      line[k] += shared_damping + own_damping * line[k];
      for (int64_t j = k + 1; j < size; ++j) add_scaled(line, &at(j, 0), -at(j, k) * variances[j], k + 1);
      variances[k] = std::max(line[k], shared_damping);
      for (int64_t j = 0; j < k; ++j) line[j] /= variances[k];
    }
  }

  float& at(int64_t row, int64_t column) { return lines[row * size + column]; }
};

/// The sum of x^T moments x over the columns x.
double power_of(const Tensor& columns, const Tensor& moments, Multiplier& multiply) {
  const Tensor product = multiply(moments, columns);
  const float* weighted = product.values<float>().data();
  double sum = 0;
  for (const float x : columns.values<float>()) sum += static_cast<double>(x) * *weighted++;
  return sum;
}

Tensor reordered(const Tensor& matrix, const Ints& order, int axis) {
  return Op(Gather{axis}).evaluate(std::array{matrix, Tensor::from({std::ssize(order)}, order)}).front();
}

/// Returns the power of the error in `given`, which starts at line `offset` of the rounder's. The lines with the
/// largest inputs go first, while there are most others to make up for them.
double round_part(const Tensor& given, const Tensor& given_moments, int64_t offset, BlockRounder& rounder,
                  Multiplier& multiply) {
  const int64_t depth = given.dim(0);
  const int64_t outputs = given.dim(1);
  Ints order(depth);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t k) { return given_moments.values<float>()[k * (depth + 1)]; });
  const Tensor weights = reordered(given, order, 0);
  const Tensor moments = reordered(reordered(given_moments, order, 0), order, 1);
  Factors factors(moments);
  std::vector<float> importance(depth);
  for (int64_t k = 0; k < depth; ++k) importance[order[k]] = factors.variances[k];
  for (int64_t k = 0; k < depth; k += block_size)
    rounder.choose_scales(offset + k, &given.values<float>()[k * outputs], &importance[k]);

  Tensor errors = Tensor::zeros(DType::Float32, weights.shape());
  const auto weight = [&](int64_t k) { return &weights.values<float>()[k * outputs]; };
  const auto error = [&](int64_t k) { return &errors.values<float>()[k * outputs]; };
  for (int64_t first = 0; first < depth; first += block_size) {
    const int64_t count = std::min(block_size, depth - first);
    Tensor shares = Tensor::uninitialized(DType::Float32, {first, count});
    for (int64_t i = 0; i < first * count; ++i) shares.values<float>()[i] = factors.at(first + i % count, i / count);
    Tensor inherited = multiply(shares, Tensor::borrow(DType::Float32, {first, outputs}, errors.bytes()));
    for (int64_t k = first; k < first + count; ++k) {
      float* line = &inherited.values<float>()[(k - first) * outputs];
      add_scaled(line, weight(k), 1, outputs);
      for (int64_t j = first; j < k; ++j) add_scaled(line, error(j), factors.at(k, j), outputs);
      rounder.round_line(offset + order[k], line);
      std::transform(weight(k), weight(k) + outputs, line, error(k), std::minus<>());
    }
  }
  return power_of(errors, moments, multiply);
}

}  // namespace

Multiplier::Multiplier() : session_(transposed_product()) {}

void InputMoments::add(const Tensor& rows, Multiplier& multiply) {
  const int64_t depth = rows.dim(-1);
  const int64_t count = rows.size() / depth;
  for (int64_t first = 0; first < depth; first += longest_part) {
    const int64_t width = std::min(longest_part, depth - first);
    Tensor part = Tensor::uninitialized(DType::Float32, {count, width});
    for (int64_t row = 0; row < count; ++row)
      std::copy_n(&rows.values<float>()[row * depth + first], width, &part.values<float>()[row * width]);
    const Tensor products = multiply(part, part);
    if (std::ssize(parts_) == first / longest_part) parts_.push_back(Tensor::zeros(DType::Float32, products.shape()));
    add_scaled(parts_[first / longest_part].values<float>().data(), products.values<float>().data(), 1,
               products.size());
  }
}

Rounded rounded_with_feedback(const Tensor& weights, const InputMoments& moments, Multiplier& multiply) {
  const int64_t outputs = weights.dim(1);
  BlockRounder rounder(WeightElement::Int4, weights.dim(0), outputs);
  double noise = 0;
  double signal = 0;
  int64_t offset = 0;
  for (const Tensor& part : moments.parts()) {
    const Tensor lines =
        Tensor::borrow_read_only(DType::Float32, {part.dim(0), outputs}, &weights.values<float>()[offset * outputs]);
    noise += round_part(lines, part, offset, rounder, multiply);
    signal += power_of(lines, part, multiply);
    offset += part.dim(0);
  }
  return {rounder.finish(), signal > 0 ? noise / signal : 0};
}

}  // namespace plumb::compress
