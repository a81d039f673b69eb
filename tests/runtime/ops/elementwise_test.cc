#include "runtime/ops/elementwise.h"

#include "runtime/ops/op_testing.h"
#include "runtime/ops/quantize.h"

namespace plumb::test {
namespace {

TEST(Unary, MatchesTheFormulas) {
  const Tensors x = {floats({-1, 0, 2})};
  EXPECT_TRUE(gives(Unary{UnaryKind::Sigmoid}, x, floats({0.26894142, 0.5, 0.88079708})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Silu}, x, floats({-0.26894142, 0, 1.76159416})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Gelu}, x, floats({-0.15865525, 0, 1.95449974})));
  EXPECT_TRUE(gives(Unary{UnaryKind::GeluTanh}, x, floats({-0.15880801, 0, 1.95459769})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Elu, 2, 3}, x, floats({-3.79272335, 0, 6})));
  EXPECT_TRUE(gives(Unary{UnaryKind::LeakyRelu, 0.25}, x, floats({-0.25, 0, 2})));
  EXPECT_TRUE(gives(Unary{UnaryKind::HardSwish, 0.25, 0.75}, x, floats({-0.5, 0, 2})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Round}, {floats({0.5, 1.5, -2.5, 2.6})}, floats({0, 2, -2, 3})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Softplus}, {floats({-1000, 0, 1000})}, floats({0, 0.69314718, 1000})));
}

TEST(Unary, IntegersStayExact) {
  constexpr int64_t odd = (int64_t{1} << 62) + 1;
  EXPECT_TRUE(gives(Unary{UnaryKind::Abs}, {ints({-odd, INT64_MIN})}, ints({odd, INT64_MIN})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Clip, 0, inf}, {ints({-4, odd})}, ints({0, odd})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Clip, -5, 300}, {ints({1}, {200}, DType::UInt8)}, ints({1}, {200}, DType::UInt8)));
  EXPECT_TRUE(gives(Unary{UnaryKind::Not}, {ints({1}, {5}, DType::UInt8)}, ints({1}, {250}, DType::UInt8)));
  EXPECT_TRUE(gives(Unary{UnaryKind::Not}, {bools({1, 0})}, bools({0, 1})));
}

TEST(Elementwise, BoundsPropagateNan) {
  const Tensor x = floats({nan, -1, 7});
  EXPECT_TRUE(gives(Unary{UnaryKind::Relu}, {x}, floats({nan, 0, 7})));
  EXPECT_TRUE(gives(Unary{UnaryKind::Clip, 0, 6}, {x}, floats({nan, 0, 6})));
  EXPECT_TRUE(gives(Unary{UnaryKind::IsNan}, {x}, bools({1, 0, 0})));
  EXPECT_TRUE(gives(Binary{BinaryKind::Max}, {x, floats({0, nan, 1})}, floats({nan, nan, 7})));
  EXPECT_TRUE(gives(Binary{BinaryKind::Min}, {x, floats({0, nan, 1})}, floats({nan, nan, 1})));
}

TEST(Binary, Broadcasts) {
  EXPECT_TRUE(gives(Binary{BinaryKind::Sub}, {floats({2, 1}, {10, 20}), counting({3})},
                    floats({2, 3}, {10, 9, 8, 20, 19, 18})));
  EXPECT_TRUE(gives(Binary{BinaryKind::Mul}, {floats({}, {1}), counting({3, 2500})}, counting({3, 2500})));
  EXPECT_TRUE(gives(Binary{}, {floats({}, {1}), floats({}, {2})}, floats({}, {3})));
  EXPECT_TRUE(gives(Binary{}, {counting({0, 1}), counting({3})}, counting({0, 3})));
  EXPECT_TRUE(gives(Where{}, {bools({1, 0}), floats({2, 1}, {5, 6}), floats({}, {9})}, floats({2, 2}, {5, 9, 6, 9})));
}

