// What the host tells attention.kernel, in the dialect of parameters.inc.

NUMBER(QUERIES_IN_GROUP, 16)

/// A holds the queries and B the keys. C holds the values, or with HAS_BIAS the mask, and then B has the values too.
STRUCT(AttentionParameters) {
  int queries;
  int keys;
  int depth;
  int width;  // At most GROUP_SIZE. It and the depth are whole quads.
  int batches;
  int inner_batches;
  Matrices q;
  Matrices k;
  Matrices v;
  Matrices mask;
  Matrices y;
  int mask_step;
  float scale;
};
