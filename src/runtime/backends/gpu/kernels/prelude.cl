// Makes the kernels' common dialect out of OpenCL C 1.2, with no extension. Building a program is slow on every driver,
// so only TYPES, TILE and READS_IMAGE are fixed by -D; the other choices are arguments, on which all threads branch alike.

typedef float4 vec4;
typedef int2 ivec2;
typedef int4 ivec4;
typedef uint2 uvec2;
typedef uint4 uvec4;

#define NUMBER(name, value) enum { name = value };
#define STRUCT(name) typedef struct name name; struct name
#define PARAMETERS(type) typedef type Parameters;
#if READS_IMAGE
#define IMAGE_ARGUMENT __read_only image1d_buffer_t B_texels,
#define IMAGE B_texels,
// A texel has four of B's own elements.
#define B_read_quad(at) (B_TYPE != TYPE_F16 ? read_imageui(B_texels, at) : QUAD(B, at))
#define B_half_quad(at) (B_TYPE == TYPE_F16 ? read_imagef(B_texels, at) : vloada_half4(at, (__global half*)B))
#else
#define IMAGE_ARGUMENT
#define IMAGE
#define B_read_quad(at) QUAD(B, at)
#define B_half_quad(at) vloada_half4(at, (__global half*)B)
#endif
#define ARGUMENTS __global uint *A, __global uint *B, __global uint *C, __global uint *Y, IMAGE_ARGUMENT \
                  const Parameters p, const int OPERATION, const int ACTIVATION, const int FLAGS
#define KERNEL __kernel __attribute__((reqd_work_group_size(64, 1, 1))) void run(ARGUMENTS)
#define USING ARGUMENTS,
#define PASSING A, B, C, Y, IMAGE p, OPERATION, ACTIVATION, FLAGS,
#define SHARED(declaration)
#define BIND_SHARED(declaration) __local declaration;
#define UNROLL _Pragma("unroll")
#define UNFUSED
#define ROLLED _Pragma("nounroll")
#define sync_group() barrier(CLK_LOCAL_MEM_FENCE)
#define local_index() ((int)get_local_id(0))
#define group_index() ((int)(get_global_id(1) * get_num_groups(0) + get_group_id(0)))

#define to_float(x) ((float)(x))
#define to_float4(x) convert_float4(x)
#define to_int(x) ((int)(x))
#define to_uint(x) ((uint)(x))
#define bits_of(x) as_uint(x)
#define from_bits(x) as_float(x)
#define bits_of4(x) as_uint4(x)
#define from_bits4(x) as_float4(x)
#define make_vec4(x, y, z, w) ((float4)(x, y, z, w))
#define make_ivec4(x, y, z, w) ((int4)(x, y, z, w))
#define make_uvec4(x, y, z, w) ((uint4)(x, y, z, w))
#define make_ivec2(x, y) ((int2)(x, y))
#define make_uvec2(x, y) ((uint2)(x, y))
#define splat(x) ((float4)(x))
#define leading_zeros(x) ((int)clz(x))
#define high_product(a, b) mul_hi(a, b)

#define WORD(S, at) S[at]
#define PAIR(S, at) ((__global uint2*)S)[at]
#define QUAD(S, at) ((__global uint4*)S)[at]
#define read_word(S, at) WORD(S, at)
#define read_pair(S, at) PAIR(S, at)
#define A_read_quad(at) QUAD(A, at)
#define C_read_quad(at) QUAD(C, at)
#define read_quad(S, at) S##_read_quad(at)
#define HALF(S, at) vload_half(at, (__global half*)S)
#define A_half_quad(at) vloada_half4(at, (__global half*)A)
#define C_half_quad(at) vloada_half4(at, (__global half*)C)
#define HALF_QUAD(S, at) S##_half_quad(at)
#define store_byte(at, bits) (((__global uchar*)Y)[at] = (uchar)(bits))
#define store_half(at, x) vstore_half_rte(x, at, (__global half*)Y)
#define store_half_quad(at, x) vstorea_half4_rte(x, at, (__global half*)Y)
