#include <algorithm>
#include <array>
#include <utility>

#include "runtime/backends/cpu/generic/blocks.h"
#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/steps/axes.h"
#include "runtime/backends/cpu/steps/walk.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/line_rules.h"

namespace plumb::cpu {
namespace {

/// Dense lines of the input, and of one or two results.
struct Lines {
  int64_t count;
  const void* in;
  std::array<void*, 2> results;
  void* work;

  template <class T>
  std::span<const T> line(int64_t i, int64_t length) const {
    return {static_cast<const T*>(in) + i * length, static_cast<size_t>(length)};
  }
  template <class T>
  T* result(size_t which = 0) const {
    return static_cast<T*>(results[which]);
  }
};
using LineKernel = std::function<void(const Lines&)>;

/// Runs a kernel on each line along the last axis. Neighbouring lines are loaded together, so that a strided axis
/// still uses whole cache lines.
struct LineJob {
  Walk walk;                      ///< Over the starts of the lines.
  std::vector<Operand> operands;  ///< The input first.
  LineKernel kernel;
  int64_t buffer_bytes = 0;
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(walk.blocks(), tasks, [&](Span blocks, float* scratch) {
      for (int64_t index = blocks.first; index < blocks.end; ++index) {
        Walk::Block at = walk.block(index);
        for (const int64_t end = at.row + at.extent.rows; at.row < end; ++at.row) {
          run_lines(context, at, reinterpret_cast<std::byte*>(scratch));
        }
      }
    });
  }

