#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace plumb::quantize {

using TallySink = std::function<void(std::span<const std::byte> tally)>;

/// Has other processes open `job` as a `SurveyJob` and tally each sample once, except those that are `held_out`.
/// The tallies go to `merge`, in any order. Both sides must be the same build of Plumb.
using Workers =
    std::function<void(std::span<const std::byte> job, const std::vector<int64_t>& held_out, const TallySink& merge)>;

}  // namespace plumb::quantize
