#include "runtime/ops/convolution.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/op_testing.h"
#include "runtime/ops/pool.h"

namespace plumb::test {
namespace {

Window line_window(int64_t stride, int64_t before, int64_t after, int64_t dilation = 1) {
  return {{stride}, {dilation}, {before}, {after}};
}

Tensor line(const std::vector<double>& values) { return floats({1, 1, std::ssize(values)}, values); }

Window random_window(Rng& rng, int rank) {
  Window window = Window::dense(rank);
  for (int i = 0; i < rank; ++i) {
    window.strides[i] = random_int(rng, 1, 3);
    window.dilations[i] = random_int(rng, 1, 2);
    window.pads_begin[i] = random_int(rng, 0, 2);
    window.pads_end[i] = random_int(rng, 0, 2);
  }
  return window;
}

Shape with_random_extents(Rng& rng, Shape shape, int count, int64_t low, int64_t high) {
  for (int i = 0; i < count; ++i) shape.push_back(random_int(rng, low, high));
  return shape;
}

Tensor channels_last(const Tensor& x) {
  Ints permutation = identity_permutation(x.rank());
  permutation.erase(permutation.begin() + 1);
  permutation.push_back(1);
  return run(Transpose{permutation}, {x});
}

template <class Operator>
void expect_layouts_agree(Operator op, Tensors inputs) {
  const Tensor want = channels_last(run(op, inputs));
  op.layout = Layout::ChannelsLast;
  inputs[0] = channels_last(inputs[0]);
  EXPECT_TRUE(gives(op, inputs, want, 0));
}

int64_t dot(const Tensor& a, const Tensor& b) {
  return run(MatMul{}, {a.reshaped({a.size()}), b.reshaped({b.size()})}).values<int64_t>()[0];
}

TEST(Window, SamePaddingPutsTheOddPixelAtTheChosenEnd) {
  Window window = line_window(2, 0, 0);
  window.padding = Padding::SameUpper;
  const WindowAxis upper = window.resolve({6}, {3}).front();
  EXPECT_EQ((Ints{upper.output, upper.pad_begin, upper.pad_end}), (Ints{3, 0, 1}));
  window.padding = Padding::SameLower;
  const WindowAxis lower = window.resolve({6}, {3}).front();
  EXPECT_EQ((Ints{lower.output, lower.pad_begin, lower.pad_end}), (Ints{3, 1, 0}));
}

TEST(Conv, MatchesSumsByHand) {
  EXPECT_TRUE(gives(Conv{Window::dense(2)}, {counting({1, 1, 3, 3}), floats({1, 1, 2, 2}, {1, 2, 3, 4}), floats({100})},
                    floats({1, 1, 2, 2}, {127, 137, 157, 167})));
  EXPECT_TRUE(gives(Conv{line_window(2, 1, 1, 2)}, {line({1, 2, 3, 4, 5}), line({1, 10})}, line({20, 42, 4})));
  EXPECT_TRUE(gives(Conv{Window::dense(1), 2}, {counting({1, 2, 2}), floats({2, 1, 1}, {2, 3})},
                    floats({1, 2, 2}, {0, 2, 6, 9})));
  EXPECT_TRUE(gives(Conv{Window::dense(1)}, {counting({1, 0, 2}), counting({1, 0, 1}), floats({4})}, line({4, 4})));
}

TEST(ConvTranspose, OutputPaddingHoldsRealSums) {
  ConvTranspose op{line_window(2, 1, 1)};
  const Tensors inputs = {line({1, 2}), line({1, 10, 100})};
  EXPECT_TRUE(gives(op, inputs, line({10, 102, 20})));
  op.output_padding = {1};
  EXPECT_TRUE(gives(op, inputs, line({10, 102, 20, 200})));
  op.output_shape = {7};
  EXPECT_TRUE(gives(op, inputs, line({1, 10, 102, 20, 200, 0, 0})));
}

TEST(ConvTranspose, IsTheAdjointOfConv) {
  Rng rng(1);
  for (int trial = 0; trial < 60; ++trial) {
    const int rank = 1 + trial % 3;
    const int64_t groups = random_int(rng, 1, 3);
    const Window window = random_window(rng, rank);
    const Tensor x = random_tensor(rng, with_random_extents(rng, {2, 2 * groups}, rank, 5, rank == 1 ? 300 : 12),
                                   DType::Int64, -9, 9);
    const Tensor filter =
        random_tensor(rng, with_random_extents(rng, {3 * groups, 2}, rank, 1, 3), DType::Int64, -9, 9);
    const Tensor y = run(Conv{window, groups}, {x, filter});
    const Tensor probe = random_tensor(rng, y.shape(), DType::Int64, -9, 9);
    ConvTranspose adjoint{window, groups};
    for (int i = 0; i < rank; ++i) {
      const int64_t reach = (filter.dim(2 + i) - 1) * window.dilations[i] + 1;
      adjoint.output_padding.push_back((x.dim(2 + i) + window.pads_begin[i] + window.pads_end[i] - reach) %
                                       window.strides[i]);
    }
    EXPECT_EQ(dot(y, probe), dot(x, run(adjoint, {probe, filter}))) << to_string(Op(adjoint));
  }
}

TEST(Pool, PaddingNeverWinsAMaximum) {
  const Tensors out = Op(Pool{.kernel = {2}, .window = line_window(1, 1, 1), .with_indices = true})
                          .evaluate(Tensors{floats({1, 2, 2}, {-3, -3, nan, 1})});
  EXPECT_TRUE(tensors_match(out[0], floats({1, 2, 3}, {-3, -3, -3, nan, nan, 1})));
  EXPECT_TRUE(tensors_match(out[1], ints({1, 2, 3}, {0, 0, 1, 2, 2, 3})));
}

TEST(Pool, AnAverageCountsPaddingButNotTheOverhang) {
  Pool op{PoolKind::Average, {3}, line_window(2, 1, 1)};
  op.window.ceil_mode = true;
  EXPECT_TRUE(gives(op, {line({3, 6, 9, 12})}, line({4.5, 9, 12})));
  op.count_padding = true;
  EXPECT_TRUE(gives(op, {line({3, 6, 9, 12})}, line({3, 9, 6})));
}

TEST(Pool, CountsWindowsAsOnnxRuntimeDoes) {
  EXPECT_TRUE(gives(Pool{PoolKind::Average, {3}, line_window(3, 0, 0)}, {line({1, 3})}, line({2})));
  EXPECT_TRUE(gives(Pool{PoolKind::Average, {3}, line_window(1, 0, 0)}, {line({1, 3})}, line({})));
  Pool op{PoolKind::Max, {1}, line_window(2, 0, 0)};
  op.window.ceil_mode = true;
  EXPECT_TRUE(gives(op, {line({1, 3})}, line({1})));
}

TEST(Layouts, ChannelsLastEqualsTransposedChannelsFirst) {
  Rng rng(2);
  for (int trial = 0; trial < 30; ++trial) {
    const int rank = 1 + trial % 3;
    const Window window = random_window(rng, rank);
    const Tensor x = random_tensor(rng, with_random_extents(rng, {2, 4}, rank, 5, 8));
    const Tensor filter = random_tensor(rng, with_random_extents(rng, {4, 2}, rank, 1, 3));
    const Tensor bias = random_tensor(rng, {4});
    expect_layouts_agree(Conv{window, 2}, {x, filter, bias});
    expect_layouts_agree(ConvTranspose{window, 2}, {x, filter, bias});
    expect_layouts_agree(Pool{trial % 2 == 0 ? PoolKind::Max : PoolKind::Average, Ints(rank, 3), window}, {x});
  }
}

}  // namespace
}  // namespace plumb::test
