#include <algorithm>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/steps/product.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/window_rules.h"

// One product gives what each input pixel adds through each tap, so the taps fill the vectors that the outputs cannot.
// Each line of the result then collects its terms.
namespace plumb::cpu {
namespace {

struct CollectJob {
  Ref terms;  ///< [images, y, x, channels, taps along y, taps along x]
  Ref bias;
  Ref out;
  WindowAxis y;
  WindowAxis x;
  int64_t images = 1;
  int64_t channels = 1;
  int tasks = 1;

  void operator()(const RunContext& context) const {
    const int64_t pixel_size = y.kernel * x.kernel * channels;
    context.parallel_spans(images * y.output, tasks, [&](Span lines, float*) {
      for (int64_t line = lines.first; line < lines.end; ++line) {
        float* to = context.at(out, line * x.output * channels);
        for (int64_t c = 0; c < channels; ++c) {
          const float start = bias ? *context.at(bias, c) : 0;
          for (int64_t i = 0; i < x.output; ++i) to[i * channels + c] = start;
        }
        for (int64_t tap = 0; tap < y.kernel; ++tap) {
          const int64_t distance = line % y.output + y.pad_begin - tap * y.dilation;
          if (distance < 0 || distance % y.stride != 0 || distance / y.stride >= y.input) continue;
          const int64_t row = line / y.output * y.input + distance / y.stride;
          add_line(context.at(terms, row * x.input * pixel_size + tap * x.kernel), pixel_size, to);
        }
      }
    });
  }

  void add_line(const float* from, int64_t pixel_size, float* to) const {
    const int64_t step = x.stride * channels;
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      const int64_t origin = tap * x.dilation - x.pad_begin;
      const auto inputs_before = [&](int64_t output) {
        return std::min(x.input, ceil_div(std::max<int64_t>(output - origin, 0), x.stride));
      };
      const Span inputs{inputs_before(0), inputs_before(x.output)};
      for (int64_t c = 0; c < channels; ++c) {
        const float* term = from + c * y.kernel * x.kernel + tap;
#pragma GCC unroll 4
        for (int64_t i = inputs.first; i < inputs.end; ++i)
          to[origin * channels + c + i * step] += term[i * pixel_size];
      }
    }
  }
};

}  // namespace

bool lower_narrow_transposed(Lowering& plan, const Node& node) {
  const ConvTranspose& op = *node.op.as<ConvTranspose>();
  const Shape& shape = plan.shape(node.inputs[0]);
  const Shape& filter = plan.shape(node.inputs[1]);
  const int rank = static_cast<int>(shape.size());
  if (op.groups != 1 || rank > 4 || element_count(shape) == 0 || !plan.computes_in_float32(node)) return false;
  const int64_t inputs = filter[0];
  const int64_t outputs = filter[1];
  // Collecting a term costs about as much as the vectors that this saves on four input channels.
  if (outputs * 4 > plan.lanes() || inputs < 4 * outputs || plan.graph().constant(node.inputs[1]) == nullptr)
    return false;

  const std::vector<WindowAxis> axes =
      op.resolve(spatial_extents(shape, op.layout), spatial_extents(filter, Layout::ChannelsFirst));
  const Ints order = layout_permutation(rank, op.layout, Layout::ChannelsLast);
  const View in = plan.fitted(plan.view(node.inputs[0]).permuted(order), Fit::Rows);
  const View terms = plan.temporary(DType::Float32, {in.rows(), element_count(filter) / inputs});
  Product product = float_product(plan);
  product.in = in.start;
  product.rows.stride = in.row_stride();
  product.rows.depth = inputs;
  product.panels = arranged_panels(plan, node.inputs[1], "taps as columns", 0, [&](const View& plain) {
    return *plain.reshaped({inputs, terms.columns()});
  });
  product.out = RowsRef(terms);
  product.extent = {terms.shape[0], terms.shape[1]};
  plan.describe("conv_transpose");
  emit_product(plan, std::move(product));
  plan.emit(CollectJob{.terms = terms.start,
                       .bias = plan.dense(node.input(2)),
                       .out = plan.result(node.outputs[0], Fit::Dense, order).start,
                       .y = rank == 4 ? axes[0] : WindowAxis(),
                       .x = axes.back(),
                       .images = shape[0],
                       .channels = outputs,
                       .tasks = plan.threads_for(terms.size(), 1)});
  return true;
}

}  // namespace plumb::cpu
