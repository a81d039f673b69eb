#include "runtime/backends/cpu/steps/matrix_copy.h"

#include <algorithm>
#include <cstring>
#include <cwchar>
#include <utility>

#include "runtime/core/build_parts.h"

namespace plumb::cpu {
namespace {

#if defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__)
constexpr bool has_vectors = true;
#else
constexpr bool has_vectors = false;
#endif
constexpr int64_t vector_bytes = 16;

/// Elements need not be aligned, so they are addressed as bytes and these steps count bytes.
struct Matrices {
  const std::byte* in;
  Steps from;
  std::byte* out;
  Steps to;
  Extent extent;

  void skip(int64_t rows, int64_t columns) {
    in += rows * from.row + columns * from.column;
    out += rows * to.row + columns * to.column;
    extent = {extent.rows - rows, extent.columns - columns};
  }
};

template <size_t First, class Vec, size_t... Lane>
Vec zip(Vec a, Vec b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * sizeof...(Lane))...);
}

/// Reads `Columns` runs of `Rows` elements, and writes `Rows` runs of `Columns`. Where the matrix has fewer runs, the
/// last is read again and the extra ones are not written.
template <class Bits, int64_t Rows, int64_t Columns>
void transpose_tile(const Matrices& m) {
  typedef Bits Vec __attribute__((vector_size(vector_bytes)));
  constexpr size_t lanes = vector_bytes / sizeof(Bits);
  constexpr size_t count = Rows * Columns / lanes;
  Vec tile[count];
  auto* bytes = reinterpret_cast<std::byte*>(tile);
  const std::byte* in = m.in;
#pragma GCC unroll 16
  for (int64_t i = 0; i < Columns; ++i) {
    std::memcpy(bytes + i * Rows * sizeof(Bits), in, Rows * sizeof(Bits));
    if (i + 1 < m.extent.columns) in += m.from.column;
  }
  // Each round moves one bit of an element's index from the top to the bottom.
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(Columns); ++round) {
    Vec zipped[count];
#pragma GCC unroll 8
    for (size_t i = 0; i < count / 2; ++i) {
      zipped[2 * i] = zip<0>(tile[i], tile[i + count / 2], std::make_index_sequence<lanes>());
      zipped[2 * i + 1] = zip<lanes / 2>(tile[i], tile[i + count / 2], std::make_index_sequence<lanes>());
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < count; ++i) tile[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < Rows; ++i) {
    if (i == m.extent.rows) break;
    std::memcpy(m.out + i * m.to.row, bytes + i * Columns * sizeof(Bits), Columns * sizeof(Bits));
  }
}

/// For a source whose columns are contiguous and a result whose rows are. Returns what is left to copy.
/// A run that is shorter than a tile's spills into the next ones, so those must follow it at once, and the last are
/// left.
template <class Bits, int64_t Rows, int64_t Columns>
[[gnu::noinline, gnu::flatten]] Matrices transpose_tiles(const Matrices& given) {
  Matrices m = given;
  constexpr auto size = static_cast<int64_t>(sizeof(Bits));
  const Extent all = m.extent;
  const bool few_rows = all.rows < Rows;
  const bool few_columns = all.columns < Columns;
  const Extent tiled{few_columns ? all.rows - (Columns - 1) / all.columns : all.rows,
                     few_rows ? all.columns - (Rows - 1) / all.rows : all.columns};
  if (few_rows && (m.from.column != all.rows * size || tiled.columns < Columns)) return m;
  if (few_columns && (m.to.row != all.columns * size || tiled.rows < Rows)) return m;
  // The last tiles are moved back to overlap those before.
  const Extent last{std::max<int64_t>(tiled.rows - Rows, 0), std::max<int64_t>(tiled.columns - Columns, 0)};
  for (int64_t row = 0; row < tiled.rows; row += Rows) {
    for (int64_t column = 0; column < tiled.columns; column += Columns) {
      Matrices tile = m;
      tile.skip(std::min(row, last.rows), std::min(column, last.columns));
      tile.extent = all;
      transpose_tile<Bits, Rows, Columns>(tile);
    }
  }
  few_rows ? m.skip(0, tiled.columns) : m.skip(tiled.rows, 0);
  return m;
}

template <class Bits>
Matrices transpose(const Matrices& m) {
  constexpr int64_t side = vector_bytes / sizeof(Bits);
  if constexpr (sizeof(Bits) == 1) {
    if (m.extent.rows <= 4) return transpose_tiles<Bits, 4, side>(m);
    if (m.extent.columns <= 4) return transpose_tiles<Bits, side, 4>(m);
  }
  return transpose_tiles<Bits, side, side>(m);
}

