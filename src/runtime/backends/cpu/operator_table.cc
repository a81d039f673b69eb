#include <algorithm>
#include <array>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/int8/steps.h"
#include "runtime/backends/cpu/panels/steps.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/frame.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/sampling.h"
#include "runtime/ops/selection.h"

namespace plumb::cpu {
namespace {

constexpr Lower if_kept(std::string_view part, Lower lower) { return has_part(part) ? lower : nullptr; }
constexpr Lower of_any_type(Lower lower) { return if_kept("any_arithmetic", lower); }
/// For a shortcut that too few models meet to be worth its size in a small build.
constexpr Lower unless_selective(Lower lower) { return is_selective_build ? nullptr : lower; }

/// Patterns of several nodes, which are tried before the first node's own row.
constexpr Lower fusions[] = {if_kept("Norm", lower_image_norm), if_kept("Concat", lower_shuffle),
                             if_kept("Conv", lower_scaled_pointwise), if_kept("Quantize", int8::lower_scaled_quantize)};

/// The integer kernels take no empty tensors.
template <Lower IntegerLowering>
bool if_filled(Lowering& plan, const Node& node) {
  return element_count(plan.shape(node.inputs[0])) > 0 && element_count(plan.shape(node.outputs[0])) > 0 &&
         IntegerLowering(plan, node);
}

/// The first lowering that takes the node is used. If none does, the reference kernel runs.
struct Row {
  std::string_view op;
  std::array<Lower, 5> lowerings;

  constexpr Row(std::string_view name, std::array<Lower, 5> all)
      : op(name), lowerings(has_part(name) ? all : std::array<Lower, 5>{}) {}
};

constexpr Row rows[] = {
    {Unary::name, {lower_elementwise, of_any_type(lower_any_elementwise)}},
    {Binary::name, {lower_elementwise, of_any_type(lower_any_elementwise)}},
    {Where::name, {lower_any_elementwise}},
    {Cast::name, {lower_any_elementwise}},
    {Conv::name,
     {if_kept("narrow_depthwise", lower_plane_depthwise), unless_selective(lower_plane_pointwise), lower_convolution}},
    {ConvTranspose::name, {lower_plane_transposed, lower_narrow_transposed, lower_conv_transpose}},
    {Pool::name,
     {lower_line_pool, lower_plane_group_pool, lower_convolution, if_kept("integers", if_filled<int8::lower_pool>),
      of_any_type(lower_any_pool)}},
    {MatMul::name, {if_kept("weight_formats", panels::lower_product), lower_matmul, of_any_type(lower_any_product)}},
    {BlockMatMul::name, {panels::lower_product}},
    {CacheUpdate::name, {panels::lower_cache_update}},
    {CachedAttention::name, {panels::lower_cached_attention}},
    {Attention::name, {lower_attention}},
    {Recurrent::name, {lower_recurrent}},
    {Reduce::name, {lower_reduce, of_any_type(lower_along_axis)}},
    {ArgReduce::name, {lower_arg_reduce, lower_along_axis}},
    {Cumulative::name, {lower_running_sums, lower_along_axis}},
    {TopK::name, {lower_along_axis}},
    {Softmax::name, {lower_column_softmax, lower_softmax}},
    {Norm::name, {lower_norm}},
    {Resize::name, {lower_resize, lower_nearest, of_any_type(lower_byte_resize)}},
    {SampleFrame::name, {lower_frame}},
    {GridSample::name, {lower_grid_sample}},
    {RoiAlign::name, {lower_roi_align}},
    {Dft::name, {lower_dft}},
    {Range::name, {lower_range}},
    {Gather::name, {if_kept("weight_formats", panels::lower_gather), lower_gather}},
    {GatherElements::name, {lower_picks}},
    {GatherNd::name, {lower_picks}},
    {ScatterElements::name, {lower_picks}},
    {ScatterNd::name, {lower_picks}},
    {Quantize::name, {if_filled<int8::lower_quantize>, if_filled<int8::lower_wide_quantize>}},
    {Dequantize::name, {if_filled<int8::lower_rescale>, if_filled<int8::lower_dequantize>}},
    {QuantizedConv::name, {lower_convolution}},
    {QuantizedMatMul::name, {if_filled<int8::lower_matmul>}},
    {QuantizedBinary::name, {if_filled<int8::lower_binary>}},
    {QuantizedAveragePool::name, {if_filled<int8::lower_pool>}},
    {QuantizedMean::name, {if_filled<int8::lower_mean>}},
    {Lookup::name, {if_filled<int8::lower_lookup>}},
};

}  // namespace

void lower_node(Lowering& plan, const Node& node) {
  const auto takes = [&](Lower lower) { return lower != nullptr && lower(plan, node); };
  if (std::ranges::any_of(fusions, takes) || lower_movement(plan, node)) return;
  const Row* row = std::ranges::find(rows, node.op.name(), &Row::op);
  if (row == std::end(rows) || !std::ranges::any_of(row->lowerings, takes)) lower_on_host(plan, node);
}

}  // namespace plumb::cpu
