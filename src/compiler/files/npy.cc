#include "compiler/files/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>

#include "runtime/core/check.h"
#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"
#include "runtime/platform/atomic_file.h"

namespace plumb {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t header_alignment = 64;
constexpr uint64_t longest_header = 1 << 20;

/// NumPy's type codes, in the order of DType.
constexpr std::array<std::string_view, dtype_count> type_codes = {"f4", "f2", "V2", "f8", "i1", "i2", "i4",
                                                                  "i8", "u1", "u2", "u4", "u8", "b1"};

void expect(bool holds, std::string_view problem) {
  if (!holds) fail(ErrorCode::InvalidArgument, "not a valid .npy array: {}", problem);
}

/// Reads the Python dictionary that describes an array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    bool has_type = false;
    bool has_shape = false;
    expect(accept("{"), "its header is not a dictionary");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(accept(":"), "its header is not a dictionary");
      if (key == "descr") {
        read_type(header);
        has_type = true;
      } else if (key == "shape") {
        header.shape = tuple();
        has_shape = true;
      } else {
        expect(key == "fortran_order", "its header has an unknown key");
        header.fortran_order = accept("True");
        expect(header.fortran_order || accept("False"), "fortran_order is neither True nor False");
      }
      accept(",");
    }
    expect(has_type && has_shape, "its header lacks the type or the shape");
    return header;
  }

 private:
  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : '"';
    expect(quote == '\'' || accept("\""), "its header is damaged");
    const size_t end = rest_.find(quote);
    expect(end != std::string_view::npos, "its header is damaged");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape tuple() {
    Shape shape;
    expect(accept("("), "its shape is not a tuple");
    while (!accept(")")) {
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      expect(error == std::errc() && extent >= 0, "its shape holds something other than sizes");
      rest_.remove_prefix(end - rest_.data());
      shape.push_back(extent);
      accept("L");  // Python 2 marks long integers.
      accept(",");
    }
    return shape;
  }

  void read_type(NpyHeader& header) {
    if (accept("[")) fail(ErrorCode::InvalidArgument, "the array holds records; save each field as its own array");
    const std::string_view description = quoted();
    const std::string_view code =
        description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
    if (code.starts_with('O')) {
      fail(ErrorCode::InvalidArgument, "the array holds pickled Python objects; save a numeric array instead");
    }
    const auto* found = std::find(type_codes.begin(), type_codes.end(), code);
    if (found == type_codes.end()) {
      fail(ErrorCode::InvalidArgument, "the array's type '{}' is not a float, an integer or a bool that Plumb has",
           description.substr(0, 20));
    }
    header.dtype = static_cast<DType>(found - type_codes.begin());
    header.big_endian = description.starts_with('>');
  }

  std::string_view rest_;
};

void swap_byte_order(Tensor& tensor) {
  const size_t width = size_of(tensor.dtype());
  for (size_t at = 0; at < tensor.byte_size(); at += width)
    std::reverse(tensor.bytes() + at, tensor.bytes() + at + width);
}

Tensor from_fortran_order(const Tensor& stored) {
  Tensor result = Tensor::uninitialized(stored.dtype(), stored.shape());
  const size_t width = size_of(stored.dtype());
  const Ints strides = contiguous_strides(stored.shape());
  for (int64_t position = 0; position < stored.size(); ++position) {
    int64_t target = 0;
    int64_t rest = position;
    for (int axis = 0; axis < stored.rank(); ++axis) {
      target += rest % stored.shape()[axis] * strides[axis];
      rest /= stored.shape()[axis];
    }
    std::memcpy(result.bytes() + target * width, stored.bytes() + position * width, width);
  }
  return result;
}

/// Kernels may assume that a bool is 0 or 1.
void normalize_bools(Tensor& tensor) {
  for (std::byte& value : std::span(tensor.bytes(), tensor.byte_size())) {
    if (value != std::byte{0}) value = std::byte{1};
  }
}

}  // namespace

NpyHeader read_npy_header(const ByteReader& read, uint64_t size) {
  const auto take = [&](uint64_t count) {
    expect(count <= size, "it ends inside its header");
    std::string text(count, '\0');
    read(std::as_writable_bytes(std::span(text)));
    size -= count;
    return text;
  };
  const std::string start = take(magic.size() + 2);
  expect(start.starts_with(magic), "it does not begin as one");
  const char version = start[magic.size()];
  expect(version >= 1 && version <= 3, "its format version is not 1, 2 or 3");

  const std::string length_bytes = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  expect(length <= longest_header, "its header is longer than 1 MiB");
  NpyHeader header = HeaderParser(take(length)).parse();

  const size_t wanted = checked_byte_size(header.dtype, header.shape);
  if (wanted != size) {
    fail(ErrorCode::InvalidArgument, "the array is {}: {}{} takes {} bytes, but {} follow its header",
         wanted > size ? "truncated" : "damaged", header.dtype, header.shape, wanted, size);
  }
  return header;
}

Tensor read_npy_elements(const ByteReader& read, const NpyHeader& header) {
  Tensor tensor = Tensor::uninitialized(header.dtype, header.shape);
  read({tensor.bytes(), tensor.byte_size()});
  if (header.big_endian) swap_byte_order(tensor);
  if (header.dtype == DType::Bool) normalize_bools(tensor);
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

Tensor read_npy(const ByteReader& read, uint64_t size) { return read_npy_elements(read, read_npy_header(read, size)); }

Tensor read_npy(std::span<const std::byte> bytes) {
  const auto read = [&](std::span<std::byte> into) {
    std::copy_n(bytes.begin(), into.size(), into.begin());
    bytes = bytes.subspan(into.size());
  };
  return read_npy(read, bytes.size());
}

std::string npy_header(const Tensor& tensor) {
  std::string extents;
  for (const int64_t extent : tensor.shape()) extents += std::to_string(extent) + ",";
  std::string text =
      format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}", size_of(tensor.dtype()) == 1 ? '|' : '<',
             type_codes[static_cast<int>(tensor.dtype())], extents);
  const size_t before_text = magic.size() + 4;
  text.append(header_alignment - 1 - (before_text + text.size()) % header_alignment, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xff),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(magic) + version_and_length + text;
}

void write_npy(const std::string& path, const Tensor& tensor) {
  AtomicFile file(path);
  file.write(npy_header(tensor));
  file.write(std::span(tensor.bytes(), tensor.byte_size()));
  file.commit();
}

}  // namespace plumb
