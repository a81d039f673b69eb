// What the host tells grid_sample.kernel, in the dialect of parameters.inc.

// OPERATION is the `ResizeMode`, and ACTIVATION the `GridPadding`.
NUMBER(GRID_NEAREST, 0)
NUMBER(GRID_LINEAR, 1)
NUMBER(GRID_ZEROS, 0)
NUMBER(GRID_BORDER, 1)

/// The strides are those of [N, C, H, W], and for the grid B of [N, H, W, 2].
STRUCT(GridParameters) {
  int threads;
  int channels;
  int input_rows;
  int input_columns;
  int rows;
  int columns;
  int aligns_corners;
  Steps a;
  Steps b;
  Steps y;
};
