#include "runtime/ops/frame.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

/// Keeps products of two sides far inside int64.
constexpr int64_t longest_side = int64_t{1} << 28;

/// A channel of one pixel of the frame, before it is resized.
double converted(const SampleFrame& op, const Inputs& in, int64_t image, int64_t y, int64_t x, int64_t channel) {
  double sum = op.colours[3 * op.channels() + channel];
  for (int i = 0; i < 3; ++i) {
    const Shape& plane = in[i].shape();
    const int64_t row = plane[1] == in[0].shape()[1] ? y : y / 2;
    const int64_t column = plane[2] == in[0].shape()[2] ? x : x / 2;
    const auto level = static_cast<uint8_t>(in[i].bytes()[(image * plane[1] + row) * plane[2] + column]);
    sum += op.colours[i * op.channels() + channel] *
           static_cast<double>(std::max<int64_t>(level, i == 0 ? op.least_level : 0));
  }
  return std::clamp(sum, 0.0, 255.0);
}

double resized(const SampleFrame& op, const Inputs& in, int64_t image, FrameTap row, FrameTap column, int64_t channel) {
  const auto along_row = [&](int64_t y) {
    return converted(op, in, image, y, column.low, channel) * (1 - column.high_share) +
           converted(op, in, image, y, column.high, channel) * column.high_share;
  };
  return along_row(row.low) * (1 - row.high_share) + along_row(row.high) * row.high_share;
}

}  // namespace

FramePlace FramePlace::of(const Tensor& four_integers) {
  const Ints place = to_ints(four_integers);
  return {place[0], place[1], place[2], place[3]};
}

FrameTap FrameTap::of(int64_t index, int64_t from, int64_t to) {
  const int64_t unit = 2 * to;
  const int64_t at = std::clamp<int64_t>((2 * index + 1) * from - to, 0, (from - 1) * unit);
  return {at / unit, ceil_div(at, unit), static_cast<double>(at % unit) / static_cast<double>(unit)};
}

std::array<std::array<float, 4>, 7> SampleFrame::as_quads() const {
  std::array<std::array<float, 4>, 7> quads{};
  for (int64_t c = 0; c < channels(); ++c) {
    for (int i = 0; i < 4; ++i) quads[i][c] = static_cast<float>(colours[i * channels() + c]);
    quads[4][c] = static_cast<float>(padding[c]);
    quads[5][c] = static_cast<float>(mean[c]);
    quads[6][c] = static_cast<float>(1 / deviation[c]);
  }
  return quads;
}

void SampleFrame::fields(FieldVisitor& visit) {
  visit("height", height);
  visit("width", width);
  visit("colours", colours);
  visit("padding", padding);
  visit("mean", mean);
  visit("deviation", deviation);
  visit("least_level", least_level);
}

Types SampleFrame::infer(const Operands& in) const {
  expect_inputs(in, 4, 4);
  require(channels() >= 1 && channels() <= 3 && colours.size() == 4 * padding.size() && mean.size() == padding.size() &&
              deviation.size() == padding.size(),
          "the attributes must describe one to three channels");
  require(least_level >= 0 && least_level <= 255, "{} is no level of a byte", least_level);
  const auto is_side = [](int64_t extent) { return extent > 0 && extent <= longest_side; };
  require(is_side(height) && is_side(width), "the image cannot be {}x{}", width, height);
  for (size_t i = 0; i < 3; ++i) expect_dtype(in, i, DType::UInt8);
  const Shape frame = shape_of_rank(in, 0, 3);
  const Shape chroma = shape_of_rank(in, 1, 3);
  expect_type(in, 2, DType::UInt8, chroma);
  for (const int axis : {1, 2}) {
    require(frame[axis] == unknown_dim || (is_side(frame[axis]) && (extents_fit(chroma[axis], frame[axis]) ||
                                                                    chroma[axis] == ceil_div(frame[axis], 2))),
            "planes of {} and {} make no frame", frame, chroma);
  }
  expect_type(in, 3, DType::Int64, {4});
  if (in.value(3) != nullptr) {
    const FramePlace place = FramePlace::of(*in.value(3));
    require(is_side(place.height) && is_side(place.width) && place.top > -place.height && place.top < height &&
                place.left > -place.width && place.left < width,
            "the resized frame misses the image");
  }
  return one_output(DType::Float32, Shape{same_extent(frame[0], chroma[0], "the batches"), height, width, channels()});
}

void SampleFrame::reference(const Inputs& in, Outputs out) const {
  const FramePlace place = FramePlace::of(in[3]);
  float* to = out[0].values<float>().data();
  for (int64_t pixel = 0; pixel < in[0].dim(0) * height * width; ++pixel) {
    const int64_t y = pixel / width % height - place.top;
    const int64_t x = pixel % width - place.left;
    const bool inside = y >= 0 && y < place.height && x >= 0 && x < place.width;
    const FrameTap row = FrameTap::of(y, in[0].dim(1), place.height);
    const FrameTap column = FrameTap::of(x, in[0].dim(2), place.width);
    for (int64_t c = 0; c < channels(); ++c) {
      const double level = inside ? resized(*this, in, pixel / width / height, row, column, c) : padding[c];
      *to++ = static_cast<float>((level - mean[c]) / deviation[c]);
    }
  }
}

}  // namespace plumb
