#include "compiler/importers/tflite/operators/cells.h"

#include "compiler/importers/subgraph.h"

namespace plumb::tflite {

Scanned scan(Expr sequence, const Exprs& states, const Step& step) {
  if (sequence.dim(0) == 1) {
    const Exprs next = step([](Expr outer) { return outer; }, sequence.squeeze({0}), states);
    return {next[0].unsqueeze({0}), next};
  }
  Exprs results = build_loop(sequence.builder(), sequence.extent(0), {}, states, [&](Subgraph& body, const Exprs& in) {
    const Capture capture = [&](Expr outer) { return body.capture(outer); };
    Exprs next = step(capture, capture(sequence).gather(0, in[0]), {in.begin() + 2, in.end()});
    next.push_back(next[0]);
    next.insert(next.begin(), in[1]);
    return next;
  });
  // A loop's shape rule does not know how often it runs.
  const Expr outputs = results.back().view({sequence.shape(0, 2), states[0].extent(-1)});
  results.pop_back();
  return {outputs, results};
}

Expr remember(const TfliteNode& node, Expr newest) {
  enum { TimeWeights = 2, State = 4 };
  const Expr before = node.input(State).view({-1, node.input(TimeWeights).shape()});
  const Expr after = concat({before.slice(2, 1, INT64_MAX), newest.unsqueeze({2})}, 2);
  node.update(State, after);
  return after;
}

Expr sum_filters(Expr weighted, int64_t rank) {
  return weighted.view({weighted.extent(0), -1, weighted.extent(2) * rank}).reduce(ReduceKind::Sum, {2}, false);
}

}  // namespace plumb::tflite
