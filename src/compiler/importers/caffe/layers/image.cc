#include "compiler/importers/caffe/layer.h"
#include "compiler/importers/formulas.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/resize.h"

namespace plumb::caffe {
namespace {

Expr image_input(Expr x) {
  require(x.rank() == 4, "it needs an input of four axes, not {}", x.type());
  return x;
}

/// An option with a value for each spatial axis. It is given once, once for each axis, or as STEM_h and STEM_w.
Ints per_axis(const Field& options, std::string_view key, const std::string& stem, int rank,
              std::optional<int64_t> fallback) {
  Ints values = options.integers(key);
  if (options.has(stem + "_h") || options.has(stem + "_w")) {
    require(values.empty(), "give either '{}' or '{}_h' and '{}_w'", key, stem, stem);
    values = {options.integer(stem + "_h", fallback), options.integer(stem + "_w", fallback)};
  }
  if (values.empty()) values = {options.integer(key, fallback)};
  if (values.size() == 1) values.resize(rank, values[0]);
  require(std::ssize(values) == rank, "'{}' has {} values for {} spatial axes", key, values.size(), rank);
  return values;
}

Window read_window(const Field& options, int rank) {
  require(rank > 0, "its input has no spatial axes");
  const Ints pads = per_axis(options, "pad", "pad", rank, 0);
  return {per_axis(options, "stride", "stride", rank, 1), per_axis(options, "dilation", "dilation", rank, 1), pads,
          pads};
}

enum class Filter { Plain, Depthwise, Transposed };

template <Filter kind>
Exprs convolution(const CaffeLayer& layer) {
  const Field& options = layer.options;
  const Expr first = layer.inputs(1)[0];
  if (layer.axis(1) != 1) fail(ErrorCode::Unsupported, "the channels must be on axis 1");
  options.ignore({"force_nd_im2col"});
  const Window window = read_window(options, first.rank() - 2);
  const int64_t channels = first.dim(1);
  const int64_t outputs = options.positive("num_output");
  const int64_t stated_groups = options.positive("group", 1);
  const int64_t groups = kind == Filter::Depthwise && stated_groups == 1 ? channels : stated_groups;
  require(groups > 0 && channels % groups == 0 && outputs % groups == 0,
          "{} groups do not divide {} inputs and {} outputs", groups, channels, outputs);
  Shape shape = kind == Filter::Transposed ? Shape{channels, outputs / groups} : Shape{outputs, channels / groups};
  for (const int64_t taps : per_axis(options, "kernel_size", "kernel", window.spatial_rank(), {})) {
    require(taps > 0, "the kernel's size must be positive, but is {}", taps);
    shape.push_back(taps);
  }
  const Expr filter = layer.blob(0, shape);
  const Expr bias = options.flag("bias_term", true) ? layer.blob(1, {outputs}) : Expr();
  const Op op = kind == Filter::Transposed ? Op(ConvTranspose{window, groups}) : Op(Conv{window, groups});
  Exprs tops;
  for (const Expr x : layer.bottoms) tops.push_back(x.apply(op, {filter, bias}));
  return tops;
}

Exprs pooling(const CaffeLayer& layer) {
  const Field& options = layer.options;
  const Expr x = layer.input();
  const std::string_view method = options.choice("pool", {"MAX", "AVE", "STOCHASTIC"}, "MAX");
  if (method == "STOCHASTIC") fail(ErrorCode::Unsupported, "stochastic pooling is not supported");
  Pool pool{method == "MAX" ? PoolKind::Max : PoolKind::Average, {}, read_window(options, x.rank() - 2)};
  const bool rounds_up = options.choice("round_mode", {"CEIL", "FLOOR"}, "CEIL") == "CEIL";
  pool.window.ceil_mode = options.flag("ceil_mode", rounds_up);
  pool.count_padding = method == "AVE";
  pool.with_indices = method == "MAX" && layer.top_count == 2;
  const bool is_global = options.flag("global_pooling");
  if (is_global && !pool.with_indices) {
    return {x.apply(Reduce{method == "MAX" ? ReduceKind::Max : ReduceKind::Mean}, {x.axes_from(2)})};
  }
  pool.kernel = is_global ? extents_of(x, 2) : per_axis(options, "kernel_size", "kernel", x.rank() - 2, {});
  Exprs tops = x.apply_all(pool);
  // The mask counts positions within each plane.
  if (pool.with_indices) tops[1] = (tops[1] % element_count(extents_of(x, 2))).cast(DType::Float32);
  return tops;
}

Expr resized(Expr x, Resize op, const Shape& size) {
  op.axes = {2, 3};
  return image_input(x).apply(op, {{}, {}, x.ints(size)});
}

/// DeepLab's and PSPNet's bilinear resize, whose corner pixels keep their places.
Exprs interp(const CaffeLayer& layer) {
  const Field& options = layer.options;
  Expr x = image_input(layer.inputs(1, 2)[0]);
  const int64_t before = options.integer("pad_beg", 0);
  const int64_t after = options.integer("pad_end", 0);
  require(before <= 0 && after <= 0, "'pad_beg' and 'pad_end' can only crop, so they must not be positive");
  x = x.pad(2, before, after).pad(3, before, after);
  Shape size = extents_of(x, 2);
  const int64_t shrink = options.positive("shrink_factor", 1);
  const int64_t zoom = options.positive("zoom_factor", 1);
  for (int64_t& extent : size) extent = checked_mul((extent - 1) / shrink, zoom) + 1;
  if (options.has("height") || options.has("width")) size = {options.positive("height"), options.positive("width")};
  if (layer.bottoms.size() == 2 && options.flag("use_blob_size", true)) size = extents_of(layer.bottoms[1], 2);
  return {resized(x, {ResizeMode::Linear, ResizeCoordinates::AlignCorners}, size)};
}

/// With one bottom, YOLO's nearest-neighbour enlargement. With a pooling mask too, SegNet's unpooling.
Exprs upsample(const CaffeLayer& layer) {
  const Field& options = layer.options;
  const Expr x = image_input(layer.inputs(1, 2)[0]);
  const float both = options.real("scale", 2);
  Shape size = extents_of(x, 2);
  for (const size_t i : {0, 1}) {
    const std::string axis = i == 0 ? "_h" : "_w";
    const float scale = options.real("scale" + axis, both);
    require(scale > 0 && scale < 1e6, "the scale must be positive and below a million, but is {}", scale);
    const auto enlarged = static_cast<int64_t>(static_cast<float>(size[i]) * scale);
    size[i] = options.positive("upsample" + axis, enlarged - (options.flag("pad_out" + axis) ? 1 : 0));
  }
  if (layer.bottoms.size() == 1) {
    return {resized(x, {ResizeMode::Nearest, ResizeCoordinates::Asymmetric, ResizeRounding::Floor}, size)};
  }
  const Expr zeros = x.number(0).expand({x.shape(0, 2), element_count(size)});
  const Expr positions = layer.bottoms[1].reshape({0, 0, -1}).cast(DType::Int64);
  return {zeros.apply(ScatterElements{2}, {positions, x.reshape({0, 0, -1})}).reshape({0, 0, size[0], size[1]})};
}

Exprs roi_pooling(const CaffeLayer& layer) {
  const Field& options = layer.options;
  const Exprs& in = layer.inputs(2, 2);
  return {max_roi_pool(image_input(in[0]), in[1].reshape({-1, 5}),
                       {options.positive("pooled_h"), options.positive("pooled_w")}, options.real("spatial_scale", 1))};
}

constexpr SourceLayer layers[] = {
    {"Convolution", "convolution_param", convolution<Filter::Plain>},
    {"ConvolutionDepthwise", "convolution_param", convolution<Filter::Depthwise>},
    {"Deconvolution", "convolution_param", convolution<Filter::Transposed>},
    {"DepthwiseConvolution", "convolution_param", convolution<Filter::Depthwise>},
    {"Interp", "interp_param", interp},
    {"Pooling", "pooling_param", pooling},
    {"ROIPooling", "roi_pooling_param", roi_pooling},
    {"Upsample", "upsample_param", upsample},
};

}  // namespace

Family image_layers() { return layers; }

}  // namespace plumb::caffe
