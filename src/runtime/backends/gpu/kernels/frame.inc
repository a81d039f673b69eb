// What the host tells frame.kernel, in the dialect of parameters.inc.

/// Along the rows or the columns.
STRUCT(FrameAxis) {
  int pixels;   // Of the frame.
  int halved;   // 1 if a sample of B serves two pixels.
  int resized;  // The frame's pixels after resizing, of which the first lies at `first` in Y.
  int first;
  int outputs;
};

STRUCT(FrameParameters) {
  int threads;
  int channels;
  int least_level;
  FrameAxis rows;
  FrameAxis columns;
  int a_start;
  int a_stride[3];
  int b_start;
  int b_stride[4];  // The last leads from one plane of chroma to the other.
  int c_start;
  int y_start;
  int y_stride[4];
};
