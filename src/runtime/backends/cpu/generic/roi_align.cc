#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/ops/roi_axis.h"

namespace plumb::cpu {
namespace {

/// Up to this many channels are read one by one, wherever they lie.
constexpr int64_t few_channels = 4;

/// The two pixels that a sample blends along one axis.
struct Neighbours {
  int64_t bin;
  std::array<int64_t, 2> offsets;
  std::array<float, 2> weights;
};

std::optional<Neighbours> neighbours_of(const RoiAxis& axis, int64_t bin, int64_t index, int64_t stride) {
  const std::optional<RoiAxis::Sample> sample = axis.sample(bin, index);
  if (!sample) return std::nullopt;
  const auto& [low, high] = *sample;
  const auto share = [&](double weight) {
    return static_cast<float>(weight / static_cast<double>(axis.samples_per_bin()));
  };
  return Neighbours{bin, {low.pixel * stride, high.pixel * stride}, {share(low.weight), share(high.weight)}};
}

/// Each sample adds a blend of four pixels to its bin. The result has its channels last.
struct RoiAlignJob {
  const RoiAlign* op;
  View image;
  Ref boxes;
  Ref batch_indices;
  View out;
  int tasks;

  std::pair<RoiAxis, RoiAxis> axes_of(const RunContext& context, int64_t box) const {
    const float* corners = context.at(boxes) + 4 * box;
    return {RoiAxis(*op, corners[1], corners[3], op->height, image.shape[1]),
            RoiAxis(*op, corners[0], corners[2], op->width, image.shape[2])};
  }

  void operator()(const RunContext& context) const {
    // Bad boxes throw here, where no worker runs yet.
    for (int64_t box = 0; box < out.shape[0]; ++box) {
      expect_batch_index(context.at<int64_t>(batch_indices)[box], image.shape[0]);
      axes_of(context, box);
    }
    const int64_t bins = op->height * op->width;
    context.parallel_spans(out.shape[0], tasks, [&](Span part, float*) {
      for (int64_t box = part.first; box < part.end; ++box) {
        const auto [down, across] = axes_of(context, box);
        const float* x = context.at(image.start) + context.at<int64_t>(batch_indices)[box] * image.strides[0];
        average(context.kernels, x, down, across, context.at(out.start) + box * bins * image.columns());
      }
    });
  }

  /// The samples across a box are placed once for all its rows, a bounded number at a time.
  void average(const Kernels& kernels, const float* x, const RoiAxis& down, const RoiAxis& across, float* y) const {
    const int64_t row_size = op->width * image.columns();
    std::fill_n(y, op->height * row_size, 0.0F);
    const int64_t per_bin = across.samples_per_bin();
    std::array<Neighbours, 64> columns;
    for (int64_t next = 0; next < op->width * per_bin;) {
      size_t count = 0;
      for (; count < columns.size() && next < op->width * per_bin; ++next) {
        if (const auto column = neighbours_of(across, next / per_bin, next % per_bin, image.strides[2]))
          columns[count++] = *column;
      }
      for (int64_t bin = 0; bin < op->height && count > 0; ++bin) {
        for (int64_t i = 0; i < down.samples_per_bin(); ++i) {
          if (const auto row = neighbours_of(down, bin, i, image.strides[1]))
            add_row(kernels, x, *row, {columns.data(), count}, y + bin * row_size);
        }
      }
    }
  }

  void add_row(const Kernels& kernels, const float* x, const Neighbours& row, std::span<const Neighbours> columns,
               float* y) const {
    const int64_t channels = image.columns();
    const int64_t step = image.strides[3];
    const float* upper = x + row.offsets[0];
    const float* lower = x + row.offsets[1];
    const auto [above, below] = row.weights;
    for (const Neighbours& column : columns) {
      float* to = y + column.bin * channels;
      const auto [left, right] = column.offsets;
      const auto [before, after] = column.weights;
      if (channels > few_channels) {
        const float* pixels[] = {to, upper + left, upper + right, lower + left, lower + right};
        const float weights[] = {1, above * before, above * after, below * before, below * after};
        kernels.blend(pixels, weights, 5, to, channels);
        continue;
      }
      const auto along = [&](const float* line) {
        return line[column.offsets[0]] * column.weights[0] + line[column.offsets[1]] * column.weights[1];
      };
      for (int64_t c = 0; c < channels; ++c) to[c] += along(upper + c * step) * above + along(lower + c * step) * below;
    }
  }
};

}  // namespace

bool lower_roi_align(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<RoiAlign>();
  if (op->maximum || !plan.is_float32(node.inputs[0])) return false;
  const Ints order = {0, 2, 3, 1};
  View image = plan.view(node.inputs[0]).permuted(order);
  if (image.columns() > few_channels) image = plan.fitted(image, Fit::Inner);
  const View batch_indices = dense_as(plan, plan.view(node.inputs[2]), DType::Int64);
  const View out = plan.result(node.outputs[0], Fit::Dense, order);
  plan.describe("roi_align");
  plan.emit(RoiAlignJob{op, image, plan.dense(node.inputs[1]), batch_indices.start, out,
                        plan.threads_for(out.size(), 16 * plan.costs().window_tap)});
  return true;
}

}  // namespace plumb::cpu
