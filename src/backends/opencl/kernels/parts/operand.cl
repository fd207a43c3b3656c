// Works out one row of an Operand and encodes it. The final norm's division is left to the row's factor, which saves a
// pass. The kernel first defines ROW_SPACE, where the row goes, and NEEDS_SUMS: whether anything reads those of slices.
#define MOST_LANES (ENCODING == kBytes ? 8 : 1)
enum { kAligned = WIDTH % 4 == 0 };
#include "parts/group_reduce.cl"
#include "parts/quads.cl"
#include "parts/reduce.cl"

enum { kQuads = kSlices * 8, kHeld = LEAST(CEIL_DIV(kQuads, THREADS), ADDITION == kNoBranch && NORMED == 0 ? 6 : 3) };

typedef struct {
  float4 x[kHeld], branch[kHeld], branch_gain[kHeld], gain[kHeld];
} Held;

// Only asks for memory, so that the wait overlaps whatever comes next.
INLINE void request_operand(const Call* c, Held* held, uint row, uint first_quad) {
  const OperandArguments* operand = &c->args.operand;
  UNROLL(i, kHeld) {
    uint4 columns = quad_columns(first_quad + i * THREADS + THREAD);
    held->x[i] = read_quad(c->work, operand->x + row * WIDTH, columns);
    if (ADDITION != kNoBranch) held->branch[i] = read_quad(c->work, operand->branch + row * WIDTH, columns);
    if (ADDITION == kNormedBranch) held->branch_gain[i] = read_quad(c->table, operand->branch_gain, columns);
    if (NORMED != 0) held->gain[i] = read_quad(c->table, operand->gain, columns);
  }
}

// NaN if the squares have overflowed, where zero would look like an answer.
INLINE float inverse_rms(float squares, float epsilon) { return rsqrt(finite_or_nan(squares) / WIDTH + epsilon); }

INLINE float branch_factor(const Call* c, const Held* held, uint row) {
  if (ADDITION != kNormedBranch) return 1;
  float squares = 0;
  UNROLL(i, kHeld) squares = add_dot(squares, held->branch[i], held->branch[i]);
  for (uint quad = kHeld * THREADS + THREAD; quad < kQuads; quad += THREADS) {
    float4 branch = read_quad(c->work, c->args.operand.branch + row * WIDTH, quad_columns(quad));
    squares = add_dot(squares, branch, branch);
  }
  return inverse_rms(group_sum(c, squares, 0), c->args.operand.branch_epsilon);
}

INLINE float4 held_sum(const Call* c, const Held* held, const uint i, float branch_scale) {
  if (ADDITION == kNoBranch) return held->x[i];
  float4 branch = ADDITION == kNormedBranch ? held->branch[i] * branch_scale * held->branch_gain[i] : held->branch[i];
  return (held->x[i] + branch) * c->args.operand.sum_scale;
}

INLINE float4 with_gain(const Held* held, const uint i, float4 sum) { return NORMED != 0 ? sum * held->gain[i] : sum; }

// A power of two that brings the row's greatest magnitude to between 2^13 and 2^14, well within fp16.
INLINE float half_range_scale(const Call* c, Held* held, uint row, float branch_scale) {
  uint greatest = 0;
  for (uint first = 0; first < kQuads; first += kHeld * THREADS) {
    if (first > 0) request_operand(c, held, row, first);
    UNROLL(i, kHeld) greatest = max(greatest, magnitude_bits(with_gain(held, i, held_sum(c, held, i, branch_scale))));
  }
  if (kQuads > kHeld * THREADS) request_operand(c, held, row, 0);
  uint exponent = clamp(group_max(c, greatest, 1) >> 23, 32U, 254U);
  BARRIER;
  return as_float((267 - exponent) << 23);
}

// Eight neighbouring threads hold a slice.
INLINE void encode(const Call* c, uint quad, float4 x, ROW_SPACE uint* encoded) {
  if (ENCODING == kBytes) {
    float greatest = as_float(lanes_max(c, magnitude_bits(x), 8));
    // Adding 1.5 * 2^23 leaves the nearest whole number in a float's low bits, with no slow conversion.
    uint4 codes = as_uint4(x * (127 / fmax(greatest, 1e-30F)) + 12582912.0F);
    float sum = NEEDS_SUMS ? lanes_sum(c, (short)(codes.x + codes.y + codes.z + codes.w), 8) : 0;
    if (quad < kQuads) encoded[quad] = pack_low_bytes(codes);
    if (quad < kQuads && quad % 8 == 0) {
      ((ROW_SPACE float2*)(encoded + kScalesAt))[quad / 8] = (float2)(1, sum) * (finite_or_nan(greatest) / 127);
    }
  } else if (quad < kQuads && ENCODING == kHalves) {
    ((ROW_SPACE uint2*)encoded)[quad] = (uint2)(pack_halves(x.xz), pack_halves(x.yw));  // as bytes widen most cheaply
  } else if (quad < kQuads) {
    ((ROW_SPACE float4*)encoded)[quad] = x;
  }
}

// Follows request_operand(row, 0). Returns the row's factor. Ends in a barrier if there is a norm.
INLINE float encode_operand(const Call* c, Held* held, uint row, bool writes_sum, ROW_SPACE uint* encoded) {
  float branch_scale = branch_factor(c, held, row);
  float scale = ENCODING == kHalves ? half_range_scale(c, held, row, branch_scale) : 1;
  float squares = 0;
  for (uint first = 0; first < kQuads; first += kHeld * THREADS) {
    if (first > 0) request_operand(c, held, row, first);
    UNROLL(i, kHeld) {
      uint quad = first + i * THREADS + THREAD;
      float4 sum = held_sum(c, held, i, branch_scale);
      if (ADDITION != kNoBranch && writes_sum) write_quad(c, c->args.operand.sum + row * WIDTH, quad, sum);
      squares = add_dot(squares, sum, sum);
      encode(c, quad, with_gain(held, i, sum) * scale, encoded);
    }
  }
  return (NORMED != 0 ? inverse_rms(group_sum(c, squares, 1), c->args.operand.epsilon) : 1) / scale;
}
