#include "runtime/backends/gpu/tiling.h"

#include <algorithm>

#include "runtime/core/shape.h"

namespace plumb::gpu {
namespace {

/// About how many threads keep a device busy.
int64_t enough_threads(DeviceKind device) {
  return device == DeviceKind::Discrete ? 16384 : device == DeviceKind::Integrated ? 2048 : 256;
}

// Mali and VideoCore give a thread at most 64 registers. Their names are the same in both APIs, and their vendor
// numbers are not.
bool is_mali(const DeviceFacts& device) {
  return device.name.find("Mali") != std::string::npos || device.name.find("Immortalis") != std::string::npos;
}
bool is_video_core(const DeviceFacts& device) { return device.name.find("V3D") != std::string::npos; }

/// The largest tile whose sums and operands stay in registers, by what the drivers' compilers report.
int largest_tile(const DeviceFacts& device, const ProductShape& shape) {
  const bool is_compressed = shape.arithmetic == Arithmetic::Panels;
  if (is_video_core(device)) return TILE_TINY;
  if (is_mali(device)) return shape.taps > 0 || is_compressed ? TILE_TINY : TILE_SMALL;
  // Halves leave registers for more rows, unless each row also needs the place of its window.
  if (device.kind == DeviceKind::Integrated && shape.arithmetic == Arithmetic::Halves && shape.taps == 0)
    return TILE_TALL;
  return device.kind == DeviceKind::Integrated || is_compressed ? TILE_WIDE : TILE_LARGE;
}

/// On a phone, shared memory is only more cache. Matrix units need far fewer threads to be the quickest.
bool group_tile_pays(const DeviceFacts& device, const ProductShape& shape) {
  const bool by_matrices = shape.arithmetic == Arithmetic::Halves && multiplies_matrices(device);
  const bool by_registers = shape.arithmetic == Arithmetic::Words && device.kind == DeviceKind::Discrete;
  return (by_matrices || by_registers) &&
         std::min({shape.rows, shape.columns, 2 * shape.depth}) >= GROUP_SIZE * 3 / 4 &&
         load_of(shape, TILE_GROUP).threads * (by_matrices ? 8 : 1) >= enough_threads(device.kind);
}

}  // namespace

bool has_few_registers(const DeviceFacts& device) { return is_mali(device) || is_video_core(device); }

bool multiplies_matrices(const DeviceFacts& device) {
  return device.features.matrix_side > 0 && sums_in_halves(device);
}

/// A software device only emulates halves, and on VideoCore they make the kernels spill.
bool sums_in_halves(const DeviceFacts& device) {
  return device.features.halves && device.kind != DeviceKind::Software && !is_video_core(device);
}

int choose_tile(const DeviceFacts& device, const ProductShape& shape, const TileChoices& choices, bool may_use_group) {
  const auto tuned = choices.tuned.find(shape);
  const std::optional<int> chosen = choices.for_all || tuned == choices.tuned.end() ? choices.for_all : tuned->second;
  if (chosen && (may_use_group || *chosen != TILE_GROUP)) return *chosen;
  if (may_use_group && group_tile_pays(device, shape)) return TILE_GROUP;
  const auto fills_device = [&](int tile) { return load_of(shape, tile).threads >= enough_threads(device.kind); };
  int tile = largest_tile(device, shape);
  if ((tile == TILE_LARGE || tile == TILE_TALL) && (shape.rows < 32 || shape.depth < 16 || !fills_device(tile)))
    tile = TILE_WIDE;
  if (tile == TILE_WIDE && shape.columns <= 4) tile = TILE_SMALL;
  if (shape.depth < int64_t{4} * DEPTH_SPLIT || (shape.rows > 2 && fills_device(tile))) return tile;
  if (shape.rows <= 2 || is_video_core(device)) return TILE_ROW;
  return tile == TILE_TINY ? TILE_TINY_SPLIT : TILE_SPLIT;
}

Workload load_of(const ProductShape& shape, int tile) {
  if (tile == TILE_GROUP) {
    Workload load = load_of(shape, TILE_LARGE);
    load.threads = shape.batches * ceil_div(shape.rows, GROUP_SIZE) * round_up(shape.columns, GROUP_SIZE);
    return load;
  }
  const int64_t rows = ROWS_OF(tile);
  const int64_t columns = int64_t{4} * QUADS_OF(tile);
  const int64_t parts = splits_depth(tile) ? DEPTH_SPLIT : 1;
  // A single row uses each weight once, so it waits for memory.
  const int64_t work_per_term = tile == TILE_ROW ? work_per_access / 4 : 1;
  return {shape.batches * ceil_div(shape.rows, rows) * ceil_div(shape.columns, columns) * parts,
          rows * columns *
              (ceil_div(shape.depth, parts) * std::max<int64_t>(shape.taps, 1) * work_per_term +
               2 * work_per_access / parts),
          shape};
}

}  // namespace plumb::gpu