  void run_lines(const RunContext& context, const Walk::Block& at, std::byte* spare) const {
    const int64_t lines = at.extent.columns;
    const auto block = [&](size_t i) {
      const View& view = operands[i].view;
      return Block(context, operands[i], walk.offset(i, at), {lines, view.columns()}, walk.column_stride(i),
                   view.strides.back());
    };
    const auto buffer = [&](size_t i) { return spare + (i + 1) * buffer_bytes; };
    void* first = block(1).target(buffer(1));
    void* second = operands.size() > 2 ? block(2).target(buffer(2)) : nullptr;
    kernel({lines, block(0).load(buffer(0), spare), {first, second}, buffer(operands.size())});
    block(1).store(first, spare);
    if (operands.size() > 2) block(2).store(second, spare);
  }
};

void emit_lines(Lowering& plan, std::vector<Operand> operands, LineKernel kernel, int64_t work_bytes = 0) {
  constexpr int64_t block_elements = 1024;
  const int64_t length = std::max(operands.front().view.columns(), operands.back().view.columns());
  constexpr int64_t most_elements = 64 * block_elements;
  const int64_t least_lines =
      operands.front().view.fits(Fit::Inner) ? 1 : std::min<int64_t>(16, most_elements / length);
  const int64_t lines = std::max<int64_t>({block_elements / length, least_lines, 1});
  const int64_t buffer_bytes = lines * length * widest_element;
  std::vector<View> starts;
  for (const Operand& operand : operands) starts.push_back(operand.view.sliced(operand.view.rank() - 1, 0, 1));
  const auto work = static_cast<double>(starts[0].size() * length);
  plan.reserve_scratch(((std::ssize(operands) + 1) * buffer_bytes + work_bytes) / 4);
  constexpr double cycles_per_element = 4;
  plan.emit(LineJob{Walk(starts, lines), std::move(operands), std::move(kernel), buffer_bytes,
                    plan.threads_for(work * cycles_per_element)});
}

/// `view` with the chosen axes merged into a last one, and the others in their order.
View as_lines(Lowering& plan, const View& view, const Ints& axes) {
  const AxisGroups groups = group_axes(view, axes, false);
  Ints order = groups.order;
  const auto kept = std::count(groups.chosen.begin(), groups.chosen.end(), false);
  std::sort(order.begin(), order.begin() + kept);
  const View ordered = view.permuted(order);
  Shape shape(ordered.shape.begin(), ordered.shape.begin() + kept);
  shape.push_back(groups.extents[1]);
  const std::optional<View> same = ordered.reshaped(shape);
  return same ? *same : *plan.fitted(ordered, Fit::Dense).reshaped(shape);
}

/// A result with one element for each line of `lines`.
View one_per_line(Lowering& plan, ValueId result, const View& lines) {
  Shape shape = lines.shape;
  shape.back() = 1;
  return *plan.result(result, Fit::Any).reshaped(shape);
}

View result_lines(Lowering& plan, ValueId result, int64_t axis) {
  return as_lines(plan, plan.result(result, Fit::Any), {axis});
}

void emit_reduce(Lowering& plan, const Node& node, ReduceKind kind) {
  const View input = plan.view(node.inputs[0]);
  const Ints axes = constant_ints(plan.graph(), node.input(1)).value_or(identity_permutation(input.rank()));
  const View in = as_lines(plan, input, axes);
  const View out = one_per_line(plan, node.outputs[0], in);
  plan.describe("reduce");
  with_compute_type(reduction_type(kind, in.dtype), [&]<class T>(T) {
    emit_lines(plan, {{in, DTypeOf<T>::value}, {out, DTypeOf<T>::value}},
               [kind, dtype = in.dtype, length = in.columns()](const Lines& lines) {
                 for (int64_t i = 0; i < lines.count; ++i)
                   lines.result<T>()[i] = reduce_line(kind, dtype, lines.line<T>(i, length));
               });
  });
}

void emit_arg_reduce(Lowering& plan, const Node& node, const ArgReduce& op) {
  const View in = as_lines(plan, plan.view(node.inputs[0]), {op.axis});
  const View out = one_per_line(plan, node.outputs[0], in);
  plan.describe("arg_reduce");
  with_compute_type(in.dtype, [&]<class T>(T) {
    emit_lines(plan, {{in, DTypeOf<T>::value}, {out, DType::Int64}}, [op, length = in.columns()](const Lines& lines) {
      for (int64_t i = 0; i < lines.count; ++i)
        lines.result<int64_t>()[i] = position_of_extreme(op, lines.line<T>(i, length).data(), length);
    });
  });
}

void emit_cumulative(Lowering& plan, const Node& node, const Cumulative& op) {
  const int64_t axis = constant_ints(plan.graph(), node.inputs[1])->front();
  const View in = as_lines(plan, plan.view(node.inputs[0]), {axis});
  const View out = result_lines(plan, node.outputs[0], axis);
  plan.describe("cumulative");
  with_sum_type(in.dtype, [&]<class T>(T) {
    emit_lines(plan, {{in, DTypeOf<T>::value}, {out, DTypeOf<T>::value}},
               [op, length = in.columns()](const Lines& lines) {
                 for (int64_t i = 0; i < lines.count; ++i)
                   accumulate_line(op, lines.line<T>(i, length).data(), lines.result<T>() + i * length, length);
               });
  });
}

/// In a heap whose first element is the worst.
[[gnu::noinline]] void replace_worst(std::span<RankedElement> heap, RankedElement element) {
  if (element > heap[0]) return;
  size_t at = 0;
  for (size_t child = 1; child < heap.size(); child = 2 * at + 1) {
    if (child + 1 < heap.size() && heap[child] < heap[child + 1]) ++child;
    if (heap[child] < element) break;
    heap[std::exchange(at, child)] = heap[child];
  }
  heap[at] = element;
}

[[gnu::noinline]] void make_heap(std::span<RankedElement> elements) {
  std::make_heap(elements.begin(), elements.end());
}
[[gnu::noinline]] void sort(std::span<RankedElement> elements) { std::sort(elements.begin(), elements.end()); }

/// The first of the best, where NaN is larger than any number.
template <class T>
void find_single_best(bool largest, const Lines& lines, int64_t length) {
  T* values = lines.result<T>();
  auto* indices = lines.result<int64_t>(1);
  const T* line = static_cast<const T*>(lines.in);
  for (int64_t i = 0, count = lines.count; i < count; ++i, line += length) {
    T top = line[0];
    int64_t best = 0;
    for (int64_t j = 1; j < length; ++j) {
      const T larger = largest ? line[j] : top;
      const T smaller = largest ? top : line[j];
      if (larger <= smaller || is_nan(smaller)) continue;
      top = line[j];
      best = j;
    }
    values[i] = top;
    indices[i] = best;
  }
}

/// As `rank_line`, but most elements cost one comparison with the worst of the best so far.
template <class T>
void find_best(const TopK& op, std::span<const T> line, std::span<RankedElement> best) {
  const auto ranked = [&, flip = op.largest ? UINT64_MAX : 0](int64_t i) {
    return RankedElement(order_key(line[i]) ^ flip, i);
  };
  for (int64_t i = 0; i < std::ssize(best); ++i) best[i] = ranked(i);
  if (best.size() < line.size()) make_heap(best);
  T worst = line[best[0].second];
  for (int64_t i = std::ssize(best); i < std::ssize(line); ++i) {
    if (op.largest ? line[i] <= worst : line[i] >= worst) continue;
    replace_worst(best, ranked(i));
    worst = line[best[0].second];
  }
  sort(best);
}

void emit_top_k(Lowering& plan, const Node& node, const TopK& op) {
  const View in = as_lines(plan, plan.view(node.inputs[0]), {op.axis});
  const View values = result_lines(plan, node.outputs[0], op.axis);
  const View indices = result_lines(plan, node.outputs[1], op.axis);
  const int64_t k = values.columns();
  plan.describe("top_k");
  const auto emit_as = [&]<class T>(T) {
    const auto kernel = [op, k, length = in.columns()](const Lines& lines) {
      if (k == 1) return find_single_best<T>(op.largest, lines, length);
      const std::span best(static_cast<RankedElement*>(lines.work), k);
      for (int64_t line = 0; line < lines.count; ++line) {
        const std::span<const T> x = lines.line<T>(line, length);
        find_best(op, x, best);
        for (int64_t i = 0; i < k; ++i) {
          lines.result<T>()[line * k + i] = x[best[i].second];
          lines.result<int64_t>(1)[line * k + i] = best[i].second;
        }
      }
    };
    emit_lines(plan, {{in, DTypeOf<T>::value}, {values, DTypeOf<T>::value}, {indices, DType::Int64}}, kernel,
               k * static_cast<int64_t>(sizeof(RankedElement)));
  };
  in.dtype == DType::Float32 ? emit_as(float{}) : with_compute_type(in.dtype, emit_as);
}

}  // namespace

bool lower_along_axis(Lowering& plan, const Node& node) {
  if (const auto* reduce = node.op.as<Reduce>()) {
    emit_reduce(plan, node, reduce->kind);
  } else if (const auto* arg_reduce = node.op.as<ArgReduce>()) {
    emit_arg_reduce(plan, node, *arg_reduce);
  } else if (const auto* cumulative = node.op.as<Cumulative>()) {
    emit_cumulative(plan, node, *cumulative);
  } else if (const auto* top_k = node.op.as<TopK>()) {
    emit_top_k(plan, node, *top_k);
  } else {
    return false;
  }
  return true;
}

}  // namespace plumb::cpu
