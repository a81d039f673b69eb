#include <algorithm>
#include <cmath>

#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/shape_rules.h"

// Instance and group norms reduce over pixels, which lie apart when channels are last. The moments are taken down the
// columns as they lie, and all that follows becomes one center, scale and shift per channel.
namespace plumb::cpu {
namespace {

constexpr int64_t fewest_channels = 8;
constexpr int64_t block_pixels = 256;

/// A factor or a summand that is the same for all pixels.
struct Term {
  bool multiplies = true;
  View values;  ///< [image, group, channel in the group, pixel]
};

struct ImageNorm {
  Shape shape;  ///< As that of a term.
  double epsilon = 0;
  std::vector<Term> terms;
  Activation activation;
  RowsRef in;
  RowsRef out;
  Ref moments;  ///< [image][block][mean, squares][channel]
  Ref affines;  ///< [image][center, scale, shift][channel]
  int tasks = 1;

  int64_t channels() const { return shape[1] * shape[2]; }
  int64_t blocks() const { return ceil_div(shape[3], block_pixels); }
  /// Of all the images' pixels.
  Span pixels_of(int64_t block) const {
    const int64_t start = block / blocks() * shape[3];
    const int64_t first = block % blocks() * block_pixels;
    return {start + first, start + std::min(shape[3], first + block_pixels)};
  }

  void operator()(const RunContext& context) const {
    context.parallel_spans(shape[0] * blocks(), tasks, [&](Span span, float*) {
      for (int64_t block = span.first; block < span.end; ++block) {
        const Span pixels = pixels_of(block);
        float* means = context.at(moments) + 2 * block * channels();
        context.kernels.column_moments(context.read(in, pixels.first), {pixels.size(), channels()}, means,
                                       means + channels());
      }
    });
    for (int64_t image = 0; image < shape[0]; ++image) {
      for (int64_t group = 0; group < shape[1]; ++group) find_affine(context, image, group);
    }
    context.parallel_spans(shape[0] * shape[3], tasks, [&](Span pixels, float*) {
      for (int64_t pixel = pixels.first; pixel < pixels.end;) {
        const int64_t image = pixel / shape[3];
        const int64_t end = std::min({pixels.end, (image + 1) * shape[3], pixel + ceil_div(l1_floats, channels())});
        const float* center = context.at(affines) + 3 * image * channels();
        context.kernels.affine(context.read(in, pixel), center, center + channels(), center + 2 * channels(),
                               activation, context.write(out, pixel), {end - pixel, channels()});
        pixel = end;
      }
    });
  }

  /// Merges the blocks' moments around the first of their means, so that a large mean does not cancel the variance.
  void find_affine(const RunContext& context, int64_t image, int64_t group) const {
    const float* means = context.at(moments) + 2 * image * blocks() * channels() + group * shape[2];
    const double origin = *means;
    double sum = 0;
    double squares = 0;
    for (int64_t first = 0; first < shape[3]; first += block_pixels, means += 2 * channels()) {
      const auto pixels = static_cast<double>(std::min(block_pixels, shape[3] - first));
      for (int64_t i = 0; i < shape[2]; ++i) {
        const double distance = means[i] - origin;
        sum += pixels * distance;
        squares += means[channels() + i] + pixels * distance * distance;
      }
    }
    const auto count = static_cast<double>(shape[2] * shape[3]);
    const double offset = sum / count;
    const double factor = 1 / std::sqrt(std::max(squares / count - offset * offset, 0.0) + epsilon);
    // The mean is subtracted first: as a part of the shift, a large one would cancel the digits of the pixels.
    const auto center = static_cast<float>(origin + offset);
    float* affine = context.at(affines) + 3 * image * channels() + group * shape[2];
    for (int64_t i = 0; i < shape[2]; ++i) {
      double scale = factor;
      double shift = (center - origin - offset) * factor;
      for (const Term& term : terms) {
        const Ints& strides = term.values.strides;
        const double value = context.at(term.values.start)[image * strides[0] + group * strides[1] + i * strides[2]];
        scale = term.multiplies ? scale * value : scale;
        shift = term.multiplies ? shift * value : shift + value;
      }
      affine[i] = center;
      affine[channels() + i] = static_cast<float>(scale);
      affine[2 * channels() + i] = static_cast<float>(shift);
    }
  }

