// What the host tells top_k.kernel, in the dialect of parameters.inc.

STRUCT(TopKParameters) {
  int threads;
  int line_length;
  int kept;
  int run;  // The length of the runs that this pass makes.
  int largest;
  int a_start;
  int a_line;
  int y_start;
};
