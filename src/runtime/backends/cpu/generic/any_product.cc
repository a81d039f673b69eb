#include <algorithm>
#include <cstring>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/backends/cpu/generic/wide_loops.h"

namespace plumb::cpu {
namespace {

constexpr int64_t tile_rows = 4;
/// Two of the widest vectors.
constexpr int64_t panel_floats = 32;

/// Dense matrices: out = left @ right + bias.
struct Matrices {
  const void* left;
  const void* right;
  const void* bias;
  void* out;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// `scratch` has room for two vectors of each row of the right matrix.
template <class T, size_t vector_bytes>
[[gnu::always_inline]] inline void multiply(const Matrices m, void* scratch) {
  typedef T Vec __attribute__((vector_size(vector_bytes)));
  constexpr int64_t lanes = vector_bytes / sizeof(T);
  const auto* left = static_cast<const T*>(m.left);
  const auto* right = static_cast<const T*>(m.right);
  auto* panel = static_cast<T*>(scratch);
  for (int64_t first = 0; first < m.columns; first += 2 * lanes) {
    const int64_t width = std::min(2 * lanes, m.columns - first);
    if (width < 2 * lanes) std::fill_n(panel, m.depth * 2 * lanes, 0);
    for (int64_t k = 0; k < m.depth; ++k) std::copy_n(right + k * m.columns + first, width, panel + k * 2 * lanes);
    Vec bias[2] = {};
    if (m.bias != nullptr) std::memcpy(bias, static_cast<const T*>(m.bias) + first, width * sizeof(T));
    for (int64_t row = 0; row < m.rows; row += tile_rows) {
      // Rows past the end repeat the last.
      const auto row_of = [&](int64_t i) { return std::min(row + i, m.rows - 1); };
      Vec sums[tile_rows][2] = {{bias[0], bias[1]}, {bias[0], bias[1]}, {bias[0], bias[1]}, {bias[0], bias[1]}};
      for (int64_t k = 0; k < m.depth; ++k) {
        const Vec* weights = reinterpret_cast<const Vec*>(panel) + 2 * k;
#pragma GCC unroll 4
        for (int64_t i = 0; i < tile_rows; ++i) {
          const T x = left[row_of(i) * m.depth + k];
          sums[i][0] += x * weights[0];
          sums[i][1] += x * weights[1];
        }
      }
#pragma GCC unroll 4
      for (int64_t i = 0; i < tile_rows; ++i) {
        const Vec results[2] = {sums[i][0], sums[i][1]};
        T* to = static_cast<T*>(m.out) + row_of(i) * m.columns + first;
        width == 2 * lanes ? std::memcpy(to, results, sizeof results) : std::memcpy(to, results, width * sizeof(T));
      }
    }
  }
}

using Multiply = void (*)(const Matrices& matrices, void* scratch);

template <class T>
void multiply_anywhere(const Matrices& m, void* scratch) {
  multiply<T, 16>(m, scratch);
}

#ifdef __x86_64__
template <class T>
[[gnu::target("avx2,fma")]] void multiply_in_avx2(const Matrices& m, void* scratch) {
  multiply<T, 32>(m, scratch);
}
[[gnu::target("avx512f")]] void multiply_in_avx512(const Matrices& m, void* scratch) {
  multiply<double, 64>(m, scratch);
}
#endif

/// Integers wrap, so their signs do not matter.
Multiply multiply_for([[maybe_unused]] const Kernels& kernels, DType dtype) {
  if (dtype != DType::Float64 && size_of(dtype) == 8) return multiply_anywhere<uint64_t>;
  const bool is_double = dtype == DType::Float64;
#ifdef __x86_64__
  if (is_double && kernels.lanes >= 16 && cpu_features().avx512) return multiply_in_avx512;
  if (allows_avx2(kernels)) return is_double ? multiply_in_avx2<double> : multiply_in_avx2<uint32_t>;
#endif
  return is_double ? multiply_anywhere<double> : multiply_anywhere<uint32_t>;
}

}  // namespace

bool lower_any_product(Lowering& plan, const Node& node) {
  const Shape& left = plan.shape(node.inputs[0]);
  const Shape& right = plan.shape(node.inputs[1]);
  const Shape& result = plan.shape(node.outputs[0]);
  const DType dtype = plan.graph().type(node.inputs[0]).dtype;
  if ((is_float(dtype) && dtype != DType::Float64) || left.size() < 2 || right.size() < 2) return false;
  const DType as = size_of(dtype) < 4 ? DType::Int32 : dtype;
  const auto operand = [&](size_t i) {
    return node.input(i) == no_value ? Ref{} : dense_as(plan, plan.view(node.inputs[i]), as).start;
  };
  const View out = plan.result(node.outputs[0], Fit::Dense);
  const View sums = as == dtype ? out : plan.temporary(as, result);
  const Matrices extents{.rows = left[left.size() - 2], .depth = left.back(), .columns = right.back()};
  const auto numbers = [&](const Shape& of) {
    const View batch = View::dense({}, dtype, {of.begin(), of.end() - 2});
    return batch.broadcast({result.begin(), result.end() - 2}).leading_offsets(static_cast<int>(result.size()) - 2);
  };
  const int tasks =
      plan.threads_for(element_count(result), static_cast<double>(extents.depth) * 2 * multiply_add_cycles(plan));
  plan.reserve_scratch(panel_floats * extents.depth);
  plan.describe("matmul");
  plan.emit([=, multiply = multiply_for(plan.kernels(), as), lefts = numbers(left), rights = numbers(right),
             a = operand(0), b = operand(1), bias = operand(2), y = sums.start,
             size = static_cast<int64_t>(size_of(as))](const RunContext& context) {
    context.parallel_spans(std::ssize(lefts) * extents.rows, tasks, [&](Span part, float* scratch) {
      Matrices m = extents;
      m.bias = context.at<std::byte>(bias);
      for (int64_t row = part.first; row < part.end; row += m.rows) {
        const int64_t matrix = row / extents.rows;
        m.rows = std::min(part.end, (matrix + 1) * extents.rows) - row;
        m.left = context.at<std::byte>(a, (lefts[matrix] * extents.rows + row % extents.rows) * m.depth * size);
        m.right = context.at<std::byte>(b, rights[matrix] * m.depth * m.columns * size);
        m.out = context.at<std::byte>(y, row * m.columns * size);
        multiply(m, scratch);
      }
    });
  });
  emit_convert(plan, sums, out);
  return true;
}

}  // namespace plumb::cpu
