#include <cmath>
#include <numbers>

#include "runtime/core/convert.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/op_testing.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"

namespace plumb::test {
namespace {

TEST(MatMul, FollowsNumpy) {
  EXPECT_TRUE(gives(MatMul{}, {counting({2, 3}), counting({3, 2}), floats({1, 2})}, floats({2, 2}, {11, 15, 29, 42})));
  EXPECT_TRUE(gives(MatMul{}, {counting({3}), counting({3})}, floats({}, {5})));
  EXPECT_TRUE(gives(MatMul{}, {counting({2}), counting({2, 2, 1})}, floats({2, 1}, {1, 3})));
  EXPECT_TRUE(gives(MatMul{}, {counting({2, 1, 1, 2}), counting({2, 2, 1})}, floats({2, 2, 1, 1}, {1, 3, 3, 13})));
  EXPECT_TRUE(gives(MatMul{}, {counting({1, 0}), counting({0, 2})}, floats({1, 2}, {0, 0})));
  EXPECT_TRUE(gives(MatMul{}, {ints({int64_t{1} << 60, -1}), ints({2, 1})}, ints({}, {(int64_t{1} << 61) - 1})));
}

TEST(MatMul, EqualsSummedProductsAcrossBlocks) {
  Rng rng(1);
  const Tensor a = random_tensor(rng, {3, 300}, DType::Int32, -99, 99);
  const Tensor b = random_tensor(rng, {300, 37}, DType::Int32, -99, 99);
  const Tensor products = run(Binary{BinaryKind::Mul}, {a.reshaped({3, 300, 1}), b});
  EXPECT_TRUE(gives(MatMul{}, {a, b}, run(Reduce{ReduceKind::Sum, false}, {products, ints({1})})));
}

TEST(Attention, EqualsItsDefinition) {
  Rng rng(2);
  const Tensor q = random_tensor(rng, {2, 3, 4, 5});
  const Tensor k = random_tensor(rng, {2, 1, 6, 5});
  const Tensor v = random_tensor(rng, {3, 6, 7});
  for (const Shape& mask_shape : std::vector<Shape>{{}, {6}, {4, 1}, {2, 1, 1, 6}, {2, 3, 4, 6}}) {
    const Tensor mask = random_tensor(rng, mask_shape);
    Tensor scores = run(MatMul{}, {q, run(Transpose{{0, 1, 3, 2}}, {k})});
    scores = run(Binary{}, {run(Binary{BinaryKind::Mul}, {scores, floats({0.5})}), mask});
    EXPECT_TRUE(gives(Attention{0.5}, {q, k, v, mask}, run(MatMul{}, {run(Softmax{}, {scores}), v})));
  }
}

TEST(Attention, AWhollyMaskedRowAveragesTheValues) {
  for (const double mask : {-1e9, double{std::numeric_limits<float>::lowest()}}) {
    EXPECT_TRUE(gives(Attention{}, {floats({1, 1}, {3}), counting({2, 1}), floats({2, 1}, {2, 4}), floats({mask})},
                      floats({1, 1}, {3})));
  }
}

TEST(Reduce, ComputesEachKindAndItsIdentity) {
  const auto expect = [](ReduceKind kind, double value, double identity) {
    EXPECT_TRUE(gives(Reduce{kind, false}, {floats({3, -4})}, floats({}, {value})));
    EXPECT_TRUE(gives(Reduce{kind, false}, {counting({0})}, floats({}, {identity})));
  };
  expect(ReduceKind::Sum, -1, 0);
  expect(ReduceKind::Mean, -0.5, 0);
  expect(ReduceKind::Max, 3, -inf);
  expect(ReduceKind::Min, -4, inf);
  expect(ReduceKind::Prod, -12, 1);
  expect(ReduceKind::L1, 7, 0);
  expect(ReduceKind::L2, 5, 0);
  expect(ReduceKind::SumSquare, 25, 0);
  expect(ReduceKind::LogSumExp, 3.00091147, -inf);
  EXPECT_TRUE(gives(Reduce{ReduceKind::Max}, {ints({0}, {}, DType::Int8)}, ints({1}, {-128}, DType::Int8)));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Min}, {bools({})}, bools({1})));
}

TEST(Reduce, TakesAnyAxes) {
  EXPECT_TRUE(gives(Reduce{}, {counting({2, 2, 2}), ints({-1, 0})}, floats({1, 2, 1}, {10, 18})));
  EXPECT_TRUE(gives(Reduce{ReduceKind::L1}, {floats({-1, 2}), ints({})}, floats({1, 2})));
}

TEST(Reduce, NeitherOverflowsNorLosesNan) {
  EXPECT_TRUE(gives(Reduce{ReduceKind::Mean}, {floats({2}, {60000, 60000}, DType::Float16)},
                    floats({1}, {60000}, DType::Float16)));
  EXPECT_TRUE(gives(Reduce{ReduceKind::LogSumExp}, {floats({1000, 1000})}, floats({1000.693147})));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Max}, {floats({1, nan, 2})}, floats({nan})));
}

TEST(ArgReduce, BreaksTiesAsAsked) {
  const Tensors x = {floats({3, 2}, {5, -1, 2, nan, 5, -2})};
  EXPECT_TRUE(gives(ArgReduce{.keep_dims = false}, x, ints({0, 1})));
  EXPECT_TRUE(gives(ArgReduce{.keep_dims = false, .last_of_ties = true}, x, ints({2, 1})));
  EXPECT_TRUE(gives(ArgReduce{.axis = 1, .largest = false}, x, ints({3, 1}, {1, 1, 1})));
  EXPECT_TRUE(gives(ArgReduce{.largest = false}, {ints({INT64_MAX, INT64_MAX - 1})}, ints({1})));
}

