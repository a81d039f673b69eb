#include "compiler/passes/sketch.h"
#include "runtime/ops/recurrent.h"

namespace plumb::test {
namespace {

/// How the first node's input is stored after packing.
Packing packing_of(const Sketch& s, const std::vector<Term>& outputs, size_t input = 1) {
  const Graph result =
      pack_weights(s.rewritten(outputs, [](const Graph& graph) { return pack_weights(simplify(graph)); }));
  return result.constant(result.node(0).input(input))->packing();
}

}  // namespace

TEST(PackWeights, FiltersOfUngroupedConvolutions) {
  Sketch s;
  const Term x = s.input({1, 4, 3, 3});
  EXPECT_EQ(packing_of(s, {conv(x, {17, 4, 2, 2})}), Packing::FilterPanels);
  EXPECT_EQ(packing_of(s, {conv(x, {4, 2, 2, 2}, 0, 2)}), Packing::Plain);
}

TEST(PackWeights, RightOperandsAndRecurrentWeights) {
  Sketch s;
  const Term x = s.input({2, 3, 4});
  EXPECT_EQ(packing_of(s, {matmul(x, s.constant({4, 17}))}), Packing::MatrixPanels);
  EXPECT_EQ(packing_of(s, {matmul(x, s.constant({2, 4, 17}))}), Packing::Plain);
  EXPECT_EQ(packing_of(s, {matmul(s.constant({17, 3}), x)}, 0), Packing::Plain);
  const Term y = node(Recurrent{}, {x, s.constant({4, 20}), s.constant({5, 20})});
  EXPECT_EQ(packing_of(s, {y}, Recurrent::W), Packing::MatrixPanels);
  EXPECT_EQ(packing_of(s, {y}, Recurrent::R), Packing::MatrixPanels);
}

TEST(PackWeights, AConstantWithAnotherUseStaysPlain) {
  Sketch s;
  const Term x = s.input({4, 4});
  const Term weights = s.constant({4, 4});
  const Term y = matmul(x, weights);
  EXPECT_EQ(packing_of(s, {matmul(y, weights)}), Packing::MatrixPanels);
  EXPECT_EQ(packing_of(s, {y + weights}), Packing::Plain);
  EXPECT_EQ(packing_of(s, {y, weights}), Packing::Plain);
}

TEST(PackWeights, PaddingNeverMoreThanDoublesALargeConstant) {
  Sketch s;
  const Term x = s.input({1, 5000});
  EXPECT_EQ(packing_of(s, {matmul(x, s.constant({5000, 7}))}), Packing::Plain);
  EXPECT_EQ(packing_of(s, {matmul(x, s.constant({5000, 8}))}), Packing::MatrixPanels);
}

}  // namespace plumb::test