TEST(Binary, DivisionIsDefinedEverywhere) {
  const Tensors operands = {ints({-7, 7, 5, INT64_MIN}), ints({2, -2, 0, -1})};
  EXPECT_TRUE(gives(Binary{BinaryKind::Div}, operands, ints({-3, -3, 0, INT64_MIN})));
  EXPECT_TRUE(gives(Binary{BinaryKind::Mod}, operands, ints({1, -1, 0, 0})));
  EXPECT_TRUE(gives(Binary{BinaryKind::FMod}, operands, ints({-1, 1, 0, 0})));
  EXPECT_TRUE(gives(Binary{BinaryKind::Mod}, {floats({-7.5, -1, 1}), floats({2, inf, 0})}, floats({0.5, inf, nan})));
}

TEST(Binary, IntegersWrapAtTheirOwnWidth) {
  const auto bytes = [](const Ints& values) { return ints({std::ssize(values)}, values, DType::Int8); };
  EXPECT_TRUE(gives(Binary{BinaryKind::Add}, {bytes({127}), bytes({1})}, bytes({-128})));
  EXPECT_TRUE(gives(Binary{BinaryKind::ShiftLeft}, {bytes({1}), bytes({7, 8, 100, -1})}, bytes({-128, 0, 0, 0})));
  EXPECT_TRUE(gives(Binary{BinaryKind::ShiftRight}, {bytes({-8}), bytes({1, 8, 100})}, bytes({-4, -1, -1})));
  EXPECT_TRUE(
      gives(Binary{BinaryKind::Greater}, {Tensor::scalar(UINT64_MAX), ints({1}, {1}, DType::UInt64)}, bools({1})));
}

TEST(Binary, PowerTakesAnyExponentType) {
  const Op power = Binary{BinaryKind::Pow};
  EXPECT_TRUE(gives(power, {ints({3, 2, -1}), ints({39, -1, -3})}, ints({4052555153018976267, 0, -1})));
  EXPECT_TRUE(gives(power, {ints({3, 10}), floats({39, 0.5})}, ints({4052555153018976267, 3})));
  EXPECT_TRUE(gives(power, {floats({-2}), ints({-3})}, floats({-0.125})));
}

TEST(Cast, ConvertsOrKeepsTheBits) {
  EXPECT_TRUE(gives(Cast{DType::Int64}, {floats({-1.9, nan})}, ints({-1, 0})));
  EXPECT_TRUE(gives(Cast{DType::Int32, true}, {floats({1})}, ints({1}, {0x3f800000}, DType::Int32)));
}

TEST(Quantize, RoundsToEvenAndSaturates) {
  EXPECT_TRUE(gives(Quantize{}, {floats({1, 3, -1000, inf, nan}), floats({}, {2}), ints({}, {11}, DType::UInt8)},
                    ints({5}, {11, 13, 0, 255, 0}, DType::UInt8)));
  // The exact quotient is 2.49999996..., but the float32 one is the tie 2.5; 0.75 / 0.1 likewise gives 7.5.
  EXPECT_TRUE(gives(Quantize{DType::Int8}, {floats({0.25, 0.75}), floats({0.1})}, ints({2}, {2, 8}, DType::Int8)));
}

TEST(Dequantize, TakesParametersPerAxisOrPerBlock) {
  const Tensor x = ints({2, 3}, {1, 2, 3, 4, 5, 6}, DType::Int8);
  EXPECT_TRUE(
      gives(Dequantize{0}, {x, floats({1, 10}), ints({2}, {1, 4}, DType::Int8)}, floats({2, 3}, {0, 1, 2, 0, 10, 20})));
  EXPECT_TRUE(gives(Dequantize{1, 2}, {x, floats({2, 2}, {1, 2, 3, 4})}, floats({2, 3}, {1, 2, 6, 12, 15, 24})));
}

}  // namespace
}  // namespace plumb::test
