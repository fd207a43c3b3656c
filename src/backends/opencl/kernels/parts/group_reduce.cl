// Sums and maxima over a workgroup. Each holds a barrier. Calls that follow each other use different slots.

enum { kShares = CEIL_DIV(THREADS, SUBGROUP) };
typedef uint Shares[2 * kShares];

INLINE uint joined(uint a, uint b, const bool adds) { return adds ? as_uint(as_float(a) + as_float(b)) : max(a, b); }

INLINE uint subgroup_join(uint x, const uint lanes, const bool adds) {
  return adds ? as_uint(shuffled_sum(as_float(x), lanes)) : shuffled_max(x, lanes);
}

// Each subgroup leaves a share. If there are more than one of them can take, eight threads take an eighth each first.
INLINE uint group_join(const Call* c, uint x, const uint slot, const bool adds) {
  local uint* shares = c->shares + slot * kShares;
  x = subgroup_join(x, SUBGROUP, adds);
  if (THREAD % SUBGROUP == 0) shares[THREAD / SUBGROUP] = x;
  BARRIER;
  if (kShares <= SUBGROUP) return subgroup_join(shares[THREAD % kShares], kShares, adds);
  if (THREAD < 8) {
    x = shares[THREAD];
    for (uint i = THREAD + 8; i < kShares; i += 8) x = joined(x, shares[i], adds);
    shares[THREAD] = x;
  }
  BARRIER;
  x = 0;
  UNROLL(i, 8) x = joined(x, shares[i], adds);
  return x;
}

INLINE float group_sum(const Call* c, float x, const uint slot) { return as_float(group_join(c, as_uint(x), slot, true)); }
INLINE uint group_max(const Call* c, uint x, const uint slot) { return group_join(c, x, slot, false); }