  /// Adds an operand that broadcasts to `extents`, whose axes `order` makes channels-first, if it suits.
  bool add_term(Lowering& plan, bool multiplies, ValueId operand, const Shape& extents, const Ints& order) {
    if (operand == no_value) return true;
    if (!plan.is_ready(operand)) return false;
    const std::optional<View> values = plan.view(operand).broadcast(extents).permuted(order).reshaped(shape);
    if (!values || values->strides[3] != 0) return false;
    terms.push_back({multiplies, *values});
    return true;
  }
};

/// The axis besides the first that a norm leaves alone, if there is just one.
std::optional<int> kept_axis(const Norm& norm, int rank) {
  const AxisSet normalized = axis_set(norm.axes, rank);
  if (rank < 3 || normalized[0] || static_cast<int>(normalized.count()) != rank - 2) return std::nullopt;
  int axis = 1;
  while (normalized[axis]) ++axis;
  return axis;
}

Ints with_axis_at(int rank, int axis, int place) {
  Ints order = identity_permutation(rank);
  order.erase(order.begin() + axis);
  order.insert(order.begin() + place, axis);
  return order;
}

/// The reshape that turns the groups back into channels.
const Node* find_ungrouping(const Lowering& plan, const Node& norm, const Shape& image) {
  const Node* node = plan.sole_consumer(norm.outputs[0]);
  const bool suits = node != nullptr && only_reshapes(node->op) && plan.is_ready(node->input(1)) &&
                     plan.shape(node->outputs[0]) == image;
  return suits ? node : nullptr;
}

/// Absorbs the scales, the shifts and the activation after `value`, and returns their result.
ValueId absorb_terms(Lowering& plan, ImageNorm& job, ValueId value, const Ints& channels_first) {
  while (const Node* next = plan.sole_consumer(value)) {
    const bool multiplies = is_binary(next, BinaryKind::Mul);
    if ((!multiplies && !is_binary(next, BinaryKind::Add)) || plan.shape(next->outputs[0]) != plan.shape(value) ||
        !job.add_term(plan, multiplies, other_operand(*next, value), plan.shape(value), channels_first)) {
      break;
    }
    plan.absorb(*next);
    value = next->outputs[0];
  }
  const Epilogue epilogue = absorb_epilogue(plan, value, false);
  job.activation = epilogue.activation;
  return epilogue.result;
}

}  // namespace

bool lower_image_norm(Lowering& plan, const Node& node) {
  const bool in_groups = only_reshapes(node.op);
  const Node* center = in_groups ? plan.sole_consumer(node.outputs[0]) : &node;
  const Norm* norm = center != nullptr ? center->op.as<Norm>() : nullptr;
  if (norm == nullptr || !norm->center || !plan.computes_in_float32(node)) return false;
  const Shape& normalized = plan.shape(center->inputs[0]);
  const View image = plan.view(node.inputs[0]);
  const std::optional<int> axis = kept_axis(*norm, static_cast<int>(normalized.size()));
  if (!axis || image.rank() < 3) return false;
  const Node* last = in_groups ? find_ungrouping(plan, *center, image.shape) : center;
  if (last == nullptr || (in_groups && (center->inputs[0] != node.outputs[0] || *axis != 1))) return false;
  const int64_t channels = image.shape[*axis];
  const int64_t groups = normalized[*axis];
  const Ints channels_last = with_axis_at(image.rank(), *axis, image.rank() - 1);
  const View in = image.permuted(channels_last);
  if (channels < fewest_channels || channels % groups != 0 || normalized[0] != image.shape[0] ||
      in.rows() == in.shape[0] || !in.fits(Fit::Rows)) {
    return false;
  }

  ImageNorm job{{in.shape[0], groups, channels / groups, in.rows() / in.shape[0]}, norm->epsilon};
  const Ints groups_first = with_axis_at(static_cast<int>(normalized.size()), *axis, 1);
  if (!job.add_term(plan, true, center->input(1), normalized, groups_first) ||
      !job.add_term(plan, false, center->input(2), normalized, groups_first)) {
    return false;
  }
  if (in_groups) {
    plan.absorb(*center);
    plan.absorb(*last);
  }
  const ValueId result = absorb_terms(plan, job, last->outputs[0], with_axis_at(image.rank(), *axis, 1));
  job.in = RowsRef(in);
  job.out = RowsRef(plan.result(result, Fit::Rows, channels_last));
  job.moments = plan.temporary(DType::Float32, {in.shape[0], job.blocks(), 2, channels}).start;
  job.affines = plan.temporary(DType::Float32, {in.shape[0], 3, channels}).start;
  job.tasks = plan.threads_for(in.size(), plan.costs().reduction + plan.costs().arithmetic);
  plan.describe("image_norm");
  plan.emit(std::move(job));
  return true;
}

}  // namespace plumb::cpu
