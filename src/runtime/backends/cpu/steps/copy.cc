#include "runtime/backends/cpu/steps/copy.h"

#include <algorithm>
#include <cstring>

#include "runtime/backends/cpu/steps/walk.h"

namespace plumb::cpu {
namespace {

constexpr int64_t block_size = 8192;
constexpr size_t to_view = 0;
constexpr size_t from_view = 1;

class Copy {
 public:
  Copy(const View& from, const View& to) : walk_({to, from}, block_size), element_size_(size_of(from.dtype)) {
    const int64_t step = walk_.column_stride(from_view);
    if (step != 0 && step != 1) walk_.take_rows_from(from_view, block_size);
    walk_.avoid_tiny_blocks(block_size);
  }

  int64_t blocks() const { return walk_.blocks(); }

  void run(const Kernels& kernels, const std::byte* from, std::byte* to, Span blocks) const {
    for (int64_t index = blocks.first; index < blocks.end; ++index) {
      const Walk::Block block = walk_.block(index);
      switch (element_size_) {
        case 1: copy_block<uint8_t>(kernels, from, to, block); break;
        case 2: copy_block<uint16_t>(kernels, from, to, block); break;
        case 4: copy_block<uint32_t>(kernels, from, to, block); break;
        default: copy_block<uint64_t>(kernels, from, to, block); break;
      }
    }
  }

 private:
  template <class Bits>
  void copy_block(const Kernels& kernels, const std::byte* source, std::byte* destination,
                  const Walk::Block& block) const {
    constexpr auto size = static_cast<int64_t>(sizeof(Bits));
    const std::byte* from = source + walk_.offset(from_view, block) * size;
    std::byte* to = destination + walk_.offset(to_view, block) * size;
    const int64_t from_row = walk_.row_stride(from_view);
    const int64_t to_row = walk_.row_stride(to_view);
    const int64_t from_step = walk_.column_stride(from_view);
    const int64_t to_step = walk_.column_stride(to_view);
    const Extent extent = block.extent;
    const bool rows_are_contiguous = to_step == 1 && from_step == 1;
    if constexpr (size == 2 || size == 4) {
      using Real = std::conditional_t<size == 2, HalfBits, float>;
      const bool has_kernels = size == 4 || kernels.half != nullptr;
      const auto* in = reinterpret_cast<const Real*>(from);
      const RowsOf<Real> out{reinterpret_cast<Real*>(to), to_row};
      if (has_kernels && rows_are_contiguous && extent.columns < 256)
        return kernels.of<Real>().activate({}, {in, from_row}, out, extent);
      if (has_kernels && to_step == 1 && from_step != 1 && from_row == 1)
        return kernels.of<Real>().transpose({in, from_step}, out, {extent.columns, extent.rows});
    }
    for (int64_t row = 0; row < extent.rows; ++row) {
      const std::byte* in = from + row * from_row * size;
      std::byte* out = to + row * to_row * size;
      if (rows_are_contiguous) {
        std::memcpy(out, in, extent.columns * size);
        continue;
      }
      if (to_step == 1 && from_step == 0 && extent.columns >= 16 && std::count(in, in + size, *in) == size) {
        std::memset(out, static_cast<int>(*in), extent.columns * size);
        continue;
      }
      for (int64_t i = 0; i < extent.columns; ++i)
        std::memcpy(out + i * to_step * size, in + i * from_step * size, size);
    }
  }

  Walk walk_;
  size_t element_size_;
};

}  // namespace

void emit_copy(Lowering& plan, const View& from, const View& to) {
  if (from.size() == 0 || from.same_elements(to)) return;
  const int tasks = plan.threads_for(from.size(), plan.costs().copy);
  plan.emit([copy = Copy(from, to), from = from.start, to = to.start, tasks](const RunContext& context) {
    context.parallel_spans(copy.blocks(), tasks, [&](Span blocks, float*) {
      copy.run(context.kernels, context.at<std::byte>(from), context.at<std::byte>(to), blocks);
    });
  });
}

void copy_now(const Kernels& kernels, const View& from, const std::byte* from_base, const View& to,
              std::byte* to_base) {
  if (from.size() == 0) return;
  const Copy copy(from, to);
  copy.run(kernels, from_base + from.start.offset, to_base + to.start.offset, {0, copy.blocks()});
}

Tensor read_view(const RunContext& context, const View& view) {
  Tensor tensor = Tensor::uninitialized(view.dtype, view.shape);
  copy_now(context.kernels, view, context.buffers[view.start.buffer], View::dense({}, view.dtype, view.shape),
           tensor.bytes());
  return tensor;
}

}  // namespace plumb::cpu
