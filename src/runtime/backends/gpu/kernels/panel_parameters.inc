// What the host tells the kernels that read compressed weights, in the dialect of parameters.inc.

// `WeightElement`. That of the weights follows the operands' types in TYPES.
NUMBER(PANEL_F32, 0)
NUMBER(PANEL_F16, 1)
NUMBER(PANEL_BF16, 2)
NUMBER(PANEL_I8, 3)
NUMBER(PANEL_I4, 4)
NUMBER(PANEL_TYPE_SHIFT, 12)
NUMBER(PANEL_RUN, 16)  // Weights along the depth that always share a scale.
NUMBER(ROUNDED_BLOCK, 32)

/// B is the storage of a `WeightFormat`. Places in it count words.
STRUCT(PanelParameters) {
  int rows;
  int columns;
  int depth;
  int batches;
  int a_start;
  int a_row;
  int b_start;
  int c_start;
  int c_row;
  int y_start;
  int y_row;
  Activation activation;
  int panel_words;
  int runs_in_block;
  int block_words;
  int scale_type;
  int zero_points;  // From the start of a block; 0 if there are none.
  int codes;
};

STRUCT(RoundParameters) {
  int threads;
  int a_start;
  int y_start;
};
