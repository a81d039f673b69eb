#include "runtime/ops/convolution.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/op_testing.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/sampling.h"
#include "runtime/ops/selection.h"

namespace plumb::test {
namespace {

constexpr int64_t any = unknown_dim;

Type shaped(Shape shape) { return {DType::Float32, std::move(shape)}; }
Type unranked() { return {DType::Float32, std::nullopt}; }
Type list(int64_t length) { return {DType::Int64, Shape{length}}; }
std::string type_of(const Op& op, const std::vector<Known>& inputs) { return to_string(infer(op, inputs).front()); }

TEST(ShapeRules, KeepChannelCounts) {
  const Conv conv{Window::dense(2)};
  EXPECT_EQ(type_of(conv, {unranked(), shaped({8, 3, 3, 3})}), "float32[?,8,?,?]");
  EXPECT_EQ(type_of(conv, {shaped({1, 3, any, 10}), shaped({8, 3, 3, 3})}), "float32[1,8,?,8]");
  EXPECT_EQ(type_of(MatMul{}, {shaped({any, any, 4}), shaped({4, 5})}), "float32[?,?,5]");
  EXPECT_EQ(type_of(Binary{}, {shaped({any, 1, any}), shaped({any, 4})}), "float32[?,?,4]");
  EXPECT_EQ(type_of(Concat{0}, {shaped({2, any}), unranked(), shaped({1, 3})}), "float32[?,3]");
  EXPECT_EQ(type_of(Reshape{}, {shaped({any, 3, 4}), ints({0, -1})}), "float32[?,12]");
  EXPECT_EQ(type_of(Resize{}, {shaped({any, 3, 4}), {}, floats({1, 1, 2})}), "float32[?,3,8]");
}

TEST(ShapeRules, KeepWhatUnknownOperandsCannotChange) {
  const Type x = shaped({2, 1, 4});
  EXPECT_EQ(type_of(Reshape{}, {unranked(), list(2)}), "float32[?,?]");
  EXPECT_EQ(type_of(Reshape{}, {x, list(any)}), "float32[...]");
  EXPECT_EQ(type_of(Slice{}, {x, list(1), list(1), ints({-1})}), "float32[2,1,?]");
  EXPECT_EQ(type_of(Slice{}, {x, list(1), list(1)}), "float32[?,1,4]");
  EXPECT_EQ(type_of(Pad{}, {x, list(2), {}, ints({0})}), "float32[?,1,4]");
  EXPECT_EQ(type_of(Expand{}, {x, list(4)}), "float32[?,2,?,4]");
  EXPECT_EQ(type_of(Resize{}, {unranked(), {}, {}, list(4)}), "float32[?,?,?,?]");
  EXPECT_EQ(type_of(Resize{.axes = {2}}, {x, {}, {}, list(1)}), "float32[2,1,?]");
  EXPECT_EQ(type_of(Reduce{}, {x, list(1)}), "float32[?,1,?]");
  EXPECT_EQ(type_of(Reduce{.keep_dims = false}, {x, list(1)}), "float32[?,?]");
  EXPECT_EQ(type_of(Split{2, 2}, {x, list(2)}), "float32[2,1,?]");
  EXPECT_EQ(type_of(TopK{}, {x, list(1)}), "float32[2,1,?]");
  EXPECT_EQ(type_of(Transpose{{1, 0}}, {unranked()}), "float32[?,?]");
  EXPECT_EQ(type_of(Squeeze{}, {shaped({any, 1})}), "float32[...]");
}

TEST(Refusals, WrongCountsAndTypes) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(refuses(Binary{}, {x}, "input 1 is missing"));
  EXPECT_TRUE(refuses(Softmax{}, {x, x}, "at most 1 inputs"));
  EXPECT_TRUE(refuses(Binary{}, {x, ints({1})}, "one type"));
  EXPECT_TRUE(refuses(Binary{BinaryKind::Xor}, {x, x}, "'xor' is not defined for float32"));
  EXPECT_TRUE(refuses(Unary{UnaryKind::Exp}, {ints({1})}, "'exp' is not defined for int64"));
  EXPECT_TRUE(refuses(Gather{}, {x, floats({0})}, "int32 or int64"));
  EXPECT_TRUE(refuses(Cast{DType::Int8, true}, {x}, "differ in width"));
}

TEST(Refusals, MalformedWindows) {
  const Tensor x = counting({1, 4, 2});
  const Tensor filter = counting({2, 4, 1});
  const Window dense = Window::dense(1);
  EXPECT_TRUE(refuses(Conv{dense, 2}, {x, filter}, "has 4 channels"));
  EXPECT_TRUE(refuses(Conv{dense, 0}, {x, filter}, "groups must be positive"));
  EXPECT_TRUE(refuses(Conv{dense}, {x, filter, counting({3})}, "input 2 must be float32[2]"));
  EXPECT_TRUE(refuses(Conv{Window::dense(2)}, {x, filter}, "rank 4"));
  EXPECT_TRUE(refuses(Conv{{{0}, {1}, {0}, {0}}}, {x, filter}, "the strides [0]"));
  EXPECT_TRUE(refuses(Conv{{{1}, {1}, {-1}, {0}}}, {x, filter}, "the leading pads [-1]"));
  EXPECT_TRUE(refuses(Conv{{{2}, {1}, {0}, {0}}}, {x, counting({2, 4, 3})}, "use a larger input"));
  EXPECT_TRUE(refuses(Pool{PoolKind::Max, {-1}, dense}, {x}, "the kernel [-1]"));
}

TEST(Refusals, ExtentsThatDisagree) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(refuses(MatMul{}, {x, x}, "cannot multiply"));
  EXPECT_TRUE(refuses(Attention{}, {x, x, x, counting({5, 2, 2})}, "does not broadcast"));
  EXPECT_TRUE(refuses(Norm{{1}}, {x, counting({2})}, "does not broadcast"));
  EXPECT_TRUE(refuses(Reshape{}, {x, ints({4, -1})}, "cannot reshape"));
  EXPECT_TRUE(refuses(Squeeze{}, {x, ints({0})}, "not 1"));
  EXPECT_TRUE(refuses(Transpose{{0, 0}}, {x}, "not a permutation"));
  EXPECT_TRUE(refuses(Concat{0}, {x, counting({2, 2})}, "along axis 1"));
  EXPECT_TRUE(refuses(Split{1, 2}, {x, ints({4, -1})}, "cannot split"));
  EXPECT_TRUE(refuses(Pad{}, {x, ints({-2, 0, -1, 0})}, "crop more"));
  EXPECT_TRUE(refuses(Quantize{}, {x, floats({1, 2})}, "input 1 must be float32[3]"));
  EXPECT_TRUE(refuses(ScatterNd{}, {x, ints({0}), counting({2})}, "input 2 must be float32[3]"));
  EXPECT_TRUE(refuses(TopK{}, {x, ints({4})}, "cannot take 4"));
  EXPECT_TRUE(refuses(Resize{}, {x, {}, floats({1, 1}), ints({2, 3})}, "exactly one"));
  EXPECT_TRUE(refuses(Dft{}, {counting({3, 2}), {}, ints({-1})}, "cannot be transformed"));
}

