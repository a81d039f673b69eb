// Reads weights as an artifact stores them, in panels of 16 outputs. See runtime/core/weight_format.h.

#define PANEL_TYPE (TYPES >> PANEL_TYPE_SHIFT)

// The weights of four outputs along PANEL_RUN terms of the depth.
STRUCT(Run) {
  int at;  // In pairs of words for floats, and in quads for integers.
  vec4 scale;
  vec4 zero_point;
};

uvec4 shorts_of(uvec2 pair) { return make_uvec4(pair.x & 0xffffu, pair.x >> 16, pair.y & 0xffffu, pair.y >> 16); }

// Scales are often below the smallest normal half, which a driver's own conversion may take for 0.
float widened_half(uint bits) {
  uint size = bits & 0x7fffu;
  uint widened = size < 0x400u ? bits_of(to_float(size) / 16777216.0f)
                               : (size << 13) + (size < 0x7c00u ? 0x38000000u : 0x70000000u);
  return from_bits(widened | (bits & 0x8000u) << 16);
}

vec4 scales_of(USING int block_at, int quad) {
  if (p.scale_type == PANEL_F32) return from_bits4(read_quad(B, (block_at >> 2) + quad));
  uvec4 bits = shorts_of(read_pair(B, (block_at >> 1) + quad));
  if (p.scale_type == PANEL_BF16) return from_bits4(bits << 16u);
  return make_vec4(widened_half(bits.x), widened_half(bits.y), widened_half(bits.z), widened_half(bits.w));
}

Run run_of(USING int output_index, int index) {
  int panel_at = p.b_start + (output_index >> 4) * p.panel_words;
  int quad = (output_index >> 2) & 3;
  Run run;
  run.at = (panel_at >> 1) + index * PANEL_RUN * 4 + quad;
  run.scale = splat(1.0f);
  // Signed codes get 128 added, so that all are unsigned.
  run.zero_point = splat(PANEL_TYPE == PANEL_I4 ? 8.0f : 128.0f);
  if (PANEL_TYPE < PANEL_I8) return run;
  int block_at = panel_at + divide(index, p.runs_in_block) * p.block_words;
  run.at = ((block_at + p.codes) >> 2) + modulo(index, p.runs_in_block) * (PANEL_TYPE == PANEL_I4 ? 8 : 16) + quad;
  run.scale = scales_of(PASSING block_at, quad);
  if (p.zero_points != 0) {
    uint word = read_word(B, block_at + p.zero_points + quad);
    run.zero_point = to_float4(bytes_of(word ^ 0x80808080u, TYPE_U8)) - (PANEL_TYPE == PANEL_I4 ? 128.0f : 0.0f);
  }
  return run;
}

// The term k + i of a run, where k is a multiple of 4. The four values of i share a read of integers.
vec4 weights_of(USING Run run, int k, int i) {
  if (PANEL_TYPE == PANEL_F16) return HALF_QUAD(B, run.at + 4 * (k + i));
  if (PANEL_TYPE == PANEL_BF16) return from_bits4(shorts_of(read_pair(B, run.at + 4 * (k + i))) << 16u);
  uvec4 codes = PANEL_TYPE == PANEL_I4 ? (read_quad(B, run.at + 4 * (k >> 3)) >> to_uint(8 * i + (k & 4))) & 15u
                                       : ((read_quad(B, run.at + k) ^ 0x80808080u) >> to_uint(8 * i)) & 255u;
  return (to_float4(codes) - run.zero_point) * run.scale;
}
