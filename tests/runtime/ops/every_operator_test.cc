#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <variant>

#include "plumb/error.h"
#include "runtime/core/convert.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/frame.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/op_testing.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/sampling.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/suppression.h"

namespace plumb::test {
namespace {

struct Sample {
  Op op;
  Tensors inputs;
};

/// A valid node of every operator, with its optional inputs.
std::vector<Sample> samples() {
  const Tensor x = counting({2, 4, 3});
  const Tensor image = counting({2, 2, 4, 3});
  const Tensor state = counting({4, 1});
  const Window window{{2}, {1}, {1}, {1}};
  const GraphPtr branch = single_node_graph(Unary{}, Type::of_rank(DType::Float32, 3));
  const auto quantized = [](const Shape& shape) { return convert(counting(shape), DType::Int8); };
  const QuantScale half{0.5, 3};
  const QuantizedResult result{DType::UInt8, {4, 100}, Rounding::FixedPoint, 90, 200};
  return {
      {QuantizedConv{{window, 2}, half, result},
       {quantized({2, 4, 3}), quantized({6, 2, 2}), convert(counting({6}), DType::Int32), counting({6}),
        quantized({6})}},
      {QuantizedMatMul{half, {DType::Int32}},
       {quantized({2, 4, 3}), quantized({3, 5}), {}, {}, quantized({}), quantized({1})}},
      {QuantizedBinary{BinaryKind::Sub, half, half, result}, {quantized({2, 4, 3}), quantized({4, 1})}},
      {QuantizedAveragePool{{.kind = PoolKind::Average, .kernel = {2}, .window = window}, half, result},
       {quantized({2, 4, 3})}},
      {QuantizedMean{false, half, result}, {quantized({2, 4, 3}), ints({0, -1})}},
      {Lookup{}, {quantized({2, 4, 3}), counting({256})}},
      {Unary{UnaryKind::Clip, 1, 5}, {x}},
      {Binary{BinaryKind::Mod}, {x, counting({4, 1})}},
      {Binary{BinaryKind::Div}, {ints({-7, 1}), ints({-1})}},
      {Where{}, {bools({1, 0, 1}), x, counting({})}},
      {Cast{DType::Int8}, {x}},
      {Conv{window, 2}, {x, counting({6, 2, 2}), counting({6})}},
      {Conv{Window::dense(1), 1, Layout::ChannelsLast}, {x, counting({1, 3, 1})}},
      {ConvTranspose{window, 2, Layout::ChannelsFirst, {1}}, {x, counting({4, 3, 2}), counting({6})}},
      {ConvTranspose{.window = window, .output_shape = {6}}, {x, counting({4, 1, 3})}},
      {Pool{.kernel = {2}, .window = window, .with_indices = true}, {x}},
      {Pool{.kind = PoolKind::Average, .kernel = {2}, .window = window, .count_padding = true}, {x}},
      {MatMul{}, {x, counting({3, 5}), counting({5})}},
      {BlockMatMul{}, {counting({2, 32}), counting({32, 5}), counting({5})}},
      {CacheUpdate{},
       {counting({2, 1, 3, 16}), counting({2, 1, 16, 16}), counting({1, 2, 4, 3}), counting({1, 2, 4, 5}),
        ints({}, {6})}},
      {CachedAttention{0.01, 5, true, 4},
       {counting({2, 1, 3, 16}), counting({2, 1, 16, 16}), counting({1, 4, 2, 3}), ints({}, {6}), counting({4}),
        counting({4, 3})}},
      {Attention{0.01}, {x, counting({5, 3}), counting({1, 5, 2}), counting({4, 1})}},
      {Reduce{ReduceKind::Mean, false}, {x, ints({0, -1})}},
      {Reduce{}, {x}},
      {ArgReduce{1}, {x}},
      {Cumulative{}, {x, ints({1})}},
      {Softmax{1}, {x}},
      {Norm{{1, 2}}, {x, counting({3}), counting({4, 1})}},
      {Reshape{}, {x, ints({0, -1, 2})}},
      {Flatten{2}, {x}},
      {Squeeze{}, {state, ints({1})}},
      {Squeeze{}, {state}},
      {Unsqueeze{}, {x, ints({0, -1})}},
      {ShapeOf{1}, {x}},
      {Transpose{{2, 0, 1}}, {x}},
      {Slice{}, {x, ints({3, 1}), ints({0, 9}), ints({1, 2}), ints({-2, 1})}},
      {Slice{}, {x, ints({1}), ints({2})}},
      {Concat{1}, {x, counting({2, 1, 3})}},
      {Split{1, 2}, {x, ints({1, 3})}},
      {Split{2, 2}, {x}},
      {Expand{}, {state, ints({2, 1, 3})}},
      {Tile{}, {x, ints({1, 2, 1})}},
      {Pad{}, {x, ints({1, -1}), floats({7}), ints({1})}},
      {Pad{PadMode::Reflect}, {x, ints({0, 1, 2, 0, -1, 1})}},
      {Gather{1}, {x, ints({1, 2}, {3, 0})}},
      {GatherElements{1}, {x, ints({1, 2, 1}, {3, 0})}},
      {GatherNd{1}, {x, ints({2, 1}, {3, 0})}},
      {ScatterElements{1}, {x, ints({1, 2, 1}, {3, 0}), counting({1, 2, 1})}},
      {ScatterNd{ScatterMode::Add}, {x, ints({1, 2}, {1, 3}), counting({1, 3})}},
      {If{branch, branch}, {bools({1}), x}},
      {Assert{"it holds"}, {Tensor::scalar(true), x}},
      {Loop{summing_body(), 1}, {ints({4}), bools({1}), ints({}, {0}), ints({}, {5})}},
      {Range{}, {ints({1}), ints({9}), ints({2})}},
      {Random{}, {ints({2, 3})}},
      {Resize{.mode = ResizeMode::Cubic, .antialias = true}, {x, {}, floats({1, 0.5, 2})}},
      {Resize{.coordinates = ResizeCoordinates::TfCropAndResize, .aspect = ResizeAspect::NotLarger, .axes = {1, 2}},
       {x, floats({0, 0, 2, 1}), counting({0}), ints({8, 9})}},
      {Recurrent{},
       {x, counting({3, 4}), counting({1, 4}), counting({4}), counting({4}), ints({2, 1, 0, 2}), state, state,
        counting({3})}},
      {Recurrent{CellKind::Gru}, {x, counting({3, 3}), counting({1, 3})}},
      {Quantize{}, {x, floats({1, 2, 3, 4}), ints({4}, {0, 1, 2, 3}, DType::UInt8)}},
      {Dequantize{1, 3}, {convert(x, DType::Int8), counting({2, 2, 3}), Tensor::zeros(DType::Int8, {2, 2, 3})}},
      {TopK{1}, {x, ints({2})}},
      {NonZero{}, {x}},
      {Unique{1}, {x}},
      {NonMaxSuppression{}, {counting({2, 3, 4}), x, ints({2}), floats({0.5}), floats({1})}},
      {GridSample{ResizeMode::Cubic, GridPadding::Reflection}, {image, counting({2, 1, 3, 2})}},
      {SampleFrame{3, 4, {1, 0.5, -0.5, 3}, {114}, {10}, {2}},
       {convert(x, DType::UInt8), Tensor::zeros(DType::UInt8, {2, 2, 2}), Tensor::zeros(DType::UInt8, {2, 2, 2}),
        ints({-1, 1, 5, 2})}},
      {RoiAlign{2, 3}, {image, counting({2, 4}), ints({1, 0})}},
      {Dft{false, true}, {counting({2, 5, 1}), ints({6}), ints({1})}},
      {Dft{true, true}, {counting({2, 3, 2}), {}, ints({1})}},
      {Determinant{}, {counting({3, 2, 2})}},
  };
}

/// Saves attributes by name, or loads them.
class FieldStore final : public FieldVisitor {
 public:
  bool loading = false;

