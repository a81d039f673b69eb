// The sums of group_product.inc in cooperative matrices: halves are multiplied, and summed in float32. Each subgroup
// takes a band of the rows. This is NVIDIA's dialect, which vulkan/spirv.cc turns into Khronos's: in a matrix's type, its
// use stands where its scope would.

const int SIDE = OPERATION & 255;
const int SIDE_QUADS = SIDE / 4;
const int BAND = OPERATION >> 8;  // As many rows as a subgroup has threads.
const int MATRICES_DOWN = BAND / SIDE;
const int MATRICES_ACROSS = GROUP_SIZE / SIDE;
#define Left fcoopmatNV<16, 1, SIDE, SIDE>
#define Right fcoopmatNV<16, 2, SIDE, SIDE>
#define Sums fcoopmatNV<32, 3, SIDE, SIDE>
#define FIRST_ROW(i) (int(gl_SubgroupID) * BAND + i * SIDE)

#define STAGED_QUADS 8
// Rows start at multiples of 16 bytes, and in different banks.
#define A_STRIDE (STAGED_QUADS + 2)
#define B_STRIDE (QUADS_ACROSS + 2)

shared uvec2 staged_a[GROUP_SIZE * A_STRIDE];
shared uvec2 staged_b[4 * STAGED_QUADS * B_STRIDE];
shared uvec4 results[GROUP_SIZE * SIDE_QUADS];
#define BIND_STAGE

#define START_SUMS                           \
  Sums sums[MATRICES_DOWN][MATRICES_ACROSS]; \
  EACH(i, MATRICES_DOWN) EACH(j, MATRICES_ACROSS) sums[i][j] = Sums(0.0f);

#define Staged uvec2
#define read_staged(S, n) read_pair(S, n)
#define STAGE(i, a_quad, b_quad)                                 \
  {                                                              \
    staged_a[t * A_STRIDE + i] = a_quad;                         \
    staged_b[(4 * i + (t >> 4)) * B_STRIDE + (t & 15)] = b_quad; \
  }

#define ADD_STAGED(count)                                                                                            \
  EACH(k, STAGED_QUADS / SIDE_QUADS) {                                                                               \
    Left a[MATRICES_DOWN];                                                                                           \
    EACH(i, MATRICES_DOWN) coopMatLoadNV(a[i], staged_a, FIRST_ROW(i) * A_STRIDE + k * SIDE_QUADS, A_STRIDE, false); \
    EACH(j, MATRICES_ACROSS) {                                                                                       \
      Right b;                                                                                                       \
      coopMatLoadNV(b, staged_b, k * SIDE * B_STRIDE + j * SIDE_QUADS, B_STRIDE, false);                             \
      EACH(i, MATRICES_DOWN) sums[i][j] = coopMatMulAddNV(a[i], b, sums[i][j]);                                      \
    }                                                                                                                \
  }
