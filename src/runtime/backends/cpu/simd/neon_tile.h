#pragma once

#include <arm_neon.h>

#include <cstdint>

// The inner loop of every product on Arm. Each row's next elements are loaded as one vector, and multiplied by lane.
// The instructions are spelled out and keep their order, in which each load stands between multiplications and well
// before its use: an in-order core depends on that, and neither compiler finds it with all 32 registers taken.
// No lambda refers to the sums, or g++ would keep them in memory.
namespace plumb::cpu::PLUMB_ISA {

/// The compiler does not know that this reads memory, so no store to it may lie in the same function.
template <int Bytes, class Vector = uint8x16_t>
PLUMB_INLINE Vector load_in_order(const void* base, int64_t offset) {
  Vector x;
  if constexpr (Bytes == 16) asm volatile("ldr %q0, [%1, %2]" : "=w"(x) : "r"(base), "ri"(offset));
  if constexpr (Bytes == 8) asm volatile("ldr %d0, [%1, %2]" : "=w"(x) : "r"(base), "ri"(offset));
  if constexpr (Bytes == 4) asm volatile("ldr %s0, [%1, %2]" : "=w"(x) : "r"(base), "ri"(offset));
  if constexpr (Bytes == 2) asm volatile("ldr %h0, [%1, %2]" : "=w"(x) : "r"(base), "ri"(offset));
  return x;
}

/// A vector at an offset of -256 to 255 bytes. Cores treat the unscaled form like the usual one, and unlike that it
/// is one micro-operation in LLVM's models of them too.
template <int Offset, class Vector = uint8x16_t>
PLUMB_INLINE Vector load_near(const void* base) {
  Vector x;
  asm volatile("ldur %q0, [%1, %2]" : "=w"(x) : "r"(base), "i"(Offset));
  return x;
}

/// For an address that is in a register anyway. The same holds for this form as for `load_near`.
template <class Vector>
PLUMB_INLINE void store_at(void* to, Vector x) {
  asm volatile("st1 {%1.16b}, %0" : "=Q"(*static_cast<uint8_t(*)[16]>(to)) : "w"(x));
}

template <int Turn, int Vecs, int PanelVecs>
PLUMB_INLINE uint8x16_t weights_for(const uint8_t* const* lines) {
  constexpr int vec = Turn % Vecs;
  return load_near<16 * (Turn / Vecs * PanelVecs + vec % PanelVecs)>(lines[vec / PanelVecs]);
}

template <class Form, int Turn, int Vecs>
PLUMB_INLINE void add_to_row(typename Form::Sums* sums, int row, uint8x16_t weights, uint8x16_t x) {
  Form::template add<Turn / Vecs>(sums + (row * Vecs + Turn % Vecs) * Form::sums_per_vec, weights, x);
}

/// Turns [Turn, End). Each multiplies one vector of weights by all the rows, and loads the next, which is returned.
template <class Form, int Height, int Vecs, int PanelVecs, int End, int Turn = 0>
PLUMB_INLINE uint8x16_t take_turns(typename Form::Sums* sums, const uint8x16_t* x, uint8x16_t weights,
                                   const uint8_t* const* lines) {
  if constexpr (Turn == End) {
    return weights;
  } else {
    const uint8x16_t next = weights_for<Turn + 1, Vecs, PanelVecs>(lines);
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) add_to_row<Form, Turn, Vecs>(sums, i, weights, x[i]);
    return take_turns<Form, Height, Vecs, PanelVecs, End, Turn + 1>(sums, x, next, lines);
  }
}

/// Adds `count` times `Steps` steps of each row times as many lines of weights, and moves `lines` past those.
/// `next_offset()` says where in the rows each time begins, in bytes. A panel's line has `PanelVecs` vectors, and a
/// tile of more has a pointer for each panel. `Form::add` multiplies one vector by one step, into `sums_per_vec` sums.
template <class Form, int Steps, int Height, int Vecs, int PanelVecs, class NextOffset>
PLUMB_INLINE void add_by_lane(typename Form::Sums* sums, const void* const* rows, const uint8_t** lines, int64_t count,
                              NextOffset next_offset) {
  constexpr int turns = Steps * Vecs;
  constexpr int row_bytes = Steps * Form::step_bytes;
  uint8x16_t x[Height];
  uint8x16_t weights = weights_for<0, Vecs, PanelVecs>(lines);
  int64_t offset = next_offset();
  PLUMB_UNROLL for (int i = 0; i < Height; ++i) x[i] = load_in_order<row_bytes>(rows[i], offset);
  while (true) {
    weights = take_turns<Form, Height, Vecs, PanelVecs, turns - 1>(sums, x, weights, lines);
    PLUMB_UNROLL for (int j = 0; j < Vecs; j += PanelVecs) lines[j / PanelVecs] += int64_t{16} * Steps * PanelVecs;
    if (--count == 0) break;
    // Each row's vector is loaded again as soon as the last turn has used it.
    offset = next_offset();
    const uint8x16_t next = weights_for<0, Vecs, PanelVecs>(lines);
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
      add_to_row<Form, turns - 1, Vecs>(sums, i, weights, x[i]);
      x[i] = load_in_order<row_bytes>(rows[i], offset);
    }
    weights = next;
  }
  PLUMB_UNROLL for (int i = 0; i < Height; ++i) add_to_row<Form, turns - 1, Vecs>(sums, i, weights, x[i]);
}

}  // namespace plumb::cpu::PLUMB_ISA
