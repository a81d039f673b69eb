#include <cmath>

#include "compiler/passes/sketch.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"

namespace plumb::test {
namespace {

Term softmax(Term x, int64_t axis = -1, bool log = false) { return node(Softmax{axis, log}, {x}); }
Term swapped(Term x) { return transpose(x, {0, 1, 3, 2}); }

bool is_fused(const std::string& operators) {
  return operators.find("Attention") != std::string::npos && operators.find("Softmax") == std::string::npos;
}

class Attentions : public testing::Test {
 protected:
  Sketch s;
  Term q = s.input({2, 3, 5, 4});
  Term k = s.input({2, 3, 5, 4});
  Term v = s.input({2, 3, 5, 6});
  Term mask = s.input({2, 1, 1, 5});
  Term scores = matmul(q, swapped(k));
};

}  // namespace

TEST_F(Attentions, TheScaleMayBeAnywhere) {
  for (const Term scaled : {scores / 4.0, 0.25 * scores, matmul(q * 0.25, swapped(k)), matmul(q, swapped(k / 4.0)),
                            matmul(q * 0.5, swapped(k) * 0.5)}) {
    const Graph result = s.rewritten({matmul(softmax(mask + scaled), v)});
    ASSERT_EQ(operators(result), "Attention");
    EXPECT_EQ(result.node(0).op.as<Attention>()->scale, 0.25);
  }
  EXPECT_EQ(s.simplified({matmul(softmax(scores, 3), v)}), "Attention");
  EXPECT_EQ(s.simplified({matmul(softmax(scores * -0.25), v)}), "mul Attention");
}

TEST_F(Attentions, AScaleComputedAtRunTimeMovesToTheQueries) {
  const Term scale = s.input(Tensor::from<float>({1}, {0.5}), {DType::Float32, Shape{1}});
  EXPECT_EQ(s.simplified({matmul(softmax(scores / scale), v)}), "div Attention");
  EXPECT_EQ(s.simplified({matmul(softmax(matmul(q * scale, scale * swapped(k))), v)}), "mul mul Attention");
}

TEST_F(Attentions, TwoMasksAreAddedFirst) {
  EXPECT_EQ(s.simplified({matmul(softmax(scores / 4.0 + s.constant({3, 5, 5}) + mask), v)}), "add Attention");
}

TEST_F(Attentions, LookAlikesStay) {
  const Term weights = softmax(scores / 4.0);
  const std::vector<std::vector<Term>> look_alikes = {{matmul(softmax(scores / 4.0, -2), v)},
                                                      {matmul(softmax(scores / 4.0, -1, true), v)},
                                                      {matmul(softmax((scores + mask) / 4.0), v)},
                                                      {matmul(softmax(scores * mask), v)},
                                                      {matmul(softmax(scores + s.input({2, 1, 1, 1, 5})), v)},
                                                      {matmul(swapped(v), weights)},
                                                      {matmul(weights, v), weights},
                                                      {matmul(weights, v), scores}};
  for (const auto& outputs : look_alikes) EXPECT_EQ(s.simplified(outputs).find("Attention"), std::string::npos);
}

TEST_F(Attentions, AMaskOfUnknownExtentsMayStillWidenTheScores) {
  const Ints unknown{0, 2};
  const Term one_query = s.input({1, 3, 1, 4}, unknown);
  const Term one_key = s.input({1, 3, 1, 4}, unknown);
  const Term wide = s.input({2, 1, 7, 5}, {0, 2, 3});
  const Term values = s.input({1, 3, 5, 6}, unknown);
  EXPECT_TRUE(is_fused(s.simplified({matmul(softmax(matmul(one_query, swapped(one_key)) + wide), values)})));
}

TEST_F(Attentions, TheGuardAgainstRowsThatAreMaskedWholeKeepsItsMeaning) {
  std::vector<float> rows(25);
  std::fill_n(rows.begin() + 5, 7, -INFINITY);
  const Term weights = softmax(scores / 4.0 + s.constant(Tensor::from<float>({5, 5}, rows)));
  const Term guarded = node(Where{}, {unary(UnaryKind::IsNan, weights), s.filled({}, 0), weights});
  EXPECT_TRUE(is_fused(s.simplified({matmul(guarded, v)})));

  std::vector<float> damaged(30, 1);
  damaged[7] = NAN;
  damaged[20] = INFINITY;
  const Tensor tensor = Tensor::from<float>({5, 6}, damaged);
  EXPECT_TRUE(is_fused(s.simplified({matmul(guarded, s.input(tensor, Type::of(tensor)))})));
}

}  // namespace plumb::test
