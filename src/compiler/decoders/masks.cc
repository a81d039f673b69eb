#include "compiler/decoders/masks.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/check.h"
#include "runtime/core/convert.h"

namespace plumb::decoders {
namespace {

/// Exporters hide a key with minus infinity, the lowest float, or -10,000.
constexpr float hidden_below = -9000;
constexpr float tolerance = 1e-4F;

/// A mask [1, heads, queries, keys] in one probe.
class Mask {
 public:
  Mask(const Node& attention, Probe& probe)
      : tensor_(attention.input(3) == no_value ? Tensor::scalar(0.0F)
                                               : convert(probe.value(attention.inputs[3]), DType::Float32)),
        values_(tensor_.values<float>().data()),
        keys_(probe.type(attention.inputs[1]).dim(2)),
        shape_(tensor_.shape()) {
    shape_.insert(shape_.begin(), 4 - shape_.size(), 1);
  }

  int64_t heads() const { return shape_[1]; }
  int64_t keys() const { return keys_; }
  float at(int64_t head, int64_t query, int64_t key) const {
    return values_[((shape_[1] == 1 ? 0 : head) * shape_[2] + (shape_[2] == 1 ? 0 : query)) * shape_[3] +
                   (shape_[3] == 1 ? 0 : key)];
  }

 private:
  Tensor tensor_;
  const float* values_;
  int64_t keys_;
  Shape shape_;
};

void expect(bool holds) {
  if (!holds) fail(ErrorCode::Unsupported, "its mask is not a causal one that depends on the distance alone");
}

/// A softmax ignores what all its scores share, so each entry counts from that of the query's own position.
struct ByDistance {
  int64_t reach = 0;  ///< How many keys a query sees at most.
  std::vector<std::vector<float>> bias;
  std::vector<float> sinks;

  ByDistance(const Mask& mask, int64_t position, bool has_sink) : bias(mask.heads()) {
    expect(mask.keys() > position);
    while (reach <= position && mask.at(0, 0, position - reach) - mask.at(0, 0, position) > hidden_below) ++reach;
    expect(reach > 0);
    for (int64_t head = 0; head < mask.heads(); ++head) {
      const float own = mask.at(head, 0, position);
      for (int64_t distance = 0; distance < reach; ++distance)
        bias[head].push_back(mask.at(head, 0, position - distance) - own);
      if (has_sink) sinks.push_back(mask.at(head, 0, mask.keys() - 1) - own);
    }
  }

  void check(const Mask& mask, int64_t query, int64_t position) const {
    const int64_t keys = mask.keys() - (sinks.empty() ? 0 : 1);
    expect(keys > position && mask.heads() == std::ssize(bias));
    for (int64_t head = 0; head < mask.heads(); ++head) {
      const float own = mask.at(head, query, position);
      expect(own > hidden_below &&
             (sinks.empty() || std::abs(mask.at(head, query, keys) - own - sinks[head]) <= tolerance));
      for (int64_t key = 0; key < keys; ++key) {
        const float entry = mask.at(head, query, key) - own;
        const bool is_seen = key <= position && position - key < reach;
        expect(is_seen ? std::abs(entry - bias[head][position - key]) <= tolerance : entry <= hidden_below);
      }
    }
  }

  /// Without the far entries that repeat.
  Tensor bias_table() const {
    int64_t length = reach;
    const auto ends_flat = [&](const std::vector<float>& row) { return row[length - 1] == row[length - 2]; };
    while (length > 1 && std::ranges::all_of(bias, ends_flat)) --length;
    if (length == 1) return {};
    std::vector<float> table;
    for (const std::vector<float>& row : bias) table.insert(table.end(), row.rend() - length, row.rend());
    return Tensor::from({std::ssize(bias), length}, table);
  }
};

}  // namespace

CausalMask read_causal_mask(const Node& attention, bool has_sink, std::span<Probe> probes) {
  const int64_t last = probes.back().place().position;
  const ByDistance entries(Mask(attention, probes.back()), last, has_sink);
  for (Probe& probe : probes) {
    const Mask mask(attention, probe);
    for (int64_t query = 0; query < probe.place().count; ++query)
      entries.check(mask, query, probe.place().position + query);
  }
  std::vector<float> sinks = entries.sinks;
  if (has_sink) sinks.resize(probes.back().type(attention.inputs[0]).dim(1), entries.sinks.front());
  return {entries.reach > last ? 0 : entries.reach, has_sink ? Tensor::from({std::ssize(sinks)}, sinks) : Tensor(),
          entries.bias_table()};
}

bool sees_all_keys(const Node& attention, std::span<Probe> probes) {
  return attention.input(3) == no_value || std::ranges::all_of(probes, [&](Probe& probe) {
           return std::ranges::all_of(to_doubles(probe.value(attention.inputs[3])),
                                      [](double entry) { return entry == 0; });
         });
}

}  // namespace plumb::decoders