TEST(Refusals, AbsurdSizes) {
  const Tensor x = counting({2});
  EXPECT_TRUE(refuses(Tile{}, {x, ints({INT64_MAX})}, "overflows"));
  EXPECT_TRUE(refuses(Expand{}, {x, ints({int64_t{1} << 40, 1})}, "past the limit"));
  EXPECT_TRUE(refuses(Random{}, {ints(Ints(17, 1))}, "rank 17"));
  EXPECT_TRUE(refuses(Resize{}, {x, {}, floats({1e30})}, "larger than any tensor"));
  EXPECT_TRUE(refuses(RoiAlign{}, {counting({1, 1, 2, 2}), floats({1, 4}, {0, 0, inf, 1}), ints({0})}, "samples"));
}

TEST(Refusals, DataThatPointsOutside) {
  const Tensor x = counting({2});
  const Tensor one = counting({1, 1});
  EXPECT_TRUE(refuses(Gather{}, {x, ints({2})}, "index 2 is out of range"));
  EXPECT_TRUE(refuses(ScatterElements{}, {x, ints({-3}), floats({1})}, "index -3 is out of range"));
  EXPECT_TRUE(refuses(Recurrent{CellKind::Rnn}, {counting({1, 1, 1}), one, one, {}, {}, ints({2})}, "length of 2"));
  EXPECT_TRUE(refuses(RoiAlign{}, {counting({1, 1, 2, 2}), counting({1, 4}), ints({1})}, "batch index 1"));
}

}  // namespace
}  // namespace plumb::test
