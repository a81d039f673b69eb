#include "compiler/passes/layout/reshape_layout.h"
#include "compiler/passes/sketch.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/resize.h"

namespace plumb::test {
namespace {

const Ints to_last{0, 2, 3, 1};
const Ints to_first{0, 3, 1, 2};

/// Graphs whose interface is channels-last, so that every Transpose can cancel.
class ChannelsLast : public testing::TestWithParam<Ints> {
 protected:
  std::string laid_out(Term y) const { return operators(s.rewritten({transpose(y, to_last)}, to_channels_last)); }

  Sketch s;
  Term x = conv(transpose(s.input({2, 5, 7, 3}, GetParam()), to_first), {6, 3, 3, 3}, 1);
};

INSTANTIATE_TEST_SUITE_P(UnknownAxes, ChannelsLast, testing::Values(Ints{}, Ints{0}, Ints{0, 1, 2}));

}  // namespace

TEST_P(ChannelsLast, SinksThroughElementwiseNodes) {
  const Term gated = relu(x) * s.constant({6, 1, 1}) + s.constant({7});
  const Term chosen = node(Where{}, {binary(BinaryKind::Less, x, 0.0), gated, x});
  EXPECT_EQ(laid_out(node(Cast{DType::Float64}, {chosen})), "Conv relu mul add less Where Cast");
}

TEST_P(ChannelsLast, SinksThroughMovement) {
  const std::vector<Term> parts = s.add(Split{1, 2}, {x});
  const Term joined = node(Concat{-3}, {parts[1], parts[0]});
  const Term cut = node(Slice{}, {joined, s.ints({0, 1, 2}), s.ints({9, 5, 9})});
  const Term padded = node(Pad{PadMode::Edge}, {cut, s.ints({0, 1, 2, 0, 0, 0, 1, 3})});
  const Term resized =
      node(Resize{ResizeMode::Linear}, {padded, {}, s.constant(Tensor::from<float>({4}, {1, 1, 2, 3}))});
  EXPECT_EQ(laid_out(resized), "Conv Split Concat Slice Pad Resize");
}

TEST_P(ChannelsLast, SinksThroughNormsAndQuantization) {
  const Term normalized = node(Norm{{2, 3}}, {x, s.constant({6, 1, 1}), s.constant({6, 1, 1})});
  EXPECT_EQ(laid_out(node(Softmax{1}, {normalized})), "Conv Norm Softmax");
  const Term scale = s.constant({6});
  EXPECT_EQ(laid_out(node(Dequantize{}, {node(Quantize{}, {x, scale}), scale})), "Conv Quantize Dequantize");
}

TEST_P(ChannelsLast, ReductionsLeaveNoTranspose) {
  EXPECT_EQ(s.optimized({reduce(ReduceKind::Mean, x, {2, 3}, false)}), "Conv Reduce");
  EXPECT_EQ(s.optimized({node(Flatten{}, {reduce(ReduceKind::Mean, x, {-1, -2})})}), "Conv Reduce Reshape");
  EXPECT_EQ(s.optimized({node(ArgReduce{1, true, false}, {x})}), "Conv ArgReduce");
  EXPECT_EQ(s.optimized({reduce(ReduceKind::Max, x, {2}, false)}), "Conv Reduce Transpose");
}

TEST_P(ChannelsLast, AShapeNeedsNoTranspose) {
  const std::string nodes = s.optimized({node(ShapeOf{1}, {x})});
  EXPECT_EQ(nodes, GetParam().size() < 2 ? "" : "Conv Shape Gather");
}

TEST_P(ChannelsLast, SqueezeExciteThroughAMatrixProduct) {
  const Term gate = matmul(reduce(ReduceKind::Mean, x, {2, 3}, false), s.constant({6, 6}));
  EXPECT_EQ(s.optimized({transpose(x * reshape(gate, {-1, 6, 1, 1}), to_last)}), "Conv Reduce MatMul Reshape mul");
}

TEST_P(ChannelsLast, ConsumersShareOneTranspose) {
  const Graph result = s.rewritten({matmul(x, s.constant({7, 2})), x}, to_channels_last);
  EXPECT_EQ(operators(result), "Conv Transpose MatMul");
  EXPECT_EQ(result.value(result.node(0).outputs[0]).sources, (std::vector<SourceTensor>{{"t1", to_first}}));
}

TEST(Layout, EverySpatialRank) {
  for (int rank = 1; rank <= 3; ++rank) {
    const auto shape = [&](int64_t first, int64_t second, int64_t extent) {
      Shape result(rank + 2, extent);
      result[0] = first;
      result[1] = second;
      return result;
    };
    Sketch s;
    const Term x = conv(s.input(shape(2, 3, 5)), shape(4, 3, 2));
    const Term pooled = node(Pool{PoolKind::Max, Ints(rank, 2), window(rank, 0)}, {x});
    const Term y = node(ConvTranspose{window(rank, 0)}, {pooled, s.constant(shape(4, 2, 2))});
    EXPECT_EQ(s.optimized({y}), "Transpose Conv Pool ConvTranspose Transpose");
  }
}

TEST(Layout, IndicesAndOtherTypesKeepTheSourcesLayout) {
  Sketch s;
  const Pool pool{.kernel = {2, 2}, .window = window(2, 0), .with_indices = true};
  EXPECT_EQ(s.optimized(s.add(pool, {s.input({1, 2, 4, 4})})), "Pool");
  const Term x = s.input({1, 2, 4, 4}, {}, DType::Int32);
  EXPECT_EQ(s.optimized({node(Conv{window(2, 0)}, {x, s.filled({3, 2, 1, 1}, 2, DType::Int32)})}), "Conv");
}

TEST(Layout, ATransposeOfUnitExtentsIsAReshape) {
  Sketch s;
  EXPECT_EQ(s.optimized({conv(s.input({2, 1, 4, 5}, {0}), {1, 1, 3, 3})}), "Reshape Conv Reshape");
}

TEST(Layout, ChannelShuffleWorksOnTheLastAxis) {
  Sketch s;
  const Term x = conv(s.input({2, 3, 4, 5}, {0}), {6, 3, 1, 1});
  const Term shuffled = reshape(transpose(reshape(x, {-1, 2, 3, 4, 5}), {0, 2, 1, 3, 4}), {-1, 6, 4, 5});
  const Graph result = s.rewritten({conv(shuffled, {4, 6, 1, 1})}, optimize);
  ASSERT_EQ(operators(result), "Transpose Conv Reshape Transpose Reshape Conv Transpose");
  EXPECT_EQ(result.node(3).op.as<Transpose>()->permutation, (Ints{0, 1, 2, 4, 3}));
}

TEST(Layout, OddChannelsPickedThroughReshapesStayChannelsLast) {
  Sketch s;
  const Term x = conv(s.input({1, 3, 4, 5}), {6, 3, 1, 1});
  const Term halves = reshape(transpose(reshape(x, {3, 2, 20}), {1, 0, 2}), {2, 1, 3, 4, 5});
  const Term odd = node(Gather{}, {halves, s.filled({}, -1, DType::Int64)});
  EXPECT_EQ(s.optimized({conv(odd, {4, 3, 1, 1})}), "Transpose Conv Reshape Slice Reshape Conv Transpose");
}

TEST(Layout, AGatherIsASliceOnlyIfItsIndexIsKnownToBeInRange) {
  Sketch s;
  const Term index = s.filled({}, 2, DType::Int64);
  EXPECT_EQ(s.optimized({node(Gather{-1}, {s.input({2, 3}), index})}), "Slice Squeeze");
  EXPECT_EQ(s.optimized({node(Gather{-1}, {s.input({2, 3}, {1}), index})}), "Gather");
}

TEST(Layout, PatchesBecomeTokensWithoutATranspose) {
  Sketch s;
  const Term patches = conv(s.input({1, 3, 4, 5}), {8, 3, 1, 1});
  EXPECT_EQ(s.optimized({transpose(reshape(patches, {1, 8, 20}), {0, 2, 1})}), "Transpose Conv Reshape");
}

TEST(Layout, ASequenceIsNotRunTransposedUnlessAConvolutionFollows) {
  Sketch s;
  const Term x = relu(transpose(s.input({2, 5, 3}), {0, 2, 1}));
  EXPECT_EQ(s.optimized({node(Norm{{2}}, {x})}), "Transpose relu Norm");
  EXPECT_EQ(s.optimized({conv(x, {4, 3, 3})}), "relu Conv Transpose");
}

TEST(Layout, APadBeforeTheSourcesOwnTransposeFoldsIntoTheConvolution) {
  Sketch s;
  const Term padded = node(Pad{}, {s.input({1, 4, 4, 3}), s.ints({0, 0, 0, 0, 0, 1, 1, 0})});
  const Term y = transpose(conv(transpose(padded, to_first), {4, 3, 3, 3}), to_last);
  EXPECT_EQ(s.optimized({y * s.constant({4}) + s.constant({4})}), "Conv");
}

TEST(Layout, AnySunkReshapeMovesTheSameElements) {
  Rng rng(3);
  const auto factored = [&] {
    Shape shape(random_int(rng, 1, 5), 1);
    for (const int64_t factor : {2, 2, 3, 5}) shape[random_int(rng, 0, std::ssize(shape) - 1)] *= factor;
    return shape;
  };
  int sunk_count = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Shape from = factored();
    const Shape to = factored();
    Ints pending = identity_permutation(static_cast<int>(from.size()));
    std::shuffle(pending.begin(), pending.end(), rng);
    const auto sunk = passes::sink_reshape(from, to, pending);
    if (!sunk) continue;
    ++sunk_count;
    const auto transposed = [](const Tensor& x, const Ints& order) {
      return Op(Transpose{order}).evaluate({&x, 1})[0];
    };
    const Tensor source = random_tensor(rng, from);
    const Tensor reshaped = transposed(source, inverse_permutation(sunk->before)).reshaped(sunk->target);
    ASSERT_TRUE(tensors_match(transposed(reshaped, sunk->after), source.reshaped(to), 0));
  }
  EXPECT_GT(sunk_count, 500);
}

}  // namespace plumb::test
