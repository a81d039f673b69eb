// The end of four sums of a product. `bias_at` counts quads.
void finish_quad(USING uvec4 sums, ivec2 places, int bias_at, int column) {
  if (has(HAS_BIAS)) sums = add(sums, B_nth_quad(PASSING bias_at));
  finish(PASSING scaled(sums), places.x + column, places.y + column, p.columns - column);
}
