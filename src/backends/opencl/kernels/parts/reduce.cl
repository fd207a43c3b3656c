// Sums and maxima over neighbouring threads. The kernel defines MOST_LANES first, as the most that it will name.
// Where a subgroup may be narrower they go through local memory, so all threads of a workgroup must call together.

enum { kShuffles = MOST_LANES <= SUBGROUP };
typedef uint4 Exchanged[kShuffles ? 1 : THREADS];

// Returns what the first thread of the `lanes` gave, followed by what the others did.
INLINE const local uint4* exchange(const Call* c, uint4 mine, const uint lanes) {
  BARRIER;
  c->exchanged[THREAD] = mine;
  BARRIER;
  return c->exchanged + THREAD / lanes * lanes;
}

// Of the first `count`, in place.
INLINE void lanes_sums(const Call* c, float* four, const uint count, const uint lanes) {
  if (kShuffles) {
    UNROLL(i, count) four[i] = shuffled_sum(four[i], lanes);
    return;
  }
  const local uint4* all = exchange(c, as_uint4((float4)(four[0], four[1], four[2], four[3])), lanes);
  float4 sum = 0;
  for (uint i = 0; i < lanes; ++i) sum += as_float4(all[i]);
  UNROLL(i, 4) four[i] = ELEMENT(sum, i);
}

INLINE float lanes_sum(const Call* c, float x, const uint lanes) {
  if (kShuffles) return shuffled_sum(x, lanes);
  float four[4] = {x};
  lanes_sums(c, four, 1, lanes);
  return four[0];
}

INLINE uint lanes_max(const Call* c, uint x, const uint lanes) {
  if (kShuffles) return shuffled_max(x, lanes);
  const local uint4* all = exchange(c, (uint4)(x), lanes);
  for (uint i = 0; i < lanes; ++i) x = max(x, all[i].x);
  return x;
}
