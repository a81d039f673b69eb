#include "compiler/files/netpbm.h"

#include <algorithm>
#include <charconv>

#include "compiler/files/exif.h"
#include "compiler/files/pixels.h"

namespace plumb {
namespace {

constexpr std::string_view blanks = " \t\r\n\v\f";

/// Takes the next number off `rest`, after any blanks and comments.
uint32_t take_number(std::string_view& rest, size_t most_digits = std::string_view::npos) {
  for (;;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
    if (!rest.starts_with('#')) break;
    rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
  }
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + std::min(rest.size(), most_digits), number);
  if (error != std::errc()) refuse_damaged_picture("a number is missing");
  rest.remove_prefix(end - rest.data());
  return number;
}

}  // namespace

bool is_netpbm(std::string_view file) {
  return file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' &&
         (blanks.find(file[2]) != std::string_view::npos || file[2] == '#');
}

Tensor decode_netpbm(std::string_view file) {
  const bool is_text = file[1] <= '3';
  const bool is_bitmap = file[1] == '1' || file[1] == '4';
  const int64_t channels = file[1] == '3' || file[1] == '6' ? 3 : 1;
  std::string_view rest = file.substr(2);
  const int64_t width = take_number(rest);
  const int64_t height = take_number(rest);
  const uint64_t largest = is_bitmap ? 1 : take_number(rest);
  if (width == 0 || height == 0 || largest == 0 || largest > UINT16_MAX) refuse_damaged_picture("its header is wrong");
  check_pixel_count(width, height);

  const size_t sample_bytes = largest > UINT8_MAX ? 2 : 1;
  const size_t row_bytes = is_bitmap ? (width + 7) / 8 : width * channels * sample_bytes;
  const size_t least_bytes = is_text ? width * height * channels : row_bytes * height;
  if (rest.size() <= least_bytes) refuse_damaged_picture("rows are missing");
  // One blank ends the header, but programs on Windows write two.
  rest.remove_prefix(rest.starts_with("\r\n") && rest.size() == least_bytes + 2 ? 2 : 1);
  const auto sample = [&](int64_t i) -> uint64_t {
    if (is_text) return take_number(rest, is_bitmap ? 1 : std::string_view::npos);
    if (!is_bitmap) return read_integer(rest, i * sample_bytes, sample_bytes, true);
    return read_integer(rest, i / width * row_bytes + i % width / 8, 1, true) >> (7 - i % width % 8) & 1;
  };

  Tensor pixels = Tensor::uninitialized(sample_bytes == 2 ? DType::UInt16 : DType::UInt8, {height, width, channels});
  const uint64_t white = sample_bytes == 2 ? UINT16_MAX : UINT8_MAX;
  for (int64_t i = 0; i < pixels.size(); ++i) {
    const uint64_t stored = std::min(sample(i), largest);
    const uint64_t value = ((is_bitmap ? 1 - stored : stored) * white + largest / 2) / largest;
    if (sample_bytes == 2) pixels.values<uint16_t>()[i] = static_cast<uint16_t>(value);
    if (sample_bytes == 1) pixels.values<uint8_t>()[i] = static_cast<uint8_t>(value);
  }
  return pixels;
}

}  // namespace plumb