TEST(Cumulative, RunsEitherWay) {
  const Tensor x = ints({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(gives(Cumulative{}, {x, ints({0})}, ints({2, 3}, {1, 2, 3, 5, 7, 9})));
  EXPECT_TRUE(gives(Cumulative{true, true, true}, {x, ints({-1})}, ints({2, 3}, {6, 3, 1, 30, 6, 1})));
}

TEST(Softmax, IsStableAlongAnyAxis) {
  const Tensors x = {floats({2, 2}, {1000, 0, 1000, -inf})};
  EXPECT_TRUE(gives(Softmax{0}, x, floats({2, 2}, {0.5, 1, 0.5, 0})));
  EXPECT_TRUE(gives(Softmax{1, true}, x, floats({2, 2}, {0, -1000, 0, -inf})));
}

TEST(Norm, ScalesAlongOtherAxesThanItsMoments) {
  EXPECT_TRUE(gives(Norm{{0}, 0}, {floats({2, 2}, {1, 30, 3, 10}), floats({2, 3}), floats({2, 1}, {0, 10})},
                    floats({2, 2}, {-2, 3, 12, 7})));
  EXPECT_TRUE(gives(Norm{{-1}, 3.5, false}, {floats({3, 4})}, floats({0.75, 1})));
}

TEST(Recurrent, InReverseStartsAtEachSequencesOwnEnd) {
  const Recurrent op{.cell = CellKind::Rnn, .reverse = true, .candidate_activation = {UnaryKind::Relu}};
  const Tensors out = Op(op).evaluate(
      Tensors{floats({3, 2, 1}, {1, 1, 2, 2, 3, 3}), floats({1, 1}, {1}), floats({1, 1}, {10}), {}, {}, ints({3, 2})});
  EXPECT_TRUE(tensors_match(out[0], floats({3, 2, 1}, {321, 21, 32, 2, 3, 0})));
  EXPECT_TRUE(tensors_match(out[1], floats({2, 1}, {321, 21})));
}

TEST(Recurrent, StacksGatesInOnnxOrder) {
  const Unary linear{UnaryKind::LeakyRelu, 1};
  const Tensor x = floats({1, 1, 1}, {1});
  const Tensor state = floats({1, 1}, {2});
  // Input 1 + 2, forget 3 + 6, cell 9 * 2 + 3 * 4 = 30, output 2 + 2 * 30.
  EXPECT_TRUE(gives(
      Recurrent{CellKind::Lstm, false, linear, linear, linear},
      {x, floats({1, 4}, {1, 2, 3, 4}), floats({1, 4}, {0, 0, 0, 0}), {}, {}, {}, state, state, floats({1, 2, 3})},
      floats({1, 1, 1}, {1860})));
  // Update 0.25 and reset 3 give 0.75 * candidate + 0.5, where the reset scales the bias only if it comes last.
  const Tensors gru = {x, floats({1, 3}, {0.25, 3, 1}), floats({1, 3}, {0, 0, 5}), {}, floats({0, 0, 1}), {}, state};
  EXPECT_TRUE(gives(Recurrent{CellKind::Gru, false, linear, linear}, gru, floats({1, 1, 1}, {24.5})));
  EXPECT_TRUE(gives(Recurrent{CellKind::Gru, false, linear, linear, linear, 0, true}, gru, floats({1, 1, 1}, {26})));
}

TEST(Dft, EqualsTheDirectSumAtEveryLength) {
  Rng rng(3);
  for (int64_t length = 1; length <= 33; ++length) {
    const Tensor x = random_tensor(rng, {length, 2}, DType::Float64);
    const std::vector<double> parts = to_doubles(x);
    std::vector<double> want(parts.size());
    for (int64_t k = 0; k < length; ++k) {
      for (int64_t n = 0; n < length; ++n) {
        const double angle = 2 * std::numbers::pi * static_cast<double>(k * n) / static_cast<double>(length);
        want[2 * k] += parts[2 * n] * std::cos(angle) + parts[2 * n + 1] * std::sin(angle);
        want[2 * k + 1] += parts[2 * n + 1] * std::cos(angle) - parts[2 * n] * std::sin(angle);
      }
    }
    const Tensor spectrum = Tensor::from(x.shape(), want);
    EXPECT_TRUE(gives(Dft{}, {x, {}, ints({0})}, spectrum, 1e-12));
    EXPECT_TRUE(gives(Dft{true}, {spectrum, {}, ints({0})}, x, 1e-12));
  }
}

TEST(Dft, OneSideRestoresARealSignal) {
  Rng rng(4);
  for (const int64_t length : {7, 8}) {
    const Tensor x = random_tensor(rng, {2, length, 3, 1});
    const Tensor bins = run(Dft{false, true}, {x, {}, ints({1})});
    EXPECT_EQ(bins.shape(), (Shape{2, length / 2 + 1, 3, 2}));
    EXPECT_TRUE(gives(Dft{true, true}, {bins, ints({length}), ints({1})}, x));
  }
}

TEST(Determinant, PivotsAndFindsSingularMatrices) {
  EXPECT_TRUE(gives(Determinant{}, {floats({2, 2, 2}, {0, 2, 3, 1, 0, 1, 0, 2})}, floats({-6, 0})));
  EXPECT_TRUE(gives(Determinant{}, {floats({3, 3}, {2, 0, 1, 1, 3, 2, 4, 1, 2})}, floats({}, {-3})));
  EXPECT_TRUE(gives(Determinant{}, {counting({0, 0})}, floats({}, {1})));
}

}  // namespace
}  // namespace plumb::test
