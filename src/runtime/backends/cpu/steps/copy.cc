#include "runtime/backends/cpu/steps/copy.h"

#include "runtime/backends/cpu/steps/matrix_copy.h"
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
      const auto bytes_to = [&](size_t view) {
        return walk_.offset(view, block) * static_cast<int64_t>(element_size_);
      };
      copy_matrix(kernels, element_size_, from + bytes_to(from_view), steps(from_view), to + bytes_to(to_view),
                  steps(to_view), block.extent);
    }
  }

 private:
  Steps steps(size_t view) const { return {walk_.row_stride(view), walk_.column_stride(view)}; }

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
