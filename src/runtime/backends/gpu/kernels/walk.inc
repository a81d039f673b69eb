// The offsets of A, B, C and Y for a thread that takes `lanes` elements of the innermost axis.
ivec4 walk(USING int lanes) {
  int runs = divide(p.extent[0] + lanes - 1, lanes);
  int i0 = modulo(thread_index(), runs) * lanes;
  int rest = divide(thread_index(), runs);
  int i1 = modulo(rest, p.extent[1]);
  rest = divide(rest, p.extent[1]);
  int i2 = modulo(rest, p.extent[2]);
  rest = divide(rest, p.extent[2]);
  int i3 = modulo(rest, p.extent[3]);
  int i4 = divide(rest, p.extent[3]);
  return make_ivec4(OFFSET(p.a, i0, i1, i2, i3, i4), OFFSET(p.b, i0, i1, i2, i3, i4), OFFSET(p.c, i0, i1, i2, i3, i4),
                    OFFSET(p.y, i0, i1, i2, i3, i4));
}

// How many elements of its line are left to a thread that takes four.
#define lanes_left() (p.extent[0] - modulo(thread_index(), divide(p.extent[0] + 3, 4)) * 4)
