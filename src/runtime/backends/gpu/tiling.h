#pragma once

#include <map>
#include <optional>

#include "runtime/backends/gpu/device.h"

namespace plumb::gpu {

/// What a product multiplies. The numbers are stored with tuned tiles.
enum class Arithmetic { Words, Halves, Bytes, Panels };

struct ProductShape {
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;  ///< Of one tap.
  int64_t taps = 0;   ///< Of a convolution, whose kernel also keeps the place of each row's window.
  Arithmetic arithmetic = Arithmetic::Words;

  auto operator<=>(const ProductShape&) const = default;
};

/// How large a dispatch is.
struct Workload {
  int64_t threads = 0;
  int64_t work_per_thread = 0;  ///< In multiply-adds, or what takes as long.
  std::optional<ProductShape> product;
};
/// Reading or writing one element of memory takes about as long as this much work.
constexpr int64_t work_per_access = 8;

inline constexpr std::array all_tiles = {TILE_WIDE, TILE_SPLIT,      TILE_ROW,   TILE_LARGE, TILE_SMALL,
                                         TILE_TINY, TILE_TINY_SPLIT, TILE_GROUP, TILE_TALL};
using Tiles = std::map<ProductShape, int>;

/// What overrides the usual tiles.
struct TileChoices {
  Tiles tuned;
  std::optional<int> for_all;
};

bool has_few_registers(const DeviceFacts& device);
bool sums_in_halves(const DeviceFacts& device);
bool multiplies_matrices(const DeviceFacts& device);

/// One of the TILE_ numbers. Only some kernels have `TILE_GROUP`.
int choose_tile(const DeviceFacts& device, const ProductShape& shape, const TileChoices& choices = {},
                bool may_use_group = false);
inline bool splits_depth(int tile) { return SPLITS_DEPTH(tile); }
Workload load_of(const ProductShape& shape, int tile);

}  // namespace plumb::gpu
