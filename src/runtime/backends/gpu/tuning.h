#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime/backends/gpu/program.h"

namespace plumb::gpu {

/// Times each product that `tiles` lacks with every tile, and adds the winners. `schedule_with` gives a graph's
/// schedule with one tile for all its products, ready to record.
void tune_tiles(Device& device, const std::function<Schedule(int tile)>& schedule_with, Tiles& tiles);

/// A line for each product.
std::string text_of(const Tiles& tiles);
/// Skips a line that names no tile.
Tiles parse_tiles(std::string_view text);

}  // namespace plumb::gpu
