#pragma once

// The part of calibration that reads every sample, in a form that other processes can share.

#include <cstddef>
#include <span>
#include <vector>

#include "compiler/quantize/statistics.h"

namespace plumb::quantize {

/// What to measure. Each probe watches one output of the graph.
struct Survey {
  struct RangeProbe {
    int64_t output = 0;
    Range domain;
  };
  struct ChannelProbe {
    int64_t output = 0;
    int64_t axis = 0;
  };

  GraphPtr graph;
  std::vector<RangeProbe> ranges;
  std::vector<ChannelProbe> channels;
};

/// What some samples showed, with an entry for each probe.
struct Tally {
  std::vector<Histogram> ranges;
  std::vector<ChannelStatistics> channels;
};

/// Tallies the calibration samples: on the workers of `data` if it has any, and otherwise here.
Tally conduct(const Survey& survey, const Data& data);

/// A worker's side of `Workers`.
class SurveyJob {
 public:
  explicit SurveyJob(std::span<const std::byte> job);

  const Signature& signature() const { return network_.signature; }
  std::vector<std::byte> tally(const Samples& samples, const Ints& indices) const;

 private:
  Network network_;
  Survey survey_;
};

}  // namespace plumb::quantize
