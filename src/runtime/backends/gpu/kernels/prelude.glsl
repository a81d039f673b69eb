// Makes the kernels' common dialect out of GLSL. It needs only what Vulkan 1.1 promises: four storage buffers of
// 32-bit words, and texel buffers over three of them. A module that is built WITH_ a feature needs that too.

#extension GL_EXT_control_flow_attributes : require
#ifdef WITH_HALVES
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#ifdef WITH_MATRICES
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_NV_cooperative_matrix : require
#endif
#ifdef WITH_DOT_PRODUCTS
#extension GL_EXT_spirv_intrinsics : require
#endif
#ifdef WITH_SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

layout(local_size_x = 64) in;
layout(constant_id = 0) const int TYPES = 0;
layout(constant_id = 1) const int TILE = 0;
layout(constant_id = 2) const int OPERATION = 0;
layout(constant_id = 3) const int ACTIVATION = 0;
layout(constant_id = 4) const int FLAGS = 0;
layout(constant_id = 5) const bool READS_TEXELS = false;

#define NUMBER(name, value) const int name = value;
#define STRUCT(name) struct name
#define PARAMETERS(type) layout(push_constant) uniform Pushed { type p; };
#define KERNEL void main()
// A function that uses the operands or the parameters starts its list with USING, and a call to it with PASSING.
#define USING
#define PASSING
#define SHARED(declaration) shared declaration;
#define BIND_SHARED(declaration)
#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]
// Of a variable whose value is rounded before any addition uses it.
#define UNFUSED precise
#define sync_group() barrier()
#define local_index() int(gl_LocalInvocationID.x)
#define group_index() int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)

#define to_float(x) float(x)
#define to_float4(x) vec4(x)
#define to_int(x) int(x)
#define to_uint(x) uint(x)
#define bits_of(x) floatBitsToUint(x)
#define from_bits(x) uintBitsToFloat(x)
#define bits_of4(x) floatBitsToUint(x)
#define from_bits4(x) uintBitsToFloat(x)
#define make_vec4(x, y, z, w) vec4(x, y, z, w)
#define make_ivec4(x, y, z, w) ivec4(x, y, z, w)
#define make_uvec4(x, y, z, w) uvec4(x, y, z, w)
#define make_ivec2(x, y) ivec2(x, y)
#define make_uvec2(x, y) uvec2(x, y)
#define splat(x) vec4(x)
#define leading_zeros(x) (31 - findMSB(x))
#define fabs(x) abs(x)
#define fmax(x, y) max(x, y)
#define rint(x) roundEven(x)

#define OPERAND(S, slot, access)                                           \
  layout(binding = slot) access buffer S##Words { uint S##_words[]; };     \
  layout(binding = slot) access buffer S##Pairs { uvec2 S##_pairs[]; };    \
  layout(binding = slot) access buffer S##Quads { uvec4 S##_quads[]; };
OPERAND(A, 0, readonly)
OPERAND(B, 1, readonly)
OPERAND(C, 2, )
OPERAND(Y, 3, )

// The same blocks again, for devices that cache texels better than plain reads.
#define TEXELS(S, slot)                                                                                   \
  layout(binding = 4 + 4 * slot) uniform usamplerBuffer S##_word_texels;                                  \
  layout(binding = 5 + 4 * slot) uniform usamplerBuffer S##_pair_texels;                                  \
  layout(binding = 6 + 4 * slot) uniform usamplerBuffer S##_quad_texels;                                  \
  layout(binding = 7 + 4 * slot) uniform samplerBuffer S##_half_texels;                                   \
  uint S##_read_word(int at) { return READS_TEXELS ? texelFetch(S##_word_texels, at).x : S##_words[at]; } \
  uvec2 S##_read_pair(int at) { return READS_TEXELS ? texelFetch(S##_pair_texels, at).xy : S##_pairs[at]; } \
  uvec4 S##_read_quad(int at) { return READS_TEXELS ? texelFetch(S##_quad_texels, at) : S##_quads[at]; }
TEXELS(A, 0)
TEXELS(B, 1)
TEXELS(C, 2)

// These read only what earlier dispatches wrote.
#define read_word(S, at) S##_read_word(at)
#define read_pair(S, at) S##_read_pair(at)
#define read_quad(S, at) S##_read_quad(at)

#define WORD(S, at) S##_words[at]
#define PAIR(S, at) S##_pairs[at]
#define QUAD(S, at) S##_quads[at]
#define HALF(S, at) unpackHalf2x16(read_word(S, (at) >> 1) >> (((at) & 1) * 16)).x
#define HALF_QUAD(S, at) (READS_TEXELS ? texelFetch(S##_half_texels, at) : unpack_halves(S##_pairs[at]))

#ifdef WITH_HALVES
f16vec4 as_halves(uvec2 pair) { return f16vec4(unpackFloat2x16(pair.x), unpackFloat2x16(pair.y)); }
#define read_halves(S, at) (READS_TEXELS ? f16vec4(texelFetch(S##_half_texels, at)) : as_halves(S##_pairs[at]))
#endif

#ifdef WITH_DOT_PRODUCTS
// OpUDot, with the capabilities DotProductInput4x8BitPacked and DotProduct. Of the three signs that it comes in, this
// is the one that Adreno, Mali and AMD all have in hardware.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4451)
uint packed_dot(uint a, uint b, spirv_literal int format);
#define dot_bytes(a, b) packed_dot(a, b, 0)
#endif

vec4 unpack_halves(uvec2 pair) { return vec4(unpackHalf2x16(pair.x), unpackHalf2x16(pair.y)); }

// Vulkan lets packHalf2x16 round either way, so it is given only what it can hold exactly.
vec4 nearest_halves(vec4 x) {
  uvec4 bits = floatBitsToUint(x);
  vec4 normal = uintBitsToFloat((bits + 0xfffu + ((bits >> 13) & 1u)) & 0xffffe000u);
  vec4 overflow = uintBitsToFloat((bits & 0x80000000u) | 0x7f800000u);
  vec4 rounded = mix(normal, roundEven(x * 16777216.0) / 16777216.0, lessThan(abs(x), vec4(6.103515625e-5)));
  return mix(mix(rounded, overflow, greaterThanEqual(abs(x), vec4(65520.0))), x, isnan(x));
}

// Another thread may own the other half of the word.
void store_half(int at, float x) {
  int shift = (at & 1) * 16;
  atomicAnd(Y_words[at >> 1], ~(0xffffu << shift));
  atomicOr(Y_words[at >> 1], (packHalf2x16(nearest_halves(vec4(x)).xx) & 0xffffu) << shift);
}

void store_byte(int at, uint bits) {
  int shift = (at & 3) * 8;
  atomicAnd(Y_words[at >> 2], ~(0xffu << shift));
  atomicOr(Y_words[at >> 2], (bits & 0xffu) << shift);
}

void store_half_quad(int at, vec4 x) {
  vec4 halves = nearest_halves(x);
  Y_pairs[at] = uvec2(packHalf2x16(halves.xy), packHalf2x16(halves.zw));
}

uint high_product(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
}
