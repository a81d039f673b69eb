#include "compiler/pipeline/frame_inputs.h"

#include "compiler/pipeline/pixel_formats.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/graph/size_formula.h"

namespace plumb {
namespace {

template <class... Arguments>
void expect(bool holds, std::string_view message, const Arguments&... arguments) {
  if (!holds) fail(ErrorCode::InvalidArgument, message, arguments...);
}

void check_format(const InputFormat& format) {
  constexpr int64_t longest_side = 1 << 16;
  const bool resizes = format.resize != Resizing::None;
  const bool is_fixed = format.frame_width != 0 || format.frame_height != 0;
  expect(resizes || !is_fixed, "a frame size needs --resize stretch, letterbox or crop");
  expect(!is_fixed || (std::min(format.frame_width, format.frame_height) > 0 &&
                       std::max(format.frame_width, format.frame_height) <= longest_side),
         "a frame's sides are from 1 to {}, not {}x{}", longest_side, format.frame_width, format.frame_height);
  expect(!resizes || format.pixels != PixelFormat::Unchanged, "the format 'unchanged' cannot be resized");
  expect(format.pad_value >= 0 && format.pad_value <= 255, "the pad value is from 0 to 255, not {}", format.pad_value);
  expect(!format.separate_planes || stacks_planes(format.pixels),
         "only NV12, NV21 and I420 come as separate planes, not {}", enum_name(format.pixels));
  expect(!format.planar || !shares_chroma(format.pixels), "{} cannot be planar", enum_name(format.pixels));
}

}  // namespace

SourceImage SourceImage::of(const TensorInfo& input) {
  const std::vector<Dimension> shape = input.shape.value_or(std::vector<Dimension>());
  for (const int64_t channels : {3, 1}) {
    if (shape.size() == 4 && shape[1].size == channels) return {shape[0], shape[2], shape[3], channels, true};
    if (shape.size() == 4 && shape[3].size == channels) return {shape[0], shape[1], shape[2], channels, false};
  }
  fail(ErrorCode::InvalidArgument, "it is {}, but an input format needs NCHW or NHWC with 1 or 3 channels",
       describe_type(input));
}

std::vector<TensorInfo> frame_inputs(const TensorInfo& source, const InputFormat& format) {
  check_format(format);
  if (format.pixels == PixelFormat::Unchanged) return {source};
  const SourceImage image = SourceImage::of(source);
  const bool resizes = format.resize != Resizing::None;
  expect((image.height.size > 0 && image.width.size > 0) || !(resizes || shares_chroma(format.pixels)),
         "it is {}, but {} needs a fixed height and width; --shape fixes free ones", describe_type(source),
         resizes ? "resizing" : enum_name(format.pixels));
  const auto side = [&](const Dimension& own, int64_t given) {
    return !resizes ? own : given > 0 ? Dimension{given, {}} : Dimension();
  };
  const Dimension height = side(image.height, format.frame_height);
  const Dimension width = side(image.width, format.frame_width);
  // A free side is negative, and so leaves no remainder of 1.
  expect(
      !(shares_chroma(format.pixels) && width.size % 2 == 1) && !(stacks_planes(format.pixels) && height.size % 2 == 1),
      "a frame of {} has even sides, not {}x{}{}", enum_name(format.pixels), width.size, height.size,
      resizes ? "" : "; add --resize");

  const std::vector<std::string> names = plane_names(source.name, format);
  const auto shapes = plane_shapes(format, image.batch, height, width);
  std::vector<TensorInfo> inputs;
  for (size_t i = 0; i < names.size(); ++i) inputs.push_back({names[i], DType::UInt8, shapes[i]});
  if (!format.separate_planes) inputs[0].signature_name = source.signature_name;
  return inputs;
}

std::vector<SizeFormula> frame_conditions(const InputFormat& format, const std::vector<uint32_t>& positions) {
  using enum SizeOperation;
  if (format.resize == Resizing::None || format.frame_width > 0 || !shares_chroma(format.pixels)) return {};
  // Random inputs take the sizes of the example, which is a frame of 720p.
  const auto extent = [&](size_t plane, uint32_t axis, double share) {
    return SizeTerm{Extent, (axis == 1 ? 720 : 1280) * share, positions[plane], axis};
  };
  const auto is_multiple = [](const SizeTerm& size, double of) {
    return SizeFormula{{size, {Number, of}, {Modulo}, {Number, 0}, {Equal}}};
  };
  std::vector<SizeFormula> conditions;
  if (!format.separate_planes) conditions.push_back(is_multiple(extent(0, 2, 1), 2));
  if (!format.separate_planes && stacks_planes(format.pixels)) conditions.push_back(is_multiple(extent(0, 1, 1.5), 3));
  for (size_t plane = 1; plane < positions.size(); ++plane) {
    for (const uint32_t axis : {1, 2})
      conditions.push_back({{extent(plane, axis, 0.5), {Number, 2}, {Multiply}, extent(0, axis, 1), {Equal}}});
  }
  return conditions;
}

}  // namespace plumb
