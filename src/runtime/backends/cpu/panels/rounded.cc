#include "runtime/backends/cpu/panels/codes.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

void round_run(const float* from, int offset, RoundedRun& run) {
  using Bytes = int8_t __attribute__((vector_size(lanes)));
  // As integers, the magnitudes keep their order, and NaN lies above them all.
  const auto larger = [](Vec a, Vec b) { return bits_of(a) > bits_of(b) ? a : b; };
  Vec largest = splat(1e-30F);
  PLUMB_UNROLL for (int i = 0; i < RoundedRun::length; i += lanes) largest = larger(largest, abs(load(from + i)));
  const float magnitude = across_lanes(largest, larger)[0];
  const Vec factor = splat(127 / magnitude);
  Vec sum = {};
  PLUMB_UNROLL for (int i = 0; i < RoundedRun::length; i += lanes) {
    // Adding this leaves the nearest integer in the low bits. The product must be rounded first.
    constexpr float magic = 0x1.8p23F;
    const Vec shifted = load(from + i) * factor + magic;
    const auto bytes = __builtin_convertvector(bits_of(shifted), Bytes);
    __builtin_memcpy(run.values + i, &bytes, lanes);
    sum += shifted - magic;
  }
  const float total = sum_of_lanes(sum)[0];
  const bool is_finite = magnitude < infinity;
  run.scale = is_finite ? magnitude / 127 : __builtin_nanf("");
  run.sum = is_finite ? static_cast<int32_t>(total) : 0;
  run.correction = -offset * run.sum;
}

void round_rows(ConstRows in, Extent extent, WeightElement element, RoundedRun* out) noexcept {
  const int offset = element == WeightElement::Int4 ? Codes<true>::offset : Codes<false>::offset;
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t run = 0; run < extent.columns / RoundedRun::length; ++run)
      round_run(in.data + row * in.stride + run * RoundedRun::length, offset, out[run * extent.rows + row]);
  }
}

/// The panels that are multiplied together, each at its current block.
template <int Panels>
struct Strip {
  static constexpr int vecs = Panels * panel_vecs;
  static constexpr int held = min(held_vecs, vecs);
  using Sums = Vec[vecs];
  const uint8_t* blocks[Panels];

  PLUMB_INLINE const uint8_t* block(int vec) const { return blocks[vec / panel_vecs]; }
  PLUMB_INLINE static int column(int vec) { return vec % panel_vecs * lanes; }
};

/// Adds one run of all the rows, for the vectors that the registers hold. Their codes are unpacked once.
/// `shifts` is null without zero points.
template <bool IsInt4, class S>
PLUMB_INLINE void add_run(const RoundedRun* runs, int64_t rows, const S& strip, int64_t codes_at, int first_vec,
                          const Vec* scales, const Bits* shifts, typename S::Sums* sums) {
  Codes<IsInt4> codes[S::held];
  PLUMB_UNROLL for (int j = 0; j < S::held; ++j) codes[j].load(strip.block(first_vec + j) + codes_at +
                                                               4L * S::column(first_vec + j));
  const auto add = [&](int64_t row, int j, Bits products) __attribute__((always_inline)) {
    if (__builtin_expect(shifts != nullptr, 0)) products += shifts[first_vec + j] * runs[row].sum;
    Vec& sum = sums[row][first_vec + j];
    sum = mul_add(to_floats(products), scales[first_vec + j] * runs[row].scale, sum);
  };
  int64_t row = 0;
#ifdef PLUMB_MULTIPLIES_PAIRS
  if (rows % 2 == 1) {
    PLUMB_UNROLL for (int j = 0; j < S::held; ++j) add(0, j, codes[j].times(runs[0]));
    ++row;
  }
  if (row == rows) return;
  PLUMB_UNROLL for (auto& some : codes) some.arrange_for_pairs();
  for (; row < rows; row += 2) {
    Bits products[S::held][2];
    PLUMB_UNROLL for (int j = 0; j < S::held; ++j) codes[j].times_pair(runs + row, products[j]);
    PLUMB_UNROLL for (int i = 0; i < 2 * S::held; ++i) add(row + i % 2, i / 2, products[i / 2][i % 2]);
  }
#else
  do {
    Bits products[S::held];
    PLUMB_UNROLL for (int j = 0; j < S::held; ++j) products[j] = codes[j].times(runs[row]);
    PLUMB_UNROLL for (int j = 0; j < S::held; ++j) add(row, j, products[j]);
  } while (++row < rows);
#endif
}

/// What the usual zero point has over each of the block's own.
template <class S>
[[gnu::noinline]] void load_shifts(S strip, const WeightFormat& format, Bits* shifts) {
  const int usual = format.element == WeightElement::Int4 ? 8 : 0;
  for (int j = 0; j < S::vecs; ++j)
    shifts[j] = usual - BlockParts(format).load_zero_points(strip.block(j), S::column(j));
}

