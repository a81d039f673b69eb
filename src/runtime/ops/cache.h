#pragma once

#include "runtime/graph/op.h"

// Attention over a cache that a `Generator` owns. Only the graphs of a `Decoder` have these operators.
//
// A cache is two tensors of float32 or float16, in the panels that products read: the keys as
// [heads, capacity / 16, D, 16] and the values as [heads, ceil(E / 16), capacity, 16].

namespace plumb {

/// (key cache, value cache, k [1, heads, S, D], v [1, heads, S, E], start) -> start + S.
/// It writes the steps into the caches, which are inputs of the graph, from position `start` on. Doing so twice changes
/// nothing. Whatever reads them takes the result as their length, and so runs later.
struct CacheUpdate {
  static constexpr std::string_view name = "CacheUpdate";
  enum Input { Keys, Values, K, V, Start };

  /// Throws unless `count` steps from `start` on lie within the capacity.
  static void check_room(int64_t start, int64_t count, int64_t capacity);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (key cache, value cache, q [1, H, S, D], length, sinks [H]?, bias [H or 1, L]?) -> [1, H, S, width].
/// Each head of the cache serves a group of neighbouring heads of q. If `causal`, the queries are the last S positions,
/// and each sees the `window` keys that end at its own, or with 0 all up to there.
/// A sink is one more score, whose value is zero. A bias is added to the scores: its last entry to that of a query's
/// own position, the others to those before it, and the first to all that lie further back.
struct CachedAttention {
  static constexpr std::string_view name = "CachedAttention";
  enum Input { Keys, Values, Q, Length, Sinks, Bias };
  double scale = 1;
  int64_t width = 1;
  bool causal = true;
  int64_t window = 0;

  /// The keys that one of `queries` sees.
  int64_t end_key(int64_t query, int64_t queries, int64_t length) const {
    return causal ? length - queries + query + 1 : length;
  }
  int64_t first_key(int64_t end) const { return window > 0 && end > window ? end - window : 0; }
  /// Throws unless a cache of this capacity can hold `length` keys, and each query sees one.
  void check_length(int64_t length, int64_t queries, int64_t capacity) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
