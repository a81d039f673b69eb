// Integers of two words, low and high.

uvec2 widen(int x) { return make_uvec2(to_uint(x), to_uint(x >> 31)); }
uvec2 truth(bool x) { return widen(x ? 1 : 0); }

bool is_negative(uvec2 a) { return to_int(a.y) < 0; }
bool is_zero(uvec2 a) { return (a.x | a.y) == 0u; }
bool is_below(uvec2 a, uvec2 b) { return a.y != b.y ? a.y < b.y : a.x < b.x; }
bool is_less(uvec2 a, uvec2 b) { return a.y != b.y ? to_int(a.y) < to_int(b.y) : a.x < b.x; }
uvec2 plus(uvec2 a, uvec2 b) { return make_uvec2(a.x + b.x, a.y + b.y + (a.x + b.x < a.x ? 1u : 0u)); }
uvec2 negated(uvec2 a) { return plus(~a, widen(1)); }
uvec2 magnitude(uvec2 a) { return is_negative(a) ? negated(a) : a; }
uvec2 times(uvec2 a, uvec2 b) { return make_uvec2(a.x * b.x, high_product(a.x, b.x) + a.x * b.y + a.y * b.x); }

uvec2 shifted_left(uvec2 a, uint by) {
  if (by >= 32u) return make_uvec2(0u, by >= 64u ? 0u : a.x << (by - 32u));
  return make_uvec2(a.x << by, (a.y << by) | (a.x >> 1 >> (31u - by)));
}

uvec2 shifted_right(uvec2 a, uint by) {
  if (by >= 32u) return widen(to_int(a.y) >> min(by - 32u, 31u));
  return make_uvec2((a.x >> by) | (a.y << 1 << (31u - by)), to_uint(to_int(a.y) >> by));
}
