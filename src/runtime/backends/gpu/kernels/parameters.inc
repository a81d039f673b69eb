// What the host tells the kernels. This file is C++, GLSL and OpenCL C at once. Offsets and strides count elements of
// the operand's own type, from the start of its block. No struct may pass the 128 bytes that Vulkan promises.

NUMBER(GROUP_SIZE, 64)

// How an operand is stored. TYPES has three bits for each of the operands A, B, C and Y.
NUMBER(TYPE_F32, 0)
NUMBER(TYPE_F16, 1)
NUMBER(TYPE_I32, 2)
NUMBER(TYPE_U32, 3)
NUMBER(TYPE_I64, 4)
NUMBER(TYPE_I8, 5)
NUMBER(TYPE_U8, 6)

// FLAGS. An operand in quads has its last axis in whole, aligned runs of four.
NUMBER(A_IN_QUADS, 1)
NUMBER(B_IN_QUADS, 2)
NUMBER(C_IN_QUADS, 4)
NUMBER(Y_IN_QUADS, 8)
NUMBER(SATURATE, 16)  // A half that stands in for a float32 stays finite.
NUMBER(HAS_BIAS, 32)
NUMBER(HAS_SCALE, 64)
NUMBER(RESIDUAL_FIRST, 128)
NUMBER(RESIDUAL_LAST, 256)
NUMBER(DEPTH_TAIL, 512)
NUMBER(LAST_OF_TIES, 1024)
NUMBER(HAS_LENGTHS, 2048)
NUMBER(HAS_PEEPHOLES, 4096)
NUMBER(COUPLED, 8192)
NUMBER(TWO_AXES, 16384)
NUMBER(A_IS_SIGNED, 32768)
NUMBER(B_AS_IMAGE, 65536)  // OpenCL reads its quads from an image over its block.

// OPERATION of the elementwise and integer kernels, and ACTIVATION. Up to OP_IS_NAN they are `UnaryKind`, and from
// OP_ADD on `BinaryKind`.
NUMBER(OP_ABS, 0)
NUMBER(OP_NEG, 1)
NUMBER(OP_SIGN, 2)
NUMBER(OP_CEIL, 3)
NUMBER(OP_FLOOR, 4)
NUMBER(OP_ROUND, 5)
NUMBER(OP_SQRT, 6)
NUMBER(OP_RECIPROCAL, 7)
NUMBER(OP_EXP, 8)
NUMBER(OP_LOG, 9)
NUMBER(OP_ERF, 10)
NUMBER(OP_SIN, 11)
NUMBER(OP_COS, 12)
NUMBER(OP_TANH, 19)
NUMBER(OP_SIGMOID, 23)
NUMBER(OP_RELU, 24)
NUMBER(OP_CLIP, 25)
NUMBER(OP_LEAKY_RELU, 26)
NUMBER(OP_ELU, 27)
NUMBER(OP_HARD_SIGMOID, 28)
NUMBER(OP_HARD_SWISH, 29)
NUMBER(OP_SILU, 30)
NUMBER(OP_GELU, 31)
NUMBER(OP_GELU_TANH, 32)
NUMBER(OP_SOFTPLUS, 33)
NUMBER(OP_NOT, 34)
NUMBER(OP_IS_NAN, 35)
NUMBER(OP_COPY, 36)
NUMBER(OP_ADD, 40)
NUMBER(OP_SUB, 41)
NUMBER(OP_MUL, 42)
NUMBER(OP_DIV, 43)
NUMBER(OP_POW, 44)
NUMBER(OP_MOD, 45)
NUMBER(OP_FMOD, 46)
NUMBER(OP_MIN, 47)
NUMBER(OP_MAX, 48)
NUMBER(OP_PRELU, 49)
NUMBER(OP_AND, 50)
NUMBER(OP_OR, 51)
NUMBER(OP_XOR, 52)
NUMBER(OP_SHIFT_LEFT, 53)
NUMBER(OP_SHIFT_RIGHT, 54)
NUMBER(OP_EQUAL, 55)
NUMBER(OP_LESS, 56)
NUMBER(OP_LESS_EQUAL, 57)
NUMBER(OP_GREATER, 58)
NUMBER(OP_GREATER_EQUAL, 59)
NUMBER(OP_WHERE, 60)
NUMBER(OP_GATHER, 61)
NUMBER(OP_QUANTIZE, 62)
NUMBER(OP_DEQUANTIZE, 63)
NUMBER(OP_BYTE_PAIR, 64)
NUMBER(OP_RESCALE, 65)  // Plus the `Rounding`.

// OPERATION of the lines kernel. Up to LINE_LOG_SUM_EXP they are `ReduceKind`.
NUMBER(LINE_SUM, 0)
NUMBER(LINE_MEAN, 1)
NUMBER(LINE_LARGEST, 2)
NUMBER(LINE_SMALLEST, 3)
NUMBER(LINE_PROD, 4)
NUMBER(LINE_L1, 5)
NUMBER(LINE_L2, 6)
NUMBER(LINE_SUM_SQUARE, 7)
NUMBER(LINE_LOG_SUM_EXP, 8)
NUMBER(LINE_ARG_MAX, 9)
NUMBER(LINE_ARG_MIN, 10)
NUMBER(LINE_SOFTMAX, 11)
NUMBER(LINE_LOG_SOFTMAX, 12)
NUMBER(LINE_NORM, 13)
NUMBER(LINE_RMS_NORM, 14)

