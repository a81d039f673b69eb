#include <bit>

#include "compiler/importers/onnx/operator_table.h"

namespace plumb::onnx {
namespace {

/// 1, radix, radix^2, ...
Expr place_values(Expr like, int64_t radix, int64_t count) {
  Ints values{1};
  while (std::ssize(values) < count) values.push_back(checked_mul(values.back(), radix));
  return like.ints(values);
}

/// Each run of `count` digits along the last axis as one number, lowest digit first. The last run is padded.
Expr from_digits(Expr digits, int64_t radix, int64_t count) {
  const Expr runs = (digits.extent(-1) + (count - 1)) / count;
  const Expr padded = digits.pad(-1, 0, runs * count - digits.extent(-1)).view({digits.shape(0, -1), runs, count});
  return (padded * place_values(digits, radix, count)).reduce(ReduceKind::Sum, {-1}, false);
}

Expr to_digits(Expr numbers, int64_t radix, int64_t count) {
  const Expr digits = numbers.unsqueeze({-1}) / place_values(numbers, radix, count) % radix;
  return digits.view({numbers.shape(0, -1), numbers.extent(-1) * count});
}

/// Codes of `radix` values, in groups of `size` that each take `bits` bits.
struct Grouping {
  int64_t radix = 2;
  int64_t size = 1;
  int64_t bits = 1;
};

Grouping read_grouping(OnnxNode& node) {
  if (node.has_attribute("bits")) {
    const int64_t bits = node.positive("bits");
    require(bits <= 8, "a code has at most 8 bits, not {}", bits);
    return {int64_t{1} << bits, 1, bits};
  }
  Grouping grouping{node.positive("radix"), node.positive("group_size")};
  require(2 <= grouping.radix && grouping.radix <= 256, "the radix must be 2 to 256, but is {}", grouping.radix);
  int64_t combinations = 1;
  for (int64_t i = 0; i < grouping.size; ++i) combinations = checked_mul(combinations, grouping.radix);
  grouping.bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(combinations - 1)));
  return grouping;
}

/// Swaps the node's axis with the last. It is its own inverse.
Expr axis_last(OnnxNode& node, Expr x) {
  const int64_t axis = node.integer("axis", -1);
  if (axis == -1) return x;
  Ints permutation = identity_permutation(node.known_rank(x));
  const int swapped = normalize_axis(axis, x.rank());
  std::swap(permutation[swapped], permutation.back());
  return x.transpose(permutation);
}

int64_t bits_of(DType word) {
  require(word == DType::UInt8 || word == DType::UInt32, "words must be uint8 or uint32, not {}", word);
  return static_cast<int64_t>(8 * size_of(word));
}

Results pack(OnnxNode& node) {
  const Grouping grouping = read_grouping(node);
  const DType word = node.dtype("output_type", DType::UInt8);
  const Expr groups = from_digits(axis_last(node, node.input(0)).cast(DType::Int64), grouping.radix, grouping.size);
  return axis_last(node, from_digits(to_digits(groups, 2, grouping.bits), 2, bits_of(word)).cast(word));
}

Results unpack(OnnxNode& node) {
  const Grouping grouping = read_grouping(node);
  const Expr words = axis_last(node, node.input(0));
  const Expr groups = from_digits(to_digits(words.cast(DType::Int64), 2, bits_of(words.dtype())), 2, grouping.bits);
  const Expr codes = to_digits(groups, grouping.radix, grouping.size).slice(-1, 0, node.shape_input(1));
  return axis_last(node, codes.cast(DType::UInt8));
}

/// The bytes of GGUF's blocks of 32 elements, as [blocks, bytes].
struct Blocks {
  static constexpr int64_t elements = 32;
  Expr bytes;

  Expr byte(int64_t at, DType dtype) const { return bytes.slice(1, at, at + 1).cast(dtype); }

  Expr half(int64_t at) const {
    const Expr bits = byte(at, DType::UInt16) | (byte(at + 1, DType::UInt16) << 8);
    return bits.apply(Cast{DType::Float16, true}).cast(DType::Float32);
  }

  /// The low halves of the last 16 bytes, and then the high ones.
  Expr nibbles() const {
    const Expr pairs = bytes.slice(1, -elements / 2, INT64_MAX).cast(DType::Int64);
    return concat({pairs & 15, pairs >> 4}, 1);
  }

  Expr four_bits() const { return nibbles().cast(DType::Float32); }
  /// The fifth bits are in the four bytes before the nibbles.
  Expr five_bits() const {
    return (nibbles() + to_digits(bytes.slice(1, -20, -16).cast(DType::Int64), 2, 8) * 16).cast(DType::Float32);
  }
  Expr eight_bits() const { return bytes.slice(1, -elements, INT64_MAX).cast(DType::Int8).cast(DType::Float32); }
  Expr looked_up(const Ints& codebook) const { return bytes.ints(codebook).cast(DType::Float32).gather(0, nibbles()); }
};

Expr decode_blocks(Expr x, std::string_view layout, int64_t count) {
  const auto blocks = [&](int64_t size) { return Blocks{x.view({count, size})}; };
  if (layout == "gguf:q4_0") return blocks(18).half(0) * (blocks(18).four_bits() - 8);
  if (layout == "gguf:q4_1") return blocks(20).half(0) * blocks(20).four_bits() + blocks(20).half(2);
  if (layout == "gguf:q5_0") return blocks(22).half(0) * (blocks(22).five_bits() - 16);
  if (layout == "gguf:q5_1") return blocks(24).half(0) * blocks(24).five_bits() + blocks(24).half(2);
  if (layout == "gguf:q8_0") return blocks(34).half(0) * blocks(34).eight_bits();
  if (layout == "gguf:q8_1") return blocks(36).half(0) * blocks(36).eight_bits();
  if (layout == "gguf:iq4_nl") {
    return blocks(18).half(0) *
           blocks(18).looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
  }
  if (layout == "gguf:mxfp4") {
    // The codebook is doubled to make it whole, and the exponent's bias of 127 is one more to match.
    const Expr scale = power(2, blocks(17).byte(0, DType::Float64) - 128).cast(DType::Float32);
    return scale * blocks(17).looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
  }
  fail(ErrorCode::Unsupported, "format '{}' is not supported; those with blocks of 32 elements are", layout);
}

Results dequantize_packed(OnnxNode& node) {
  const Ints shape = node.integers("shape");
  require(!shape.empty() && is_static(shape), "the shape {} is not valid", shape);
  const Expr values = decode_blocks(node.weight(0), node.text("format"), element_count(shape) / Blocks::elements);
  return values.view({node.ints(shape)}).cast(node.dtype("output_dtype", DType::Float32));
}

constexpr SourceOperator operators[] = {
    {"DequantizePacked", 29, dequantize_packed},
    {"Pack", 29, pack},
    {"Unpack", 29, unpack},
};

}  // namespace

Family packing_operators() { return operators; }

}  // namespace plumb::onnx
