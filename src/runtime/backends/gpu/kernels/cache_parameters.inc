// What the host tells the kernels of a decoder's cache, in the dialect of parameters.inc.

/// The strides of keys or of values. Positions and columns both come in panels of 16.
STRUCT(CacheLayout) {
  int start;
  int head;
  int position_panel;
  int position;
  int column_panel;
  int column;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CACHE_OFFSET(of, h, t, e)                                                                \
  (of.start + (h) * of.head + ((t) >> 4) * of.position_panel + ((t) & 15) * of.position + \
   ((e) >> 4) * of.column_panel + ((e) & 15) * of.column)
// NOLINTEND(bugprone-macro-parentheses)

STRUCT(CacheUpdateParameters) {
  int threads;
  int steps;
  int columns;
  int capacity;
  int a_start;
  int b_start;
  CacheLayout y;
};

/// A holds the queries, and after them the length, the sinks and the bias. Those three count from its start.
STRUCT(CachedAttentionParameters) {
  int heads;
  int heads_in_group;
  int queries;
  int depth;
  int width;
  int capacity;
  int causal;
  int window;
  float scale;
  int a_start;
  int length_at;
  int sinks_at;  // 0 if there are none.
  int bias_at;
  int bias_entries;  // 0 if there is none.
  int bias_head;
  CacheLayout b;
  CacheLayout c;
  int y_start;
  int y_head;
  int y_query;
};
