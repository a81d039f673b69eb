#include "compiler/files/pixels.h"

#include <limits>

#include "compiler/files/image.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

template <class Sample>
void convert_channels(const Tensor& from, Tensor& to) {
  const int64_t stored = from.dim(2);
  const int64_t wanted = to.dim(2);
  const int64_t colour_step = stored >= 3 ? 1 : 0;
  const Sample* in = from.values<Sample>().data();
  Sample* out = to.values<Sample>().data();
  for (int64_t pixel = 0; pixel < from.dim(0) * from.dim(1); ++pixel, in += stored, out += wanted) {
    // With stb's weights, so that a picture gives the same grey in every format.
    if (wanted == 1) out[0] = static_cast<Sample>((77 * in[0] + 150 * in[colour_step] + 29 * in[2 * colour_step]) >> 8);
    for (int64_t c = 0; wanted >= 3 && c < 3; ++c) out[c] = in[c * colour_step];
    if (wanted == 4) out[3] = stored % 2 == 0 ? in[stored - 1] : std::numeric_limits<Sample>::max();
  }
}

}  // namespace

void refuse_damaged_picture(std::string_view reason) {
  fail(ErrorCode::InvalidArgument, "the image is truncated, damaged or of a rare kind ({}); save it again as PNG",
       reason);
}

void check_pixel_count(int64_t width, int64_t height) {
  if (height > 0 && width > image_pixel_limit / height) {
    fail(ErrorCode::LimitExceeded, "an image of {}x{} is past the limit of {} pixels", width, height,
         image_pixel_limit);
  }
}

Tensor with_channels(const Tensor& pixels, int channels) {
  if (pixels.dim(2) == channels) return pixels;
  Tensor result = Tensor::uninitialized(pixels.dtype(), {pixels.dim(0), pixels.dim(1), channels});
  (pixels.dtype() == DType::UInt16 ? convert_channels<uint16_t> : convert_channels<uint8_t>)(pixels, result);
  return result;
}

}  // namespace plumb
