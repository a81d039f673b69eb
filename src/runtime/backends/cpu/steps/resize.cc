#include "runtime/ops/resize.h"

#include <algorithm>

#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/plan/resize_axes.h"

namespace plumb::cpu {
namespace {

/// Resamples the middle axis of a dense [outer, extent, inner].
struct ResizePass {
  Ref in;
  Ref out;
  int64_t outer = 1;
  int64_t inner = 1;
  ResizeAxis axis;
  std::vector<float> weights;
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(outer * axis.output, tasks, [&](Span lines, float* scratch) {
      for (int64_t plane = lines.first / axis.output; plane * axis.output < lines.end; ++plane) {
        const int64_t base = plane * axis.output;
        const Span outputs{std::max<int64_t>(0, lines.first - base), std::min(axis.output, lines.end - base)};
        const float* from = context.at(in) + plane * axis.input * inner;
        float* to = context.at(out) + base * inner;
        inner < 4 ? run_narrow(from, to, outputs) : run_wide(context.kernels, from, to, outputs, scratch);
      }
    });
  }

  void run_narrow(const float* from, float* to, Span outputs) const {
    const int64_t* indices = axis.indices.data();
    if (inner == 1 && axis.taps == 1) {
      for (int64_t o = outputs.first; o < outputs.end; ++o) to[o] = from[indices[o]];
      return;
    }
    if (inner == 1 && axis.taps == 2) {
      for (int64_t o = outputs.first; o < outputs.end; ++o) {
        to[o] = weights[2 * o] * from[indices[2 * o]] + weights[2 * o + 1] * from[indices[2 * o + 1]];
      }
      return;
    }
    for (int64_t o = outputs.first; o < outputs.end; ++o) {
      for (int64_t i = 0; i < inner; ++i) {
        float sum = 0;
        for (int64_t tap = o * axis.taps; tap < (o + 1) * axis.taps; ++tap)
          sum += weights[tap] * from[indices[tap] * inner + i];
        to[o * inner + i] = sum;
      }
    }
  }

  void run_wide(const Kernels& kernels, const float* from, float* to, Span outputs, void* scratch) const {
    auto* rows = static_cast<const float**>(scratch);
    for (int64_t o = outputs.first; o < outputs.end; ++o) {
      for (int64_t tap = 0; tap < axis.taps; ++tap) rows[tap] = from + axis.indices[o * axis.taps + tap] * inner;
      kernels.blend(rows, &weights[o * axis.taps], static_cast<int>(axis.taps), to + o * inner, inner);
    }
  }
};

}  // namespace

bool lower_resize(Lowering& plan, const Node& node) {
  if (!plan.computes_in_float32(node)) return false;
  const View input = plan.view(node.inputs[0]);
  // `lower_nearest` drops elements more quickly.
  if (node.op.as<Resize>()->mode == ResizeMode::Nearest && element_count(plan.shape(node.outputs[0])) < input.size())
    return false;
  std::vector<ResizeAxis> axes = resize_axes(plan.graph(), node);
  if (std::any_of(axes.begin(), axes.end(), [](const ResizeAxis& axis) { return !axis.outside.empty(); })) return false;

  // If the result is wanted in another order, it is cheaper to transpose the smaller of the two.
  const ValueId result = node.outputs[0];
  const std::optional<View> home = plan.home(result);
  const Ints order = home && home->size() > input.size() ? home->memory_order() : input.memory_order();

  // Axes that shrink go first, outermost first; those that grow go innermost first. The most work then has long rows.
  std::vector<int> passes;
  for (int place = input.rank() - 1; place >= 0; --place) {
    const ResizeAxis& axis = axes[order[place]];
    if (!axis.is_identity()) passes.insert(axis.output < axis.input ? passes.begin() : passes.end(), place);
  }
  if (passes.empty()) {
    plan.define(result, input);
    return true;
  }
  View current = plan.fitted(input.permuted(order), Fit::Dense);
  plan.describe("resize");
  for (const int place : passes) {
    ResizeAxis& axis = axes[order[place]];
    Shape shape = current.shape;
    shape[place] = axis.output;
    const View next =
        place == passes.back() ? plan.result(result, Fit::Dense, order) : plan.temporary(DType::Float32, shape);
    const auto work = static_cast<double>(next.size() * axis.taps);
    plan.reserve_scratch(axis.taps * 2);
    std::vector<float> weights(axis.weights.begin(), axis.weights.end());
    plan.emit(ResizePass{current.start, next.start, element_count({shape.begin(), shape.begin() + place}),
                         element_count({shape.begin() + place + 1, shape.end()}), std::move(axis), std::move(weights),
                         plan.threads_for(work * plan.costs().copy)});
    current = next;
  }
  return true;
}

}  // namespace plumb::cpu