 private:
  void integer(std::string_view name, int64_t& value) override { exchange(name, value); }
  void real(std::string_view name, double& value) override { exchange(name, value); }
  void integers(std::string_view name, Ints& value) override { exchange(name, value); }
  void reals(std::string_view name, std::vector<double>& value) override { exchange(name, value); }
  void text(std::string_view name, std::string& value) override { exchange(name, value); }
  void graph(std::string_view name, GraphPtr& value) override { exchange(name, value); }

  template <class T>
  void exchange(std::string_view name, T& value) {
    if (loading) {
      value = std::get<T>(fields_.at(name));
    } else {
      EXPECT_TRUE(fields_.emplace(name, value).second) << "two attributes are named " << name;
    }
  }

  std::map<std::string_view, std::variant<int64_t, double, Ints, std::vector<double>, std::string, GraphPtr>> fields_;
};

/// Now and then replaces a number with an awkward one.
class Damager final : public FieldVisitor {
 public:
  explicit Damager(uint64_t seed) : rng_(seed) {}

  Sample damaged(const Sample& sample) {
    Sample result{sample.op.visit(*this), sample.inputs};
    // The same change to every input keeps them consistent, and so reaches the kernel.
    const int64_t old_extent = random_int(rng_, 1, 8);
    const int64_t new_extent = random_int(rng_, 0, 1);
    const DType float_type = one_in(4) ? any_dtype() : DType::Float32;
    for (Tensor& input : result.inputs) {
      if (!input) continue;
      Shape shape = input.shape();
      std::replace(shape.begin(), shape.end(), old_extent, new_extent);
      if (shape != input.shape()) input = Tensor::zeros(input.dtype(), shape);
      if (input.dtype() == DType::Float32) input = convert(input, float_type);
      if (one_in(4)) input = damaged(input);
    }
    if (one_in(20)) result.inputs.resize(random_int(rng_, 0, 5), counting({1}));
    return result;
  }

