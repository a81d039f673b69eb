#include "compiler/files/text.h"

#include <cmath>

#include "compiler/files/fit.h"
#include "compiler/files/json.h"
#include "compiler/files/numbers.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

Tensor numbers(std::string_view text) { return read_numbers(std::as_bytes(std::span(text))); }

TEST(Numbers, ReadsTheWaysPeopleSaveATable) {
  const Tensor want = Tensor::from<double>({2, 2}, {0.5, -1, 20, 1.25});
  for (const char* text : {"0.5 -1\n20 1.25", "\ufeff0.5,-1\r\n\r\n20,1.25\r\n", "0.5\t-1\r2e1\t+1.25",
                           "a;b\n0,5;-1\n20;1,25\n", "[[0.5, -1],\n [20., 1.25]]",
                           "# by savetxt\n.5 \u22121 # first\n20\u00a01.25", "\"0,5\",\"-1\"\n\"20\",\"1,25\""}) {
    EXPECT_TRUE(tensors_match(numbers(text), want, 0)) << text;
  }
  EXPECT_TRUE(tensors_match(numbers(std::string_view("\xff\xfe"
                                                     "7\0 \0"
                                                     "8\0",
                                                     8)),
                            Tensor::from<int64_t>({1, 2}, {7, 8})));
}

TEST(Numbers, SeparatorsMayBeMixed) {
  EXPECT_TRUE(tensors_match(numbers("1,2,3 4\t5:6; 7"), Tensor::from<int64_t>({1, 7}, {1, 2, 3, 4, 5, 6, 7})));
  EXPECT_EQ(numbers("0.125,0.250\t1.125 2.500").size(), 4);
}

TEST(Numbers, KeepsLargeIntegersExact) {
  EXPECT_EQ(numbers("9007199254740993").values<int64_t>()[0], 9007199254740993);
  EXPECT_EQ(numbers("18446744073709551615").values<uint64_t>()[0], UINT64_MAX);
  EXPECT_TRUE(tensors_match(numbers("1,2\n3,4"), Tensor::from<int64_t>({2, 2}, {1, 2, 3, 4})));
}

TEST(Numbers, NamesTheLineAtFault) {
  EXPECT_TRUE(fails_with([] { numbers("1 2\n\n3 x4"); }, "line 3: 'x4'"));
  EXPECT_TRUE(fails_with([] { numbers("1,2,3\n4,,6"); }, "line 2 has an empty cell"));
  EXPECT_TRUE(fails_with([] { numbers(",2,3\n4,5,6"); }, "line 1 has an empty cell"));
  EXPECT_TRUE(fails_with([] { numbers("1,\"1,200.5\""); }, "thousands"));
  EXPECT_TRUE(fails_with([] { numbers("0,5;1 200,5"); }, "thousands"));
  EXPECT_TRUE(fails_with([] { numbers("1,(2.5)"); }, "negative"));
  EXPECT_TRUE(fails_with([] { numbers("1,#N/A,3"); }, "'#N/A'"));
  EXPECT_TRUE(fails_with([] { numbers("1\n#N/A\n3"); }, "'#N/A'"));
  EXPECT_TRUE(fails_with([] { numbers(" \n"); }, "no numbers"));
}

TEST(Fit, ConvertsUnlessAValueIsLost) {
  EXPECT_TRUE(tensors_match(fit_dtype(numbers("0 255"), DType::UInt8), Tensor::from<uint8_t>({1, 2}, {0, 255})));
  EXPECT_TRUE(std::isinf(fit_dtype(numbers("-Inf"), DType::Float32).values<float>()[0]));
  EXPECT_TRUE(fails_with([] { fit_dtype(numbers("256"), DType::UInt8); }, "overflows"));
  EXPECT_TRUE(fails_with([] { fit_dtype(numbers("-1"), DType::UInt64); }, "overflows"));
  EXPECT_TRUE(fails_with([] { fit_dtype(numbers("70000"), DType::Float16); }, "overflows"));
  EXPECT_TRUE(fails_with([] { fit_dtype(numbers("9223372036854775808.0"), DType::Int64); }, "overflows"));
  EXPECT_TRUE(fails_with([] { fit_dtype(numbers("2"), DType::Bool); }, "overflows"));
  EXPECT_TRUE(fails_with([] { fit_dtype(numbers("nan"), DType::Int32); }, "whole"));
}

TEST(Text, EscapesOnlyWhatCouldSteerATerminal) {
  EXPECT_EQ(escape_controls("größe/层 😀"), "größe/层 😀");
  EXPECT_EQ(escape_controls("a\x1b[0m\n\x7f"), "a\\x1b[0m\\x0a\\x7f");
  EXPECT_EQ(escape_controls("\xc2\x9b\xff\xe2\x80"), "\\xc2\\x9b\\xff\\xe2\\x80");
}

TEST(Json, DeepNestingIsHarmless) {
  const std::string text = R"({"a":)" + std::string(300'000, '[') + std::string(300'000, ']') + R"(,"b":"c"})";
  const auto texts = read_json_texts(std::as_bytes(std::span(text)));
  ASSERT_EQ(texts.size(), 1);
  EXPECT_EQ(texts[0].second, "c");
}

TEST(Json, IsValidForAnyValue) {
  EXPECT_EQ(json_text(Json(std::nan(""))), "null");
  EXPECT_EQ(json_text(Json(0.006F)), "0.006");
  EXPECT_EQ(json_text(Json("\xff\x1b\"")), R"("\ufffd\u001b\"")");
  EXPECT_EQ(json_text(Json(Shape())), "[]");
  EXPECT_EQ(json_text(Json::object({{"b", true}, {"a", 1}})), "{\n  \"b\": true,\n  \"a\": 1\n}");
}

}  // namespace
}  // namespace plumb::test
