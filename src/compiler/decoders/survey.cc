#include "compiler/decoders/survey.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"

namespace plumb::decoders {
namespace {

/// What lies beyond has not been looked at, so it is also the longest sequence.
constexpr int64_t most_positions = 32768;
constexpr int64_t short_past = 5;
constexpr int64_t few_tokens = 3;

bool is_same(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && (a.size() == 0 || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0);
}

/// The last position at which one token can be run.
int64_t furthest_position(const Decoder& copying, const std::vector<bool>& is_data) {
  const Graph& step = *copying.step;
  const Type logits = Probe(step, is_data, {}).type(step.outputs()[0]);
  const auto runs_at = [&](int64_t position) {
    try {
      return Probe(step, is_data, {position}).type(step.outputs()[0]) == logits;
    } catch (const Error&) {
      return false;
    }
  };
  int64_t good = 0;
  int64_t bad = std::min(most_positions, copying.most_positions);
  if (runs_at(bad - 1)) return bad - 1;
  while (good + 1 < bad) (runs_at((good + bad) / 2) ? good : bad) = (good + bad) / 2;
  return good;
}

}  // namespace

Survey::Survey(const Decoder& copying) {
  const Graph& step = *copying.step;
  ValueIds data = step.inputs();
  data.erase(data.begin() + Decoder::Position);
  is_data_ = dependents_of(step, data);
  const int64_t furthest = furthest_position(copying, is_data_);
  const int64_t count = std::min(few_tokens, copying.most_tokens_in_step);
  require(furthest >= short_past + few_tokens, "it takes only {} tokens", furthest + 1);
  // The lengths of the context bear no relation to the positions, so that nothing follows both by chance.
  const Probe::Place places[] = {{0, 1, 2},
                                 {0, count, 2},
                                 {short_past, count, 9},
                                 {1, 1, 5},
                                 {std::min<int64_t>(70, furthest + 1 - count), count, 4},
                                 {furthest * 5 / 8 - 1, 1, 3},
                                 {furthest, 1, 7}};
  for (const Probe::Place& place : places) probes_.emplace_back(step, is_data_, place);
}

bool Survey::keeps_shape(ValueId value) const {
  return std::ranges::all_of(probes_, [&](const Probe& probe) {
    return probe.type(value) == probes_[probe.place().count == 1 ? 0 : 1].type(value);
  });
}

bool Survey::keeps_value(ValueId value) {
  return std::ranges::all_of(probes_,
                             [&](Probe& probe) { return is_same(probe.value(value), start_of(probe).value(value)); });
}

std::optional<Tensor> Survey::slope(ValueId value) {
  if (keeps_value(value)) return Tensor::scalar<int64_t>(0);
  if (!is_integer(typical().type(value).dtype)) return std::nullopt;
  std::optional<Ints> slopes;
  for (Probe& probe : probes_) {
    const int64_t position = probe.place().position;
    if (position == 0) continue;
    const Ints start = to_ints(start_of(probe).value(value));
    Ints rises = to_ints(probe.value(value));
    for (size_t i = 0; i < rises.size(); ++i) {
      const auto rise = static_cast<int64_t>(static_cast<uint64_t>(rises[i]) - static_cast<uint64_t>(start[i]));
      if (rise % position != 0) return std::nullopt;
      rises[i] = rise / position;
    }
    // One slope for all serves any number of tokens.
    if (!rises.empty() && std::ranges::count(rises, rises[0]) == std::ssize(rises)) rises.resize(1);
    if (slopes.value_or(rises) != rises) return std::nullopt;
    slopes = rises;
  }
  return Tensor::from(slopes.value().size() == 1 ? Shape() : *typical().type(value).shape, slopes.value());
}

bool Survey::is_never_negative(ValueId value) {
  return std::ranges::all_of(probes_, [&](Probe& probe) { return is_static(to_ints(probe.value(value))); });
}

std::optional<int64_t> Survey::offset_from_position(ValueId value) {
  if (element_count(*probes_.front().type(value).shape) != 1 || !keeps_shape(value)) return std::nullopt;
  const std::optional<Tensor> rise = slope(value);
  if (!rise || to_ints(*rise) != Ints{1}) return std::nullopt;
  return to_ints(probes_.front().value(value)).front();
}

}  // namespace plumb::decoders
