#include "runtime/backends/gpu/tuning.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/backends/gpu/submits.h"
#include "runtime/core/format.h"

namespace plumb::gpu {
namespace {

/// A tile must beat the usual one by more than timings scatter.
constexpr double usual_tiles_handicap = 0.95;

/// The least of a few timings, in microseconds.
double time_of(Device& device, Dispatch dispatch, const ProductShape& shape) {
  const int64_t budget = work_per_submit(device.facts().kind);
  // Enough repeats to outweigh the submit and its wait, and the same number for every tile.
  constexpr int64_t enough_work = int64_t{1} << 28;
  const int64_t work = shape.batches * shape.rows * shape.columns * shape.depth * std::max<int64_t>(shape.taps, 1);
  dispatch.waits = true;
  const std::vector repeats(std::clamp<int64_t>(enough_work / std::max<int64_t>(work, 1), 1, 16), dispatch);
  const std::unique_ptr<Recording> recording = device.record({.dispatches = repeats, .work_per_submit = budget});
  double least = INFINITY;
  for (int round = 0; round < 4; ++round) {
    const double start = Trace::now_us();
    recording->submit();
    recording->wait();
    least = std::min(least, Trace::now_us() - start);
  }
  return least;
}

}  // namespace

void tune_tiles(Device& device, const std::function<Schedule(int tile)>& schedule_with, Tiles& tiles) {
  std::map<ProductShape, std::pair<double, int>> best;
  Schedule schedule;
  for (const int tile : all_tiles) {
    // The one before keeps the weights on the device until this one has them.
    schedule = schedule_with(tile);
    for (const auto& [shape, index] : schedule.products) {
      if (tiles.contains(shape)) continue;
      const double handicap = tile == choose_tile(device.facts(), shape, {}, true) ? usual_tiles_handicap : 1;
      const std::pair timed(handicap * time_of(device, schedule.dispatches[index], shape), tile);
      std::pair<double, int>& leader = best.try_emplace(shape, timed).first->second;
      leader = std::min(leader, timed);
    }
  }
  for (const auto& [shape, winner] : best) tiles[shape] = winner.second;
}

std::string text_of(const Tiles& tiles) {
  std::string text;
  for (const auto& [shape, tile] : tiles) {
    text += format("{} {} {} {} {} {} {}\n", shape.batches, shape.rows, shape.columns, shape.depth, shape.taps,
                   static_cast<int>(shape.arithmetic), tile);
  }
  return text;
}

Tiles parse_tiles(std::string_view text) {
  Tiles tiles;
  while (!text.empty()) {
    std::array<int64_t, 7> n{};
    for (int64_t& number : n) {
      const std::from_chars_result read = std::from_chars(text.data(), text.data() + text.size(), number);
      if (read.ec != std::errc()) return tiles;
      text.remove_prefix(std::min<size_t>(read.ptr - text.data() + 1, text.size()));
    }
    if (std::ranges::count(all_tiles, n[6]) > 0)
      tiles[{n[0], n[1], n[2], n[3], n[4], static_cast<Arithmetic>(n[5])}] = static_cast<int>(n[6]);
  }
  return tiles;
}

}  // namespace plumb::gpu
