#include "runtime/backends/cpu/generic/map.h"

#include <array>
#include <utility>

#include "runtime/backends/cpu/steps/copy.h"
#include "runtime/backends/cpu/steps/walk.h"

namespace plumb::cpu {
namespace {

constexpr size_t most_inputs = 3;
/// All the buffers together fit the L1 cache.
constexpr int64_t buffer_bytes = 8192;

/// The inputs of the last block. One that is broadcast often serves the next block too.
struct Loaded {
  std::array<const void*, most_inputs> elements{};
  std::array<int64_t, most_inputs> offsets{};
  Extent extent;
};

struct MapJob {
  Walk walk;
  std::vector<Operand> operands;  ///< The result first.
  MapKernel kernel;               ///< None for the identity.
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(walk.blocks(), tasks, [&](Span blocks, float* scratch) {
      Loaded loaded;
      for (int64_t index = blocks.first; index < blocks.end; ++index) {
        run_block(context, walk.block(index), loaded, reinterpret_cast<std::byte*>(scratch));
      }
    });
  }

  void run_block(const RunContext& context, const Walk::Block& at, Loaded& loaded, std::byte* spare) const {
    const auto block = [&](size_t i, int64_t offset) {
      return Block(context, operands[i], offset, at.extent, walk.row_stride(i), walk.column_stride(i));
    };
    const auto buffer = [&](size_t i) { return spare + (i + 1) * buffer_bytes; };
    const bool is_alike = at.extent.rows == loaded.extent.rows && at.extent.columns == loaded.extent.columns;
    loaded.extent = at.extent;
    for (size_t i = 1; i < operands.size(); ++i) {
      const int64_t offset = walk.offset(i, at);
      if (std::exchange(loaded.offsets[i - 1], offset) != offset || !is_alike)
        loaded.elements[i - 1] = block(i, offset).load(buffer(i), spare);
    }
    const Block out = block(0, walk.offset(0, at));
    if (!kernel) return out.store(loaded.elements[0], spare);
    void* results = out.target(buffer(0));
    kernel(loaded.elements.data(), results, at.extent.rows * at.extent.columns);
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
