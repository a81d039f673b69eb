// The rows of a convolution are its output pixels, and its batches are its groups.

#define TAPS_DOWN p.down.taps
#define TAPS_ACROSS p.across.taps
#define B_ROW p.b_row
// So far below 0 that no step along the depth leads back.
#define IN_PADDING (-0x40000000)

// The offset of the corner of a pixel's window, and its coordinates.
ivec4 locate(USING int group, int row) {
  int line = divide(row, p.across.outputs);
  int y = modulo(line, p.down.outputs) * p.down.stride - p.down.pad;
  int x = modulo(row, p.across.outputs) * p.across.stride - p.across.pad;
  int image = p.a_start + divide(line, p.down.outputs) * p.a_image + group * p.depth * p.a_step;
  return make_ivec4(image + (y * p.across.inputs + x) * p.a_pixel, y, x, 0);
}

int a_start(USING ivec4 corner, int down, int across) {
  int y = down * p.down.dilation;
  int x = across * p.across.dilation;
  bool is_inside = to_uint(corner.y + y) < to_uint(p.down.inputs) && to_uint(corner.z + x) < to_uint(p.across.inputs);
  return is_inside ? corner.x + (y * p.across.inputs + x) * p.a_pixel : IN_PADDING;
}

// Where a row starts in C and in Y.
ivec2 places_of(USING int group, int row) {
  int line = divide(row, p.across.outputs);
  int pixel = divide(line, p.down.outputs) * p.y_image + modulo(line, p.down.outputs) * p.y_line +
              modulo(row, p.across.outputs) * p.y_pixel;
  return make_ivec2(p.c_start + row * p.c_row + group * p.columns, p.y_start + pixel + group * p.columns);
}
