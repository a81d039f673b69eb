#include "ops/registry.h"

#include "ops/control_flow.h"
#include "ops/convolution.h"
#include "ops/custom.h"
#include "ops/elementwise.h"
#include "ops/generate.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/numeric.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/quantized.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "ops/sampling.h"
#include "ops/selection.h"

namespace plumb {
namespace {

const std::vector<Op>& registered_ops() {
  static const std::vector<Op> ops = {
      Unary{},
      Binary{},
      Where{},
      Cast{},
      Conv{},
      ConvTranspose{},
      Pool{},
      MatMul{},
      Attention{},
      Reduce{},
      ArgReduce{},
      Cumulative{},
      Softmax{},
      Norm{},
      Reshape{},
      Flatten{},
      Squeeze{},
      Unsqueeze{},
      ShapeOf{},
      Transpose{},
      Slice{},
      Concat{},
      Split{},
      Expand{},
      Tile{},
      Pad{},
      Gather{},
      GatherElements{},
      GatherNd{},
      ScatterElements{},
      ScatterNd{},
      If{},
      Assert{},
      Loop{},
      Range{},
      Random{},
      Resize{},
      Recurrent{},
      Quantize{},
      Dequantize{},
      QuantizedConv{},
      QuantizedMatMul{},
      QuantizedBinary{},
      QuantizedAveragePool{},
      QuantizedMean{},
      Lookup{},
      TopK{},
      NonZero{},
      Unique{},
      NonMaxSuppression{},
      GridSample{},
      RoiAlign{},
      Dft{},
      Determinant{},
  };
  return ops;
}

}  // namespace

std::vector<Op> all_ops() { return registered_ops(); }

std::optional<Op> find_op(std::string_view name) {
  for (const Op& op : registered_ops()) {
    if (op.name() == name) return op;
  }
  if (name == Custom::name) return Custom{};
  return std::nullopt;
}

}  // namespace plumb
