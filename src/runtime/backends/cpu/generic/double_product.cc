#include <algorithm>
#include <cstring>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/platform/cpu_features.h"

namespace plumb::cpu {
namespace {

constexpr int64_t tile_rows = 4;
constexpr int64_t widest_panel = 16;

/// Dense matrices: out = left @ right + bias.
struct Matrices {
  const double* left;
  const double* right;
  const double* bias;
  double* out;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// `panel` has room for `widest_panel` columns of the right matrix.
template <class Vec>
[[gnu::always_inline]] inline void multiply(const Matrices m, double* panel) {
  constexpr int64_t lanes = sizeof(Vec) / sizeof(double);
  for (int64_t first = 0; first < m.columns; first += 2 * lanes) {
    const int64_t width = std::min(2 * lanes, m.columns - first);
    if (width < 2 * lanes) std::fill_n(panel, m.depth * 2 * lanes, 0);
    for (int64_t k = 0; k < m.depth; ++k) std::copy_n(m.right + k * m.columns + first, width, panel + k * 2 * lanes);
    Vec bias[2] = {};
    if (m.bias != nullptr) std::memcpy(bias, m.bias + first, width * sizeof(double));
    for (int64_t row = 0; row < m.rows; row += tile_rows) {
      // Rows past the end repeat the last.
      const auto row_of = [&](int64_t i) { return std::min(row + i, m.rows - 1); };
      Vec sums[tile_rows][2] = {{bias[0], bias[1]}, {bias[0], bias[1]}, {bias[0], bias[1]}, {bias[0], bias[1]}};
      for (int64_t k = 0; k < m.depth; ++k) {
        const Vec* weights = reinterpret_cast<const Vec*>(panel) + 2 * k;
#pragma GCC unroll 4
        for (int64_t i = 0; i < tile_rows; ++i) {
          const double x = m.left[row_of(i) * m.depth + k];
          sums[i][0] += x * weights[0];
          sums[i][1] += x * weights[1];
        }
      }
#pragma GCC unroll 4
      for (int64_t i = 0; i < tile_rows; ++i) {
        const Vec results[2] = {sums[i][0], sums[i][1]};
        double* to = m.out + row_of(i) * m.columns + first;
        width == 2 * lanes ? std::memcpy(to, results, sizeof results)
                           : std::memcpy(to, results, width * sizeof(double));
      }
    }
  }
}

using Multiply = void (*)(const Matrices& matrices, double* panel);

void multiply_by_2(const Matrices& m, double* panel) { multiply<double __attribute__((vector_size(16)))>(m, panel); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void multiply_by_4(const Matrices& m, double* panel) {
  multiply<double __attribute__((vector_size(32)))>(m, panel);
}
[[gnu::target("avx512f")]] void multiply_by_8(const Matrices& m, double* panel) {
  multiply<double __attribute__((vector_size(64)))>(m, panel);
}
#endif

Multiply multiply_for([[maybe_unused]] const Kernels& kernels) {
#ifdef __x86_64__
  if (kernels.lanes >= 16 && cpu_features().avx512) return multiply_by_8;
  if (kernels.lanes >= 8 && cpu_features().avx2) return multiply_by_4;
#endif
  return multiply_by_2;
}

}  // namespace

bool lower_double_product(Lowering& plan, const Node& node) {
  const Shape& left = plan.shape(node.inputs[0]);
  const Shape& right = plan.shape(node.inputs[1]);
  const Shape& result = plan.shape(node.outputs[0]);
  if (plan.graph().type(node.inputs[0]).dtype != DType::Float64 || left.size() < 2 || right.size() < 2) return false;
  const Matrices extents{.rows = left[left.size() - 2], .depth = left.back(), .columns = right.back()};
  const auto numbers = [&](const Shape& operand) {
    const View batch = View::dense({}, DType::Float64, {operand.begin(), operand.end() - 2});
    return batch.broadcast({result.begin(), result.end() - 2}).leading_offsets(static_cast<int>(result.size()) - 2);
  };
  const int tasks =
      plan.threads_for(element_count(result), static_cast<double>(extents.depth) * 2 * multiply_add_cycles(plan));
  plan.reserve_scratch(2 * widest_panel * extents.depth);
  plan.describe("matmul");
  plan.emit([=, multiply = multiply_for(plan.kernels()), lefts = numbers(left), rights = numbers(right),
             a = plan.dense(node.inputs[0]), b = plan.dense(node.inputs[1]), bias = plan.dense(node.input(2)),
             y = plan.result(node.outputs[0], Fit::Dense).start](const RunContext& context) {
    context.parallel_spans(std::ssize(lefts) * extents.rows, tasks, [&](Span part, float* scratch) {
      Matrices m = extents;
      m.bias = context.at<double>(bias);
      for (int64_t row = part.first; row < part.end; row += m.rows) {
        const int64_t matrix = row / extents.rows;
        m.rows = std::min(part.end, (matrix + 1) * extents.rows) - row;
        m.left = context.at<double>(a, (lefts[matrix] * extents.rows + row % extents.rows) * m.depth);
        m.right = context.at<double>(b, rights[matrix] * m.depth * m.columns);
        m.out = context.at<double>(y, row * m.columns);
        multiply(m, reinterpret_cast<double*>(scratch));
      }
    });
  });
  return true;
}

}  // namespace plumb::cpu