 private:
  bool one_in(int64_t chances) { return random_int(rng_, 1, chances) == 1; }
  DType any_dtype() { return static_cast<DType>(random_int(rng_, 0, dtype_count - 1)); }

  int64_t awkward_integer() {
    static constexpr std::array<int64_t, 5> extremes = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, int64_t{1} << 40};
    return one_in(2) ? random_int(rng_, -3, 5) : extremes[rng_() % extremes.size()];
  }

  double awkward_real() {
    static constexpr std::array extremes = {nan, inf, -inf, 0.0, -1.0, 1e30, 1e-30};
    return extremes[rng_() % extremes.size()];
  }

  Tensor damaged(const Tensor& tensor) {
    if (one_in(8)) return {};
    if (one_in(8)) return convert(tensor, any_dtype());
    if (one_in(3) || tensor.size() == 0) {
      Shape shape = tensor.shape();
      shape.resize(std::max<int64_t>(tensor.rank() + random_int(rng_, -1, 1), 0), 1);
      for (int64_t& extent : shape) extent = one_in(3) ? random_int(rng_, 0, 4) : extent;
      return random_tensor(rng_, shape, tensor.dtype(), 0, 2);
    }
    const Tensor value = is_float(tensor.dtype()) ? Tensor::scalar(awkward_real()) : Tensor::scalar(awkward_integer());
    Tensor copy = tensor.clone();
    std::byte* element = copy.bytes() + random_int(rng_, 0, copy.size() - 1) * size_of(copy.dtype());
    convert_elements(value.dtype(), value.bytes(), copy.dtype(), element, 1);
    return copy;
  }

  void integer(std::string_view /*name*/, int64_t& value) override { value = one_in(6) ? awkward_integer() : value; }
  void real(std::string_view /*name*/, double& value) override { value = one_in(6) ? awkward_real() : value; }
  void graph(std::string_view /*name*/, GraphPtr& value) override { value = one_in(20) ? nullptr : value; }
  void integers(std::string_view name, Ints& values) override {
    if (one_in(30)) values.resize(random_int(rng_, 0, 3), 1);
    for (int64_t& value : values) integer(name, value);
  }