/// Of at least one vector.
template <class Bits>
void fill(const std::byte* element, std::byte* out, int64_t bytes) {
  typedef Bits Vec __attribute__((vector_size(vector_bytes)));
  Bits value;
  std::memcpy(&value, element, sizeof value);
#if defined(__GLIBC__) && defined(__x86_64__)
  // The library has wider vectors than this file.
  if (sizeof(Bits) == sizeof(wchar_t) && bytes >= 256) {
    std::wmemset(reinterpret_cast<wchar_t*>(out), static_cast<wchar_t>(value), bytes / sizeof(wchar_t));
    return;
  }
#endif
  const Vec values = Vec{} + value;
  std::byte* const last = out + bytes - vector_bytes;
#pragma GCC unroll 2
  for (; out < last; out += vector_bytes) std::memcpy(out, &values, vector_bytes);
  std::memcpy(last, &values, vector_bytes);
}

template <class Bits>
void copy_elements(const Kernels& kernels, Matrices m) {
  constexpr auto size = static_cast<int64_t>(sizeof(Bits));
  const bool is_contiguous = m.to.column == size && m.from.column == size;
  const bool fills = m.to.column == size && m.from.column == 0 && m.extent.columns >= 16;
  const bool transposes = m.to.column == size && m.from.row == size && !is_contiguous && !fills;
  constexpr bool has_tiles = has_vectors && size < 8 && (size == 4 || has_part("any_arithmetic"));
  if constexpr (size == 2 || size == 4) {
    using Real = std::conditional_t<size == 2, HalfBits, float>;
    const bool has_kernels = size == 4 || kernels.half != nullptr;
    const auto* in = reinterpret_cast<const Real*>(m.in);
    const RowsOf<Real> out{reinterpret_cast<Real*>(m.out), m.to.row / size};
    if (has_kernels && is_contiguous && m.extent.columns < 256)
      return kernels.of<Real>().activate({}, {in, m.from.row / size}, out, m.extent);
    // The kernel's tiles would be half empty.
    const int64_t few = std::max(kernels.lanes / 2, 3);
    const bool is_narrow = m.extent.rows < 4 || (has_tiles && m.extent.rows <= few) ||
                           (has_tiles && m.extent.columns <= few && m.to.row == m.extent.columns * size);
    if (has_kernels && transposes && !is_narrow)
      return kernels.of<Real>().transpose({in, m.from.column / size}, out, {m.extent.columns, m.extent.rows});
  }
  if constexpr (has_tiles) {
    if (transposes) m = transpose<Bits>(m);
  }
  for (int64_t row = 0; row < m.extent.rows; ++row) {
    const std::byte* in = m.in + row * m.from.row;
    std::byte* out = m.out + row * m.to.row;
    if (is_contiguous) {
      std::memcpy(out, in, m.extent.columns * size);
    } else if (fills) {
      fill<Bits>(in, out, m.extent.columns * size);
    } else {
#pragma GCC unroll 2
      for (int64_t i = 0; i < m.extent.columns; ++i) std::memcpy(out + i * m.to.column, in + i * m.from.column, size);
    }
  }
}

}  // namespace

void copy_matrix(const Kernels& kernels, size_t element_size, const void* source, Steps from, void* destination,
                 Steps to, Extent extent) noexcept {
  if (extent.rows == 0 || extent.columns == 0) return;
  // A transposition is done by the rows of its result.
  if (to.row == 1 && to.column == extent.rows && extent.rows > 1 && from.column == 1) {
    std::swap(extent.rows, extent.columns);
    std::swap(from.row, from.column);
    std::swap(to.row, to.column);
  }
  const auto in_bytes = [size = static_cast<int64_t>(element_size)](Steps steps) {
    return Steps{steps.row * size, steps.column * size};
  };
  const Matrices matrices{static_cast<const std::byte*>(source), in_bytes(from), static_cast<std::byte*>(destination),
                          in_bytes(to), extent};
  switch (element_size) {
    case 1: return copy_elements<uint8_t>(kernels, matrices);
    case 2: return copy_elements<uint16_t>(kernels, matrices);
    case 4: return copy_elements<uint32_t>(kernels, matrices);
    default: return copy_elements<uint64_t>(kernels, matrices);
  }
}

}  // namespace plumb::cpu
