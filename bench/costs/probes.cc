#include "probes.h"

#include <memory>

#include "runtime/backends/cpu/costs.h"
#include "runtime/backends/cpu/int8/kernels/kernels.h"
#include "runtime/backends/cpu/isa.h"
#include "runtime/core/convert.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/quantized.h"
#include "runtime/plan/executor.h"

namespace plumb::cpu {
namespace {

constexpr int64_t side = 16;
constexpr int64_t pixels = side * side;
constexpr int64_t channels = 64;
constexpr int64_t elements = pixels * channels;
constexpr int64_t tiles = 4;
constexpr int64_t points = 36;

/// Runs a graph of one integer node, with an image of `depth` channels as its input.
std::function<void()> integer_step(const Kernels& kernels, int64_t depth,
                                   const std::function<ValueId(Builder&, ValueId)>& add) {
  Graph graph;
  Builder builder(graph);
  const Shape shape = {1, side, side, depth};
  const DType dtype = kernels.integer->signed_bytes ? DType::Int8 : DType::UInt8;
  graph.add_output(add(builder, graph.add_input({dtype, shape})));
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(make_backend(kernels, 1));
  return [executor = std::make_shared<Executor>(std::make_shared<Graph>(graph), std::move(backends)),
          inputs = std::vector{Tensor::zeros(dtype, shape)},
          outputs = std::vector<Tensor>(1)]() mutable { executor->run(inputs, outputs); };
}

/// Weights past 127 make it a layer of int16.
std::function<void()> integer_layer(const Kernels& kernels, const Shape& filter, int64_t groups, int32_t weight) {
  return integer_step(kernels, filter[1] * groups, [&](Builder& builder, ValueId x) {
    const int64_t pad = filter[2] / 2;
    const QuantizedConv op{{{{1, 1}, {1, 1}, {pad, pad}, {pad, pad}}, groups, Layout::ChannelsLast}, {}, {DType::Int8}};
    const Tensor weights = Tensor::from(filter, std::vector(element_count(filter), weight));
    return builder.add(op, {x, builder.constant(convert(weights, DType::UInt8))});
  });
}

}  // namespace

std::vector<Probe> probes_of(const Kernels& kernels) {
  constexpr int64_t room = 4 * elements;
  const Tensor memory = Tensor::from<float>({3, room}, std::vector(3 * room, 0.5F));
  float* a = reinterpret_cast<float*>(Tensor(memory).bytes());
  float* b = a + room;
  float* c = b + room;
  const ConstRows in{a, channels};
  const Rows out{c, channels};
  const Extent extent{pixels / 8, channels};
  const int64_t few = elements / 8;
  const Slide slide{side, side, 3, 1, 1, 1, 1};
  const WinogradTiles some_tiles{4, slide, slide, 5, tiles};
  const PointMatrices sums{b, tiles * panel_columns + 16, panel_columns};
  const int8::Kernels& integers = *kernels.integer;
  const int8::TilePixels tile{{reinterpret_cast<uint8_t*>(c), 2 * channels}, 12 * channels, {4, 4}, channels};
  const int8::Bytes tile_points{reinterpret_cast<uint8_t*>(b), 4 * channels};
  const int8::Scaling scaling{.finish = int8::Finish::HalfEven, .bias = reinterpret_cast<int32_t*>(a), .factor = a};
  const Kernels* k = &kernels;
  const int64_t lanes = kernels.lanes;
  // The transforms work on what fits the L1 cache.
  constexpr int64_t slice = 24;
  const auto transform_filter = [=] {
    for (int row = 0; row < 6; ++row)
      k->winograd_filter(4, a, slice * panel_columns, slice, row, {c, slice * panel_columns + 16, panel_columns});
  };
  std::vector<Probe> probes = {
      // It keeps the memory for all the others.
      {"multiply_add", 48 * 256 * channels / lanes,
       [=, kept = memory] {
         k->gemm({{a, 256, 256}, b, 256 * panel_columns, out, {48, channels}});
       }},
      {"winograd_input", tiles * points * 32 / lanes,
       [=] {
         k->winograd_input(some_tiles, in, side * channels, 32, {c, tiles * 32 + 16, 32});
       }},
      {"winograd_output", tiles * points * panel_columns / lanes,
       [=] {
         k->winograd_output(some_tiles, sums, {out, panel_columns, a});
       }},
      {"winograd_filter", points * slice * panel_columns / lanes, transform_filter},
      {"copy", elements,
       [=] {
         k->transpose(in, {c, pixels}, {pixels, channels});
       }},
      {"arithmetic", few,
       [=] {
         k->arithmetic(Arithmetic::Add, {a, channels}, {b, channels}, out, extent);
       }},
      {"function", few, [=] { k->activate({Function::Silu}, in, out, extent); }},
      {"window_tap", 9 * elements,
       [=] {
         k->window({WindowKind::Depthwise,
                    slide,
                    slide,
                    0,
                    side,
                    channels,
                    in,
                    side * channels,
                    INT64_MAX,
                    out,
                    {b, channels}});
       }},
      {"reduction", elements,
       [=] {
         k->reduce_rows(Reduction::Sum, in, {pixels, channels}, 1, c);
       }},
      {"softmax", few, [=] { k->softmax(in, out, extent); }},
      {"norm", few,
       [=] {
         k->norm({in, out, extent, 1, true, b, b});
       }},
      {"int8_multiply_add", elements * 256, integer_layer(kernels, {channels, 256, 1, 1}, 1, 1)},
      {"int16_multiply_add", elements * 256, integer_layer(kernels, {channels, 256, 1, 1}, 1, 200)},
      {"int16_winograd_input", channels, [=] { integers.winograd_input(tile, tile_points); }},
      {"int16_winograd_output", channels,
       [=] {
         integers.winograd_output({tile_points.data, tile_points.stride}, scaling, 0, tile);
       }},
      {"int8_window_tap", 9 * elements, integer_layer(kernels, {channels, 1, 3, 3}, channels, 1)},
      {"int8_arithmetic", elements,
       integer_step(kernels, channels,
                    [](Builder& builder, ValueId x) {
                      return builder.add(QuantizedBinary{.result = {DType::Int8}}, {x, x});
                    })},
      {"int8_copy", elements,
       [=] {
         integers.prepare({tile_points.data, channels}, 0x80, false, {tile.pixels.data, channels}, {pixels, channels});
       }},
  };
  if (probes.size() * sizeof(double) != sizeof(Costs)) throw std::logic_error("a field of Costs has no probe");
  return probes;
}

}  // namespace plumb::cpu
