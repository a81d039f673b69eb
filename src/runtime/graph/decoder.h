#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb {

/// A language model as `Generator` runs it. Its graphs share their weights with the model's own.
struct Decoder {
  /// The first inputs of `step`.
  enum Input : size_t {
    Tokens,         ///< int64 [1, count]
    Position,       ///< int64: how many tokens came before them.
    Rows,           ///< int64 [rows]: the tokens whose logits are wanted.
    Context,        ///< An encoder's output. It is empty if there is none, or if `listen` has read it.
    ContextLength,  ///< int64
    FirstCache,
  };

  /// (the inputs above, caches..., states...) -> (float32 logits [1, rows, vocabulary], states..., cache lengths...).
  /// The caches are pairs of keys and values, as `CacheUpdate` takes them. Those of the context come first.
  GraphPtr step;
  /// (context, its caches...) -> their lengths. Null if no cache holds a context.
  GraphPtr listen;
  /// The first values of what each step hands to the next.
  std::vector<ConstantPtr> states;
  int64_t most_positions = INT32_MAX;
  int64_t most_tokens_in_step = INT32_MAX;
  /// Why the past is among the states, and is copied in each step. Empty if it is in caches.
  std::string why_copied;

  size_t first_state() const { return step->inputs().size() - states.size(); }
  size_t context_caches() const { return listen ? listen->inputs().size() - 1 : 0; }
  const Type& context_type() const {
    return listen ? listen->type(listen->inputs()[0]) : step->type(step->inputs()[Context]);
  }
  bool needs_context() const { return context_type().rank() == 3; }
};

}  // namespace plumb
