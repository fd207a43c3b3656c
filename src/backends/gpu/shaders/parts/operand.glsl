// Works out one row of an Operand and encodes it. The final norm's division is left to the row's factor, which saves a
// pass. The shader first defines STORE_QUAD(index, uvec4), STORE_WORD(index, uint), STORE_SCALES(slice, vec2), and
// NEEDS_SUMS: whether anything reads the sums of slices.
#define MOST_LANES (ENCODING == kBytes ? 8 : 1)
const bool kAligned = WIDTH % 4 == 0;
#include "parts/group_reduce.glsl"
#include "parts/quads.glsl"
#include "parts/reduce.glsl"

const uint kQuads = kSlices * 8;
const uint kHeld = LEAST(CEIL_DIV(kQuads, THREADS), ADDITION == kNoBranch && NORMED == 0 ? 6 : 3);

vec4 held_x[kHeld], held_branch[kHeld], held_branch_gain[kHeld], held_gain[kHeld];

// Only asks for memory, so that the wait overlaps whatever comes next.
void request_operand(uint row, uint first_quad) {
  UNROLL(i, kHeld) {
    uvec4 columns = quad_columns(first_quad + i * THREADS + THREAD);
    held_x[i] = work_quad(args.operand.x + row * WIDTH, columns);
    if (ADDITION != kNoBranch) held_branch[i] = work_quad(args.operand.branch + row * WIDTH, columns);
    if (ADDITION == kNormedBranch) held_branch_gain[i] = table_quad(args.operand.branch_gain, columns);
    if (NORMED != 0) held_gain[i] = table_quad(args.operand.gain, columns);
  }
}

// NaN if the squares have overflowed, where zero would look like an answer.
float inverse_rms(float squares, float epsilon) { return inversesqrt(finite_or_nan(squares) / WIDTH + epsilon); }

float branch_factor(uint row) {
  if (ADDITION != kNormedBranch) return 1;
  float squares = 0;
  UNROLL(i, kHeld) squares += dot(held_branch[i], held_branch[i]);
  for (uint quad = kHeld * THREADS + THREAD; quad < kQuads; quad += THREADS) {
    vec4 branch = work_quad(args.operand.branch + row * WIDTH, quad_columns(quad));
    squares += dot(branch, branch);
  }
  return inverse_rms(group_sum(squares, 0), args.operand.branch_epsilon);
}

vec4 held_sum(const uint i, float branch_scale) {
  if (ADDITION == kNoBranch) return held_x[i];
  vec4 branch = ADDITION == kNormedBranch ? held_branch[i] * branch_scale * held_branch_gain[i] : held_branch[i];
  return (held_x[i] + branch) * args.operand.sum_scale;
}

vec4 with_gain(const uint i, vec4 sum) { return NORMED != 0 ? sum * held_gain[i] : sum; }

// A power of two that brings the row's greatest magnitude to between 2^13 and 2^14, well within fp16.
float half_range_scale(uint row, float branch_scale) {
  uint greatest = 0;
  for (uint first = 0; first < kQuads; first += kHeld * THREADS) {
    if (first > 0) request_operand(row, first);
    UNROLL(i, kHeld) greatest = max(greatest, magnitude_bits(with_gain(i, held_sum(i, branch_scale))));
  }
  if (kQuads > kHeld * THREADS) request_operand(row, 0);
  uint exponent = clamp(group_max(greatest, 1) >> 23, 32U, 254U);
  barrier();
  return uintBitsToFloat((267 - exponent) << 23);
}

// Eight neighbouring threads hold a slice.
void encode(uint quad, vec4 x) {
  if (ENCODING == kBytes) {
    float greatest = uintBitsToFloat(lanes_max(magnitude_bits(x), 8));
    // Adding 1.5 * 2^23 leaves the nearest whole number in a float's low bits, with no slow conversion.
    uvec4 codes = floatBitsToUint(x * (127 / max(greatest, 1e-30)) + 12582912);
    float sum = NEEDS_SUMS ? lanes_sum(float(bitfieldExtract(int(codes.x + codes.y + codes.z + codes.w), 0, 16)), 8) : 0;
    if (quad < kQuads) STORE_WORD(quad, pack_low_bytes(codes));
    if (quad < kQuads && quad % 8 == 0) STORE_SCALES(quad / 8, vec2(1, sum) * (finite_or_nan(greatest) / 127));
  } else if (quad < kQuads && ENCODING == kHalves) {
    STORE_WORD(2 * quad, pack_halves(x.xz));  // the order in which bytes widen most cheaply
    STORE_WORD(2 * quad + 1, pack_halves(x.yw));
  } else if (quad < kQuads) {
    STORE_QUAD(quad, floatBitsToUint(x));
  }
}

// Follows request_operand(row, 0). Returns the row's factor. Ends in a barrier if there is a norm.
float encode_operand(uint row, bool writes_sum) {
  float branch_scale = branch_factor(row);
  float scale = ENCODING == kHalves ? half_range_scale(row, branch_scale) : 1;
  float squares = 0;
  for (uint first = 0; first < kQuads; first += kHeld * THREADS) {
    if (first > 0) request_operand(row, first);
    UNROLL(i, kHeld) {
      uint quad = first + i * THREADS + THREAD;
      vec4 sum = held_sum(i, branch_scale);
      if (ADDITION != kNoBranch && writes_sum) write_quad(args.operand.sum + row * WIDTH, quad, sum);
      squares += dot(sum, sum);
      encode(quad, with_gain(i, sum) * scale);
    }
  }
  return (NORMED != 0 ? inverse_rms(group_sum(squares, 1), args.operand.epsilon) : 1) / scale;
}
