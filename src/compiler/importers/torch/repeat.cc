#include "compiler/importers/torch/repeat.h"

#include "compiler/importers/subgraph.h"

namespace plumb::torch {

Exprs repeat(Expr count, Exprs state, const StepBuilder& step) {
  constexpr int64_t most_spelled_out = 16;
  if (const std::optional<Ints> known = count.known_ints(); known && known->at(0) <= most_spelled_out) {
    for (int64_t i = 0; i < known->at(0); ++i) state = step(count.ints({i}).as_scalar(), state);
    return state;
  }
  return build_loop(count.builder(), count, {}, state, [&](Subgraph& /*body*/, const Exprs& in) {
    Exprs next = step(in[0], {in.begin() + 2, in.end()});
    next.insert(next.begin(), in[1]);
    return next;
  });
}

}  // namespace plumb::torch
