#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/ops/roi_axis.h"

namespace plumb::cpu {
namespace {

/// With channels last, each sample adds a blend of four whole pixels to its bin.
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
        float* y = context.at(out.start) + box * bins * image.columns();
        for (int64_t bin = 0; bin < bins; ++bin) average(context, x, down, across, bin, y + bin * image.columns());
      }
    });
  }

  void average(const RunContext& context, const float* x, const RoiAxis& down, const RoiAxis& across, int64_t bin,
               float* y) const {
    std::fill_n(y, image.columns(), 0.0F);
    const auto samples = static_cast<double>(down.samples_per_bin() * across.samples_per_bin());
    for (int64_t i = 0; i < down.samples_per_bin(); ++i) {
      const std::optional<RoiAxis::Sample> row = down.sample(bin / op->width, i);
      for (int64_t j = 0; row && j < across.samples_per_bin(); ++j) {
        const std::optional<RoiAxis::Sample> column = across.sample(bin % op->width, j);
        if (!column) continue;
        const float* pixels[5] = {y};
        float weights[5] = {1};
        for (size_t corner = 0; corner < 4; ++corner) {
          const WeightedPixel& top = (*row)[corner / 2];
          const WeightedPixel& left = (*column)[corner % 2];
          pixels[corner + 1] = x + (top.pixel * image.shape[2] + left.pixel) * image.columns();
          weights[corner + 1] = static_cast<float>(top.weight * left.weight / samples);
        }
        context.kernels.blend(pixels, weights, 5, y, image.columns());
      }
    }
  }
};

}  // namespace

bool lower_roi_align(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<RoiAlign>();
  if (op->maximum || !plan.is_float32(node.inputs[0])) return false;
  const Ints order = {0, 2, 3, 1};
  const View image = plan.fitted(plan.view(node.inputs[0]).permuted(order), Fit::Dense);
  const View batch_indices = dense_as(plan, plan.view(node.inputs[2]), DType::Int64);
  const View out = plan.result(node.outputs[0], Fit::Dense, order);
  plan.describe("roi_align");
  plan.emit(RoiAlignJob{op, image, plan.dense(node.inputs[1]), batch_indices.start, out,
                        plan.threads_for(out.size(), 16 * plan.costs().window_tap)});
  return true;
}

}  // namespace plumb::cpu