/// `IsPlain` is for one row without zero points, whose sums stay in registers.
template <bool IsInt4, bool IsPlain, class S>
[[gnu::noinline]] void multiply_strip(const RoundedRun* runs, int64_t rows, const Weights& weights, S strip,
                                      typename S::Sums* __restrict totals) {
  constexpr int64_t run_bytes = (IsInt4 ? quads / 2 : quads) * line_bytes;
  const WeightFormat format = weights.format;
  const int64_t first_code = BlockParts(format).codes;
  const int64_t block_bytes = first_code + format.block / RoundedRun::length * run_bytes;
  const int64_t ahead = S::vecs == panel_vecs ? bytes_ahead : S::vecs / panel_vecs * weights.stride;
  const bool is_shifted = !IsPlain && format.has_zero_points;
  Bits shifts[S::vecs];
  typename S::Sums one_row = {};
  typename S::Sums* sums = IsPlain ? &one_row : totals;
  if (IsPlain) rows = 1;
  for (const RoundedRun* end = runs + weights.depth / RoundedRun::length * rows; runs != end;) {
    Vec scales[S::vecs];
    PLUMB_UNROLL for (int j = 0; j < S::vecs; ++j) scales[j] = load_floats(format.scale, strip.block(j), S::column(j));
    if (is_shifted) load_shifts(strip, weights.format, shifts);
    for (const uint8_t* block : strip.blocks) fetch(block, ahead);
    int64_t at = first_code;
    do {
      PLUMB_UNROLL for (int64_t line = 0; line < run_bytes; line += 64) {
        for (const uint8_t* block : strip.blocks) fetch(block + at, ahead + line);
      }
      PLUMB_UNROLL for (int j = 0; j < S::vecs; j += S::held)
          add_run<IsInt4>(runs, rows, strip, at, j, scales, is_shifted ? shifts : nullptr, sums);
      runs += rows;
    } while ((at += run_bytes) < block_bytes && runs != end);
    for (const uint8_t*& block : strip.blocks) block += block_bytes;
  }
  PLUMB_UNROLL for (int j = 0; IsPlain && j < S::vecs; ++j) totals[0][j] = one_row[j];
}

template <bool IsPlain>
void multiply_strips(const RoundedRun* in, const Weights& weights, Rows out, Extent extent) {
  // One row waits for memory, which serves one stream faster than two.
  constexpr int count = IsPlain ? 1 : max(1, held_vecs / panel_vecs);
  using S = Strip<count>;
  const auto multiply = weights.format.element == WeightElement::Int4 ? multiply_strip<true, IsPlain, S>
                                                                      : multiply_strip<false, IsPlain, S>;
  const int64_t last_panel = (extent.columns - 1) / panel_columns;
  for (int64_t panel = 0; panel <= last_panel; panel += count) {
    S strip;
    for (int i = 0; i < count; ++i) strip.blocks[i] = weights.data + min(panel + i, last_panel) * weights.stride;
    typename S::Sums sums[IsPlain ? 1 : panels::most_rounded_rows];
    if (!IsPlain) __builtin_memset(sums, 0, extent.rows * sizeof sums[0]);
    multiply(in, extent.rows, weights, strip, sums);
    const int64_t column = panel * panel_columns;
    for (int64_t row = 0; row < (IsPlain ? 1 : extent.rows); ++row) {
      copy_floats(reinterpret_cast<const float*>(sums[row]), out.data + row * out.stride + column,
                  min<int64_t>(int64_t{S::vecs} * lanes, extent.columns - column));
    }
  }
}

void multiply_rounded(const RoundedRun* in, const Weights& weights, Rows out, Extent extent) noexcept {
  const bool is_plain = extent.rows == 1 && !weights.format.has_zero_points;
  (is_plain ? multiply_strips<true> : multiply_strips<false>)(in, weights, out, extent);
}

}  // namespace

extern const panels::Kernels kernels;
#ifdef PLUMB_BFLOAT_KERNELS
extern const panels::BFloatKernels bfloat_kernels;
constexpr const panels::BFloatKernels* bfloat = &bfloat_kernels;
#else
constexpr const panels::BFloatKernels* bfloat = nullptr;
#endif

}  // namespace plumb::cpu::PLUMB_ISA

namespace plumb::cpu::PLUMB_FLOAT_ISA {
PLUMB_ISA::Kernel<decltype(panels::Kernels::expand)> expand;
PLUMB_ISA::Kernel<decltype(panels::Kernels::multiply_few)> multiply_few;
}  // namespace plumb::cpu::PLUMB_FLOAT_ISA

const plumb::cpu::panels::Kernels plumb::cpu::PLUMB_ISA::kernels = {
    PLUMB_FLOAT_ISA::expand, PLUMB_FLOAT_ISA::multiply_few, round_rows, multiply_rounded, bfloat};
