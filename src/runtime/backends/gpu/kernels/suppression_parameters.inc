// What the host tells suppression.kernel, in the dialect of parameters.inc.

STRUCT(SuppressionParameters) {
  int lines;  // Of scores: one for each image and class.
  int classes;
  int boxes;
  int most;
  int centered;
  int has_least_score;
  float least_score;
  float most_overlap;
  int a_start;
  int b_start;
  int y_start;
};
