#include "runtime/backends/gpu/submits.h"

#include <algorithm>

#include "runtime/core/shape.h"

namespace plumb::gpu {
namespace {

/// Along one axis of a dispatch, by Vulkan's minimum.
constexpr int64_t most_groups = 65535;
/// Starting a dispatch and draining it take about as long as this much work.
constexpr int64_t work_per_launch = 50'000;

}  // namespace

// Linux resets a job after 0.5 s on panfrost, and after 2 s on amdgpu. These take 0.1 s on a board's GPU that does
// 3 G multiply-adds a second, and 0.2 s on a discrete one that does 100 G.
int64_t work_per_submit(DeviceKind kind) { return int64_t{1} << (kind == DeviceKind::Integrated ? 28 : 34); }

std::vector<Submit> cut_into_submits(std::span<const Dispatch> dispatches, int64_t budget) {
  std::vector<Submit> submits(1);
  int64_t spent = 0;
  for (const Dispatch& dispatch : dispatches) {
    const int64_t affordable = std::max<int64_t>(1, budget / std::max<int64_t>(1, dispatch.work_per_group));
    const int64_t layers = std::min(most_groups, ceil_div(dispatch.groups, std::min(affordable, most_groups)));
    const int64_t width = ceil_div(dispatch.groups, layers);
    const int64_t layers_in_piece = std::max<int64_t>(1, affordable / width);
    for (int64_t first = 0; first < layers; first += layers_in_piece) {
      const int64_t count = std::min(layers_in_piece, layers - first);
      const int64_t work = work_per_launch + count * width * dispatch.work_per_group;
      if (spent > 0 && work > budget - spent) {
        submits.emplace_back();
        spent = 0;
      }
      spent += work;
      submits.back().push_back({&dispatch, static_cast<uint32_t>(width), static_cast<uint32_t>(first),
                                static_cast<uint32_t>(count), first + count == layers});
    }
  }
  return submits;
}

}  // namespace plumb::gpu
