#include "runtime/backends/gpu/caches.h"

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/cache.h"

namespace plumb::gpu {
namespace {

constexpr int panel = panel_width;

void write_steps(const Tensor& steps, int64_t start, const CacheLayout& layout, DType dtype, std::byte* cache) {
  const float* next = steps.values<float>().data();
  const auto size = static_cast<int64_t>(size_of(dtype));
  for (int64_t head = 0; head < steps.dim(1); ++head) {
    for (int64_t position = start; position < start + steps.dim(2); ++position) {
      for (int64_t column = 0; column < steps.dim(3); ++column)
        convert_elements(DType::Float32, next++, dtype, cache + size * CACHE_OFFSET(layout, head, position, column), 1);
    }
  }
}

}  // namespace

CacheLayout layout_of_keys(const Shape& cache) {
  const int depth = static_cast<int>(cache[2]);
  return {0, static_cast<int>(cache[1]) * depth * panel, depth * panel, 1, panel * panel, panel};
}

CacheLayout layout_of_values(const Shape& cache) {
  const int capacity = static_cast<int>(cache[2]);
  return {0, static_cast<int>(cache[1]) * capacity * panel, panel * panel, panel, capacity * panel, 1};
}

void refresh_caches(const Schedule& schedule, std::span<const std::byte* const> inputs, DeviceMemory& memory) {
  for (const auto& [value, cache] : schedule.caches) {
    CacheCopy& copy = *cache.copy;
    const bool is_equal = copy.host == inputs[cache.position] && copy.equal_after_run >= memory.run() - 1;
    // Until the run has ended well.
    copy.host = nullptr;
    if (!is_equal) memory.write({inputs[cache.position], copy.bytes}, copy.region);
  }
}

void update_host_caches(const Schedule& schedule, std::span<const std::byte* const> inputs,
                        std::span<const Tensor> results, const DeviceMemory& memory) {
  for (const Schedule::CacheWrite& write : schedule.cache_writes) {
    const ValueIds& operands = write.update->inputs;
    const int64_t steps = results[0].dim(2);
    const int64_t start = results[2].values<int64_t>()[0] - steps;
    CacheUpdate::check_room(start, steps, schedule.graph->type(operands[CacheUpdate::Values]).dim(2));
    for (const size_t i : {CacheUpdate::Keys, CacheUpdate::Values}) {
      const Type& type = schedule.graph->type(operands[i]);
      write_steps(results[i], start, (i == CacheUpdate::Keys ? layout_of_keys : layout_of_values)(*type.shape),
                  type.dtype, const_cast<std::byte*>(inputs[schedule.caches.at(operands[i]).position]));
    }
    results = results.subspan(write.buffers.size());
  }
  for (const auto& [value, cache] : schedule.caches) {
    cache.copy->host = inputs[cache.position];
    cache.copy->equal_after_run = memory.run();
  }
}

}  // namespace plumb::gpu
