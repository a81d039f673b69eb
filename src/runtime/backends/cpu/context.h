#pragma once

#include <cstddef>
#include <functional>

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/backends/cpu/thread_pool.h"
#include "runtime/plan/view.h"

namespace plumb::cpu {

/// The indices [first, end).
struct Span {
  int64_t first = 0;
  int64_t end = 0;

  int64_t size() const { return end - first; }
};

/// Part `index` of `count` nearly equal parts of [0, total), cut at multiples of `unit`. It may be empty.
inline Span part_of(int64_t total, int64_t index, int64_t count, int64_t unit = 1) {
  if (count == 1) return {0, total};
  const int64_t units = ceil_div(total, unit);
  return {std::min(total, units * index / count * unit), std::min(total, units * (index + 1) / count * unit)};
}

/// Rows of any type. The stride counts elements.
struct AnyRows : RowsOf<std::byte> {
  template <class T>
  RowsOf<T> as() const {
    return {reinterpret_cast<T*>(data), stride};
  }
};

/// A view that fits `Fit::Rows`, reduced to what an action needs. The default stands for none.
struct RowsRef {
  Ref start;
  int64_t stride = 0;
  int64_t element_size = sizeof(float);

  RowsRef() = default;
  explicit RowsRef(const View& view)
      : start(view.start), stride(view.row_stride()), element_size(static_cast<int64_t>(size_of(view.dtype))) {}
  RowsRef(Ref first, int64_t row_stride) : start(first), stride(row_stride) {}
};

/// What an action has while it runs.
struct RunContext {
  const Kernels& kernels;
  ThreadPool& pool;
  std::byte* const* buffers;
  std::byte* scratch;
  size_t scratch_per_thread;

  template <class T = float>
  T* at(Ref ref) const {
    return reinterpret_cast<T*>(buffers[ref.buffer] + ref.offset);
  }

  /// Of one element. The null pointer stays null.
  template <class T = float>
  T* at(Ref ref, int64_t index) const {
    return ref ? at<T>(ref) + index : nullptr;
  }

  AnyRows any_rows(const RowsRef& rows, int64_t row, int64_t column) const {
    return {{at<std::byte>(rows.start) + (row * rows.stride + column) * rows.element_size, rows.stride}};
  }
  template <class T = float>
  RowsOf<T> write(const RowsRef& rows, int64_t row = 0, int64_t column = 0) const {
    return {at<T>(rows.start, row * rows.stride + column), rows.stride};
  }
  template <class T = float>
  RowsOf<const T> read(const RowsRef& rows, int64_t row = 0, int64_t column = 0) const {
    return {write<T>(rows, row, column).data, rows.stride};
  }

  /// Calls `body(task, scratch)` for each task, on any thread, with the scratch memory that the step reserved.
  template <class Body>
  void parallel(int64_t tasks, const Body& body) const {
    pool.run(tasks, [&](int64_t task, int thread) {
      body(task, reinterpret_cast<float*>(scratch + thread * scratch_per_thread));
    });
  }

  /// Cuts [0, total) into `tasks` spans and calls `body(span, scratch)` for each that is not empty.
  template <class Body>
  void parallel_spans(int64_t total, int64_t tasks, const Body& body) const {
    parallel(tasks, [&](int64_t task, float* memory) {
      if (const Span span = part_of(total, task, tasks); span.size() > 0) body(span, memory);
    });
  }
};

/// One call of a plan. It may throw only outside `parallel`.
using Action = std::function<void(const RunContext&)>;

}  // namespace plumb::cpu
