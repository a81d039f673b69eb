#include "runtime/ops/suppression.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

/// In float32, so that an overlap right at the threshold falls as it does in ONNX Runtime.
struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  static Box read(const float* values, bool centered) {
    Box box{};
    for (int axis = 0; axis < 2; ++axis) {
      const float a = values[axis];
      const float b = values[2 + axis];
      box.low[axis] = centered ? a - b / 2 : std::min(a, b);
      box.high[axis] = centered ? a + b / 2 : std::max(a, b);
    }
    return box;
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  bool overlaps(const Box& other, float threshold) const {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis) {
      shared *= std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    }
    return shared > 0 && shared / (area() + other.area() - shared) > threshold;
  }
};

/// The boxes of one class that survive, best first.
Ints select(const SuppressionRule& rule, const float* boxes, const float* scores, int64_t count) {
  Ints candidates;
  for (int64_t i = 0; i < count; ++i) {
    if (rule.score_threshold ? scores[i] > *rule.score_threshold : !std::isnan(scores[i])) candidates.push_back(i);
  }
  // A heap, since most candidates are never reached.
  const auto worse = [&](int64_t a, int64_t b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
  std::make_heap(candidates.begin(), candidates.end(), worse);
  Ints chosen;
  std::vector<Box> kept;
  for (; !candidates.empty() && std::ssize(chosen) < rule.most; candidates.pop_back()) {
    std::pop_heap(candidates.begin(), candidates.end(), worse);
    const Box box = Box::read(boxes + 4 * candidates.back(), rule.centered);
    const auto hides_it = [&](const Box& better) { return box.overlaps(better, rule.overlap_threshold); };
    if (std::any_of(kept.begin(), kept.end(), hides_it)) continue;
    chosen.push_back(candidates.back());
    kept.push_back(box);
  }
  return chosen;
}

/// Calls `take(line, boxes)` for each image and class.
template <class Take>
void select_all(const SuppressionRule& rule, const Inputs& in, const Take& take) {
  const ComputeValues<float> boxes(in[0]);
  const ComputeValues<float> scores(in[1]);
  const int64_t count = in[1].dim(2);
  for (int64_t line = 0; line * count < in[1].size(); ++line)
    take(line, select(rule, boxes.data() + line / in[1].dim(1) * count * 4, scores.data() + line * count, count));
}

Tensor as_triples(const Ints& numbers) { return Tensor::from<int64_t>({std::ssize(numbers) / 3, 3}, numbers); }

/// An empty input counts as left out.
template <class T>
std::optional<T> optional_scalar(const Inputs& in, size_t i) {
  return in.has(i) && in[i].size() > 0 ? std::optional(ComputeValues<T>(in[i])[0]) : std::nullopt;
}

}  // namespace

void NonMaxSuppression::fields(FieldVisitor& visit) { visit("centered", centered); }

Types NonMaxSuppression::infer(const Operands& in) const {
  expect_inputs(in, 2, 5);
  for (const size_t i : {0, 1, 3, 4}) expect_float(in, i);
  expect_indices(in, 2);
  const Shape scores = shape_of_rank(in, 1, 3);
  expect_type(in, 0, in[0].dtype, {scores[0], scores[2], 4});
  for (size_t i = 2; i < 5; ++i) {
    if (in.has(i) && in[i].shape && element_count(*in[i].shape) > 0) expect_single(in, i);
  }
  return one_output(DType::Int64, Shape{unknown_dim, 3});
}

SuppressionRule NonMaxSuppression::rule(const Inputs& in) const {
  return {centered, std::clamp<int64_t>(optional_scalar<int64_t>(in, 2).value_or(0), 0, INT32_MAX),
          optional_scalar<float>(in, 3).value_or(0), optional_scalar<float>(in, 4)};
}

void NonMaxSuppression::reference(const Inputs& in, Outputs out) const {
  const int64_t classes = in[1].dim(1);
  Ints selected;
  select_all(rule(in), in, [&](int64_t line, const Ints& boxes) {
    for (const int64_t box : boxes) selected.insert(selected.end(), {line / classes, line % classes, box});
  });
  out[0] = as_triples(selected);
}

Types BestBoxes::infer(const Operands& in) const {
  return one_output(DType::Int32, Shape{in[1].dim(0), in[1].dim(1), std::min(rule.most, in[1].dim(2))});
}

void BestBoxes::reference(const Inputs& in, Outputs out) const {
  const std::span<int32_t> lines = out[0].values<int32_t>();
  std::ranges::fill(lines, -1);
  select_all(rule, in,
             [&](int64_t line, const Ints& boxes) { std::ranges::copy(boxes, &lines[line * out[0].dim(2)]); });
}

Types ListBoxes::infer(const Operands& /*in*/) const { return one_output(DType::Int64, Shape{unknown_dim, 3}); }

void ListBoxes::reference(const Inputs& in, Outputs out) const {
  const std::span<const int32_t> boxes = in[0].values<int32_t>();
  Ints selected;
  for (int64_t i = 0; i < in[0].size(); ++i) {
    const int64_t line = i / in[0].dim(2);
    if (boxes[i] >= 0) selected.insert(selected.end(), {line / in[0].dim(1), line % in[0].dim(1), boxes[i]});
  }
  out[0] = as_triples(selected);
}

}  // namespace plumb
