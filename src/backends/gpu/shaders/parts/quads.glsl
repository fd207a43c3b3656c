// Four floats at a time from rows of WIDTH. The shader defines kAligned first: whether every quad that it names lies
// whole at a multiple of four.

uvec4 quad_columns(uint quad) { return 4 * quad + uvec4(0, 1, 2, 3); }

// Columns past the end read as zeros.
#define READ_QUAD(buffer_name, at, columns)                                                         \
  uvec4 places = at + min(columns, uvec4(WIDTH - (kAligned ? 4 : 1)));                              \
  uvec4 words = kAligned ? buffer_name##_quads[places.x / 4]                                        \
                         : uvec4(buffer_name[places.x], buffer_name[places.y], buffer_name[places.z], \
                                 buffer_name[places.w]);                                            \
  return mix(vec4(0), uintBitsToFloat(words), lessThan(kAligned ? columns.xxxx : columns, uvec4(WIDTH)))

vec4 work_quad(uint at, uvec4 columns) { READ_QUAD(work, at, columns); }
vec4 table_quad(uint at, uvec4 columns) { READ_QUAD(table, at, columns); }

void write_quad(uint at, uint quad, vec4 value) {
  if (kAligned) {
    if (4 * quad < WIDTH) results_quads[at / 4 + quad] = floatBitsToUint(value);
  } else {
    UNROLL(i, 4) if (4 * quad + i < WIDTH) results_floats[at + 4 * quad + i] = value[i];
  }
}