  Rng rng_;
};

std::vector<Known> partly_forgotten(Rng& rng, const Tensors& inputs) {
  std::vector<Known> known(inputs.begin(), inputs.end());
  for (Known& input : known) {
    if (!input.type || random_int(rng, 0, 1) == 0) continue;
    input.value = {};
    for (int64_t& extent : *input.type->shape) extent = random_int(rng, 0, 2) == 0 ? unknown_dim : extent;
    if (random_int(rng, 0, 4) == 0) input.type->shape.reset();
  }
  return known;
}

/// Whatever a rule knows from a part of the inputs must hold for the results.
void expect_sound_types(Rng& rng, const Sample& sample, const Tensors& outputs) {
  const Types types = infer(sample.op, partly_forgotten(rng, sample.inputs));
  ASSERT_EQ(types.size(), outputs.size());
  for (size_t i = 0; i < types.size(); ++i) {
    EXPECT_TRUE(fits(types[i], Type::of(outputs[i]))) << format("{}: {} for {}", sample.op, types[i], outputs[i]);
  }
}

/// Nothing if the node is refused, or too large or long to run in a test.
std::optional<Tensors> try_evaluate(const Sample& sample) {
  try {
    for (const Type& type : infer(sample.op, {sample.inputs.begin(), sample.inputs.end()})) {
      if (type.shape && element_count(*type.shape) > 10000) return std::nullopt;
    }
    const bool is_loop = sample.op.as<Loop>() != nullptr;
    if (is_loop && (!sample.inputs[0] || to_ints(sample.inputs[0]).front() > 100)) return std::nullopt;
    return sample.op.evaluate(sample.inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

TEST(EveryOperator, IsRegisteredOnceAndHasASample) {
  std::multiset<std::string_view> registered;
  for (const Op& op : all_ops()) registered.insert(op.name());
  std::set<std::string_view> sampled;
  for (const Sample& sample : samples()) sampled.insert(sample.op.name());
  EXPECT_TRUE(std::equal(registered.begin(), registered.end(), sampled.begin(), sampled.end()));
  EXPECT_FALSE(find_op("conv").has_value());
}

TEST(EveryOperator, IsRebuiltFromItsFields) {
  for (const Sample& sample : samples()) {
    FieldStore store;
    sample.op.visit(store);
    store.loading = true;
    const Op rebuilt = find_op(sample.op.name()).value().visit(store);
    EXPECT_EQ(to_string(rebuilt), to_string(sample.op));
    EXPECT_TRUE(gives(rebuilt, sample.inputs, run(sample.op, sample.inputs), 0));
  }
}

TEST(EveryOperator, IsStaticGivenTypesAndShapeOperands) {
  const std::set data_dependent = {If::name, Loop::name, NonZero::name, Unique::name, NonMaxSuppression::name};
  for (const Sample& sample : samples()) {
    if (data_dependent.contains(sample.op.name())) continue;
    std::vector<Known> known(sample.inputs.begin(), sample.inputs.end());
    for (size_t i = 0; i < known.size(); ++i) {
      if (!sample.op.is_shape_operand(i)) known[i].value = {};
    }
    for (const Type& type : infer(sample.op, known)) EXPECT_TRUE(type.is_static()) << to_string(sample.op);
  }
}

TEST(EveryOperator, NeverClaimsAWrongExtent) {
  Rng rng(1);
  for (const Sample& sample : samples()) {
    const Tensors outputs = sample.op.evaluate(sample.inputs);
    for (int trial = 0; trial < 100; ++trial) expect_sound_types(rng, sample, outputs);
  }
}

TEST(EveryOperator, RefusesADamagedNodeOrRunsItSoundly) {
  Rng rng(2);
  Damager damager(3);
  for (const Sample& sample : samples()) {
    int accepted = 0;
    for (int trial = 0; trial < 400; ++trial) {
      const Sample damaged = damager.damaged(sample);
      const std::optional<Tensors> outputs = try_evaluate(damaged);
      if (!outputs) continue;
      ++accepted;
      EXPECT_NO_THROW(expect_sound_types(rng, damaged, *outputs)) << to_string(damaged.op);
    }
    EXPECT_GT(accepted, 0) << to_string(sample.op);
  }
}

}  // namespace
}  // namespace plumb::test
