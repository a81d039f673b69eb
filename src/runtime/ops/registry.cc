#include "runtime/ops/registry.h"

#include "runtime/core/build_parts.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/custom.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/frame.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/sampling.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb {
namespace {

template <class... Operators>
std::vector<Op> kept_ops() {
  std::vector<Op> ops;
  const auto add = [&]<class T>() {
    if constexpr (has_part(T::name)) ops.push_back(T{});
  };
  (add.template operator()<Operators>(), ...);
  return ops;
}

const std::vector<Op>& registered_ops() {
  static const std::vector<Op> ops =
      kept_ops<Unary, Binary, Where, Cast, Conv, ConvTranspose, Pool, MatMul, BlockMatMul, Attention, CacheUpdate,
               CachedAttention, Reduce, ArgReduce, Cumulative, Softmax, Norm, Reshape, Flatten, Squeeze, Unsqueeze,
               ShapeOf, Transpose, Slice, Concat, Split, Expand, Tile, Pad, Gather, GatherElements, GatherNd,
               ScatterElements, ScatterNd, If, Assert, Loop, Range, Random, Resize, Recurrent, Quantize, Dequantize,
               QuantizedConv, QuantizedMatMul, QuantizedBinary, QuantizedAveragePool, QuantizedMean, Lookup, TopK,
               NonZero, Unique, NonMaxSuppression, GridSample, RoiAlign, SampleFrame, Dft, Determinant>();
  return ops;
}

}  // namespace

std::vector<Op> all_ops() { return registered_ops(); }

std::optional<Op> find_op(std::string_view name) {
  for (const Op& op : registered_ops()) {
    if (op.name() == name) return op;
  }
  if (has_part(Custom::name) && name == Custom::name) return Custom{};
  return std::nullopt;
}

}  // namespace plumb
