#include "runtime/backends/cpu/generic/map.h"

#include <array>

#include "runtime/backends/cpu/steps/copy.h"
#include "runtime/backends/cpu/steps/walk.h"

namespace plumb::cpu {
namespace {

constexpr size_t most_inputs = 3;
/// All the buffers together fit the L1 cache.
constexpr int64_t buffer_bytes = 8192;

struct MapJob {
  Walk walk;
  std::vector<Operand> operands;  ///< The result first.
  MapKernel kernel;               ///< None for the identity.
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(walk.blocks(), tasks, [&](Span blocks, float* scratch) {
      for (int64_t index = blocks.first; index < blocks.end; ++index) {
        run_block(context, walk.block(index), reinterpret_cast<std::byte*>(scratch));
      }
    });
  }

  void run_block(const RunContext& context, const Walk::Block& at, std::byte* spare) const {
    const auto block = [&](size_t i) {
      return Block(context, operands[i], walk.offset(i, at), at.extent, walk.row_stride(i), walk.column_stride(i));
    };
    const auto buffer = [&](size_t i) { return spare + (i + 1) * buffer_bytes; };
    std::array<const void*, most_inputs> in{};
    for (size_t i = 1; i < operands.size(); ++i) in[i - 1] = block(i).load(buffer(i), spare);
    const Block out = block(0);
    if (!kernel) return out.store(in[0], spare);
    void* results = out.target(buffer(0));
    kernel(in.data(), results, at.extent.rows * at.extent.columns);
    out.store(results, spare);
  }
};

}  // namespace

void emit_map(Lowering& plan, const Operand& out, const std::vector<Operand>& inputs, MapKernel kernel,
              double cycles_per_element) {
  if (out.view.size() == 0) return;
  std::vector<Operand> operands = {out};
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  std::vector<View> views;
  size_t widest = 1;
  for (const Operand& operand : operands) {
    views.push_back(operand.view);
    widest = std::max({widest, size_of(operand.view.dtype), size_of(operand.as)});
  }
  plan.reserve_scratch((std::ssize(operands) + 1) * buffer_bytes / 4);
  plan.emit(MapJob{Walk(views, buffer_bytes / static_cast<int64_t>(widest)), std::move(operands), std::move(kernel),
                   plan.threads_for(out.view.size(), cycles_per_element)});
}

void emit_convert(Lowering& plan, const View& from, const View& to) {
  if (from.dtype == to.dtype) return emit_copy(plan, from, to);
  emit_map(plan, {to, from.dtype}, {{from, from.dtype}}, {}, 0.5);
}

View dense_as(Lowering& plan, const View& source, DType dtype) {
  if (source.dtype == dtype) return plan.fitted(source, Fit::Dense);
  View copy = plan.temporary(dtype, source.shape);
  emit_convert(plan, source, copy);
  return copy;
}

}  // namespace plumb::cpu
