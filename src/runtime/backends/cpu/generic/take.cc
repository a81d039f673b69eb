#include "runtime/backends/cpu/generic/take.h"

#include <algorithm>
#include <cstring>

namespace plumb::cpu {
namespace {

/// Single elements have a constant size, which turns `memcpy` into one move.
template <int64_t fixed_bytes>
void copy_slices(const RunContext& context, const Take take, Span slices) {
  const int64_t bytes = fixed_bytes != 0 ? fixed_bytes : take.slice_bytes;
  const auto* picks = context.at<int64_t>(take.picks);
  const std::byte* from = context.at<std::byte>(take.data) + slices.first / take.count * take.stretch_bytes;
  std::byte* to = context.at<std::byte>(take.out) + slices.first * bytes;
  int64_t pick = slices.first % take.count;
  // Only a long list of picks pays for a loop of its own.
  if (take.count >= 16) {
    for (int64_t left = slices.size(); left > 0; pick = 0, from += take.stretch_bytes) {
      const int64_t end = std::min(take.count, pick + left);
      left -= end - pick;
      for (; pick < end; ++pick, to += bytes) std::memcpy(to, from + picks[pick] * take.pick_bytes, bytes);
    }
    return;
  }
  for (int64_t i = 0; i < slices.size(); ++i, to += bytes) {
    std::memcpy(to, from + picks[pick] * take.pick_bytes, bytes);
    if (++pick < take.count) continue;
    pick = 0;
    from += take.stretch_bytes;
  }
}

}  // namespace

void emit_take(Lowering& plan, const Take& take) {
  const int64_t slices = take.outer * take.count;
  const int64_t cycles = slices * (2 + take.slice_bytes / 12);
  plan.emit([take, slices, tasks = plan.threads_for(static_cast<double>(cycles))](const RunContext& context) {
    context.parallel_spans(slices, tasks, [&](Span part, float*) {
      switch (take.slice_bytes) {
        case 1: return copy_slices<1>(context, take, part);
        case 2: return copy_slices<2>(context, take, part);
        case 4: return copy_slices<4>(context, take, part);
        case 8: return copy_slices<8>(context, take, part);
        default: return copy_slices<0>(context, take, part);
      }
    });
  });
}

}  // namespace plumb::cpu
