#include "compiler/files/wav.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/files/exif.h"
#include "compiler/files/fit.h"
#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

namespace plumb {
namespace {

[[noreturn]] void refuse(std::string_view reason) {
  fail(ErrorCode::InvalidArgument, "the WAV file {}; save it again as 16-bit PCM", reason);
}

/// A chunk is a name, a length and the content, padded to an even size.
std::string_view find_chunk(std::string_view file, std::string_view name) {
  for (size_t at = 12; at + 8 <= file.size();) {
    const size_t length = read_integer(file, at + 4, 4, false);
    const size_t left = file.size() - at - 8;
    if (file.substr(at, 4) == name) {
      // A program that writes to a pipe cannot go back to fill in the length, and leaves 0 or a huge one.
      if (length == 0 || length >= 0x7fff0000) return file.substr(at + 8);
      if (length > left) refuse("is truncated");
      return file.substr(at + 8, length);
    }
    if (length > left) break;
    at += 8 + length + length % 2;
  }
  refuse(format("has no '{}' chunk", name));
}

/// float64 [frames, channels], from -1 to 1.
Tensor decode_wav(std::string_view file) {
  enum { Pcm = 1, Float = 3, Extensible = 0xfffe };
  const std::string_view header = find_chunk(file, "fmt ");
  const auto field = [&](size_t at) { return read_integer(header, at, 2, false); };
  const size_t coding = field(field(0) == Extensible ? 24 : 0);
  const size_t channels = field(2);
  if (coding != Pcm && coding != Float) refuse(format("is compressed (format {})", coding));
  const size_t width = channels == 0 ? 0 : field(12) / channels;
  if (coding == Float ? width != 4 && width != 8 : width == 0 || width > 4) refuse("has a damaged header");

  const std::string_view data = find_chunk(file, "data");
  const auto frames = static_cast<int64_t>(data.size() / (width * channels));
  if (frames == 0) refuse("holds no samples");
  Tensor sound = Tensor::uninitialized(DType::Float64, {frames, static_cast<int64_t>(channels)});
  const char* next = data.data();
  for (double& sample : sound.values<double>()) {
    // At the top of 64 bits, where integers of every width have one scale.
    uint64_t bits = 0;
    std::copy_n(next, width, reinterpret_cast<char*>(&bits) + sizeof bits - width);
    next += width;
    if (coding == Float) {
      sample = width == 8 ? std::bit_cast<double>(bits) : std::bit_cast<float>(static_cast<uint32_t>(bits >> 32));
    } else {
      sample = static_cast<double>(static_cast<int64_t>(width == 1 ? bits ^ (uint64_t{1} << 63) : bits)) * 0x1p-63;
    }
  }
  return sound;
}

/// The axis that is as long as the sound, or else the last free one, or else the longest.
size_t time_axis(const Shape& declared, int64_t frames) {
  auto found = std::find(declared.rbegin(), declared.rend(), frames);
  if (found == declared.rend()) found = std::max_element(declared.rbegin(), declared.rend());
  constexpr int64_t most_channels = 16;
  if (*found != frames && *found <= most_channels && !is_static(declared))
    found = std::find(declared.rbegin(), declared.rend(), unknown_dim);
  return declared.rend() - found - 1;
}

Tensor stored_as(Tensor sound, const TensorInfo& input) {
  if (is_float(input.dtype) || input.quantization) return quantized(sound, input);
  // Wider integers take 16-bit samples too, as the models that ask for int32 do.
  const double half_range = size_of(input.dtype) == 1 ? 128 : 32768;
  for (double& sample : sound.values<double>()) {
    sample = std::clamp(std::nearbyint(sample * half_range), -half_range, half_range - 1) +
             (is_unsigned(input.dtype) ? half_range : 0);
  }
  return fit_dtype(sound, input.dtype);
}

}  // namespace

bool looks_like_wav(std::span<const std::byte> bytes) {
  const std::string_view file = as_text(bytes);
  return file.size() >= 12 && (file.starts_with("RIFF") || file.starts_with("RF64")) && file.substr(8, 4) == "WAVE";
}

Tensor read_wav_input(std::span<const std::byte> bytes, const TensorInfo& input) {
  if (!looks_like_wav(bytes)) refuse("does not begin as one");
  const Tensor sound = decode_wav(as_text(bytes));
  const int64_t frames = sound.dim(0);
  const int64_t channels = sound.dim(1);
  Shape shape = declared_extents(input).value_or(Shape{1, unknown_dim});
  if (shape.empty()) fail(ErrorCode::InvalidArgument, "a sound does not fit an input of one value");
  const size_t time = time_axis(shape, frames);
  if (shape[time] != unknown_dim && shape[time] != frames) {
    fail(ErrorCode::InvalidArgument, "the sound has {} samples, but the input takes {}; cut, pad or resample it",
         frames, shape[time]);
  }
  shape[time] = 1;
  std::replace(shape.begin(), shape.end(), unknown_dim, int64_t{1});
  const auto widest = static_cast<size_t>(std::max_element(shape.begin(), shape.end()) - shape.begin());
  const int64_t kept = element_count(shape);
  if (kept != 1 && (kept != channels || shape[widest] != channels))
    fail(ErrorCode::InvalidArgument, "the sound has {} channel(s), but the input takes {} values at a time", channels,
         kept);
  shape[time] = frames;

  Tensor result = Tensor::zeros(DType::Float64, shape);
  const std::span<const double> in = sound.values<double>();
  const std::span<double> out = result.values<double>();
  for (int64_t i = 0; i < sound.size(); ++i) {
    const int64_t frame = i / channels;
    if (kept == 1) out[frame] += in[i] / static_cast<double>(channels);
    if (kept > 1) out[widest > time ? i : i % channels * frames + frame] = in[i];
  }
  return stored_as(result, input);
}

}  // namespace plumb
