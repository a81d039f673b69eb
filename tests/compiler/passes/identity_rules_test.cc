#include "compiler/passes/sketch.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb::test {
namespace {

Term slice(Term x, int64_t start, int64_t end, int64_t axis, int64_t step = 1) {
  Sketch& s = *x.sketch;
  return node(Slice{}, {x, s.ints({start}), s.ints({end}), s.ints({axis}), s.ints({step})});
}

Term extent(Term x, int64_t axis) { return node(Gather{}, {node(ShapeOf{}, {x}), x.sketch->ints({axis})}); }

}  // namespace

TEST(Identities, NeutralOperandsVanish) {
  Sketch s;
  const Term x = s.input({2, 3}, {0});
  EXPECT_EQ(s.simplified({1.0 * x, x + s.filled({1, 3}, 0), x / 1.0, x - 0.0, binary(BinaryKind::Pow, x, 1.0)}), "");
  EXPECT_EQ(s.simplified({1.0 / x, 0.0 - x}), "div sub");
}

TEST(Identities, ANeutralOperandThatMayWidenStays) {
  Sketch s;
  const Term x = s.input({1, 3}, {0});
  EXPECT_EQ(s.simplified({x * s.filled({2, 3}, 1)}), "mul");
  EXPECT_EQ(s.simplified({x + s.filled({1, 1, 1}, 0)}), "add");
  EXPECT_EQ(s.simplified({node(Expand{}, {x, s.ints({2, 3})})}), "Expand");
}

TEST(Identities, MovementThatMovesNothingVanishes) {
  Sketch s;
  const Term x = s.input({2, 4, 3}, {0, 1});
  EXPECT_EQ(s.simplified({node(Cast{DType::Float32}, {x}), reshape(x, {0, 0, 3}), slice(x, 0, INT64_MAX, 1),
                          node(Pad{}, {x, s.ints(Ints(6, 0))}), node(Expand{}, {x, s.ints({1, 3})}),
                          node(Tile{}, {x, s.ints({1, 1, 1})}), node(Concat{2}, {x, slice(x, 1, 1, 2)}),
                          node(Split{0, 1}, {x}), transpose(x, {0, 1, 2})}),
            "");
}

TEST(Identities, MovementThatKeepsOnlyTheTypeStays) {
  Sketch s;
  const Term square = s.input({3, 3});
  EXPECT_EQ(s.simplified({slice(square, -1, INT64_MIN, 0, -1)}), "Slice");
  EXPECT_EQ(s.simplified({transpose(square, {1, 0})}), "Transpose");
  EXPECT_EQ(s.simplified({node(Pad{}, {square, s.ints({1, 0, -1, 0})})}), "Pad");
  const Term x = s.input({2, 6}, {0, 1});
  EXPECT_EQ(s.simplified({slice(x, 0, 5, 1)}), "Slice");
  EXPECT_EQ(s.simplified({node(Reshape{}, {x, s.input(Tensor::from<int64_t>({2}, {3, 4}), {DType::Int64, Shape{2}})})}),
            "Reshape");
}

TEST(Identities, TransposesCompose) {
  Sketch s;
  const Term x = transpose(s.input({3, 3, 3}), {1, 2, 0});
  EXPECT_EQ(s.simplified({transpose(x, {2, 0, 1})}), "");
  EXPECT_EQ(s.simplified({transpose(x, {1, 2, 0})}), "Transpose");
  EXPECT_EQ(s.simplified({transpose(x, {})}), "Transpose");
}

TEST(Identities, ReshapesMergeUnlessTheSecondCopiesAnUnknownExtent) {
  Sketch s;
  EXPECT_EQ(s.simplified({node(Flatten{}, {reshape(s.input({2, 12}, {0}), {0, 3, 4})})}), "");
  EXPECT_EQ(s.simplified({reshape(reshape(s.input({2, 12}), {4, 6}), {0, 2, 3})}), "Reshape");
  EXPECT_EQ(s.simplified({reshape(reshape(s.input({2, 4, 6}, {0, 1}), {0, -1, 2, 3}), {0, 0, 3, 2})}),
            "Reshape Reshape");
}

TEST(Shapes, KnownExtentsOfAPartlyUnknownShapeFold) {
  Sketch s;
  const Term x = s.input({2, 4, 3}, {0});
  EXPECT_EQ(s.simplified({extent(x, -1), slice(node(Cast{DType::Int32}, {node(ShapeOf{}, {x})}), 1, 9, 0)}), "");
  EXPECT_EQ(s.simplified({extent(x, 0)}), "Shape Gather");
}

TEST(Shapes, AComputedTargetBecomesAConstant) {
  Sketch s;
  const Term x = s.input({2, 5, 4}, {0, 1});
  const Term y = matmul(x, s.constant({4, 6})) + s.constant({6});
  const Term heads = node(Reshape{}, {y, node(Concat{0}, {extent(x, 0), extent(x, 1), s.ints({-1, 3})})});
  const Graph result = s.rewritten({heads});
  EXPECT_EQ(operators(result), "MatMul Reshape");
  EXPECT_EQ(to_string(result.type(result.outputs()[0])), "float32[?,?,2,3]");
  EXPECT_EQ(s.simplified({node(Reshape{}, {y, node(Concat{0}, {extent(x, 0) * extent(x, 1), s.ints({6})})})}),
            "MatMul Reshape");
}

TEST(Shapes, ExtentsOfAnotherTensorOrAxisAreNotTakenForTheInputsOwn) {
  Sketch s;
  const Term x = s.input({2, 6}, {0, 1});
  const Term other = s.input({3, 4}, {0, 1});
  EXPECT_EQ(s.simplified({node(Reshape{}, {x, node(ShapeOf{}, {other})})}), "Shape Reshape");
  EXPECT_EQ(s.simplified({node(Reshape{}, {x, node(Concat{0}, {extent(x, 1), extent(x, 0)})})}),
            "Shape Gather Gather Concat Reshape");
}

}  // namespace plumb::test