// OPERATION of the window kernel.
NUMBER(WINDOW_FILTER, 0)
NUMBER(WINDOW_MAX, 1)
NUMBER(WINDOW_AVERAGE, 2)
NUMBER(WINDOW_SUM, 3)

// OPERATION of the winograd kernel.
NUMBER(WINOGRAD_INPUT, 0)
NUMBER(WINOGRAD_OUTPUT, 1)
NUMBER(WINOGRAD_REPAIR, 2)

// ACTIVATION of kernels that sum integers: what becomes of integer sums.
NUMBER(SUMS_KEPT, 0)
NUMBER(SUMS_TO_FLOAT, 1)
NUMBER(SUMS_RESCALED, 2)  // Plus the `Rounding`.

// OPERATION of the cell kernel. A GRU that resets before its product takes two dispatches.
NUMBER(CELL_RNN, 0)
NUMBER(CELL_LSTM, 1)
NUMBER(CELL_GRU, 2)
NUMBER(CELL_GRU_GATES, 3)
NUMBER(CELL_GRU_CANDIDATE, 4)

// TILE of the product kernels: what one thread sums, and among how many threads the depth is split.
NUMBER(TILE_WIDE, 0)   // 4 rows by 8 columns.
NUMBER(TILE_SPLIT, 1)  // 4 rows by 4 columns.
NUMBER(TILE_ROW, 2)    // 1 row by 4 columns.
NUMBER(TILE_LARGE, 3)  // 8 rows by 8 columns.
NUMBER(TILE_SMALL, 4)  // 4 rows by 4 columns, in one thread.
NUMBER(TILE_TINY, 5)   // 2 rows by 4 columns, in one thread.
NUMBER(TILE_TINY_SPLIT, 6)
NUMBER(TILE_GROUP, 7)  // The whole group makes 64 rows by 64 columns, in kernels of its own.
NUMBER(TILE_TALL, 8)  // 6 rows by 8 columns.
#define ROWS_OF(tile) \
  ((tile) == TILE_ROW ? 1 : (tile) == TILE_TALL ? 6 : (tile) >= TILE_TINY ? 2 : (tile) == TILE_LARGE ? 8 : 4)
#define QUADS_OF(tile) ((tile) == TILE_WIDE || (tile) == TILE_TALL || (tile) == TILE_LARGE ? 2 : 1)
#define SPLITS_DEPTH(tile) ((tile) == TILE_SPLIT || (tile) == TILE_ROW || (tile) == TILE_TINY_SPLIT)
NUMBER(DEPTH_SPLIT, 8)

// `Rounding`.
NUMBER(HALF_EVEN, 0)
NUMBER(FIXED_POINT, 1)
NUMBER(HALF_AWAY, 2)

NUMBER(WINDOW_PIXELS, 4)
NUMBER(WALK_RANK, 5)

/// An operand along five axes, the innermost first.
STRUCT(Steps) {
  int start;
  int stride[5];
};

STRUCT(Activation) {
  float alpha;
  float beta;
};

/// For the kernels that visit each element of Y.
STRUCT(WalkParameters) {
  int threads;
  int extent[4];
  Steps a;
  Steps b;
  Steps c;
  Steps y;
  int first;  // The meaning of these two depends on the operation; floats travel as their bits.
  int second;
};

/// Axes 0 and 1 run along a line, and the others from line to line.
STRUCT(LinesParameters) {
  int lines;
  int line_length;
  int extent[4];
  Steps a;
  Steps b;
  Steps c;
  Steps y;
  int width;  // The threads that share a line.
  float epsilon;
};

STRUCT(Matrices) {
  int start;
  int row;
  int inner;  // The strides of the two batch axes.
  int outer;
};

STRUCT(MatMulParameters) {
  int rows;
  int columns;
  int depth;
  int batches;
  int inner_batches;
  int a_step;
  Matrices a;
  Matrices b;
  Matrices c;
  Matrices y;
  float scale;
  Activation activation;
};

STRUCT(Axis) {
  int inputs;
  int outputs;
  int taps;
  int stride;
  int dilation;
  int pad;
};

/// For convolutions and pooling. B holds a row of filters for each tap and input channel, and then the bias.
STRUCT(WindowParameters) {
  int rows;     // Output pixels, of all images.
  int columns;  // Output channels of a group.
  int depth;    // Input channels of a group.
  int batches;  // Groups.
  Axis down;
  Axis across;
  int a_start;
  int a_image;
  int a_pixel;
  int a_step;
  int b_start;
  int b_row;
  int c_start;
  int c_row;
  int y_start;
  int y_image;
  int y_line;
  int y_pixel;
  Activation activation;  // For quantised results, the lowest and the highest value.
  int a_zero;
  int y_zero;
};

/// Y holds, for each step and sequence, three rows: the hidden state, the cell state and the output.
STRUCT(CellParameters) {
  int sequences;
  int units;
  int gates;
  int time;
  int a_start;
  int b_start;
  int c_start;
  int previous;
  int next;
  float clip;
  int kind[3];  // The activations of gates, candidate and output.
  Activation activation[3];
};
