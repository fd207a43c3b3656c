// Four floats at a time from rows of WIDTH. The kernel defines kAligned first: whether every quad that it names lies
// whole at a multiple of four.

INLINE uint4 quad_columns(uint quad) { return 4 * quad + (uint4)(0, 1, 2, 3); }

// Columns past the end read as zeros.
INLINE float4 read_quad(const global uint* words, uint at, uint4 columns) {
  if (kAligned) {
    float4 quad = as_float4(QUADS(words)[(at + min(columns.x, WIDTH - 4)) / 4]);
    return columns.x < WIDTH ? quad : (float4)(0);
  }
  uint4 places = at + min(columns, (uint4)(WIDTH - 1));
  uint4 quad = (uint4)(words[places.x], words[places.y], words[places.z], words[places.w]);
  return as_float4(quad & as_uint4(columns < (uint4)(WIDTH)));
}

INLINE void write_quad(const Call* c, uint at, uint quad, float4 value) {
  if (kAligned) {
    if (4 * quad < WIDTH) NEW_QUADS(c->results)[at / 4 + quad] = as_uint4(value);
  } else {
    NO_UNROLL for (uint column = 4 * quad; column < min(4 * quad + 4, WIDTH); ++column) {
      NEW_FLOATS(c->results)[at + column] = value.x;
      value = value.yzwx;
    }
  }
}
