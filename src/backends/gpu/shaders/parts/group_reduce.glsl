// Sums and maxima over a workgroup. Each holds a barrier. Calls that follow each other use different slots.

#ifdef SUBGROUPS
const uint kShares = CEIL_DIV(THREADS, SUBGROUP);
#else
const uint kShares = THREADS;
#endif

shared uint shares[2][kShares];

#ifdef SUBGROUPS
float group_sum(float x, const uint slot) {
  x = subgroupAdd(x);
  if (subgroupElect()) shares[slot][gl_SubgroupID] = floatBitsToUint(x);
  barrier();
  uint lane = gl_SubgroupInvocationID;
  if (kShares <= SUBGROUP) return subgroupAdd(lane < gl_NumSubgroups ? uintBitsToFloat(shares[slot][lane]) : 0);
  float sum = 0;
  UNROLL(i, kShares) sum += i < gl_NumSubgroups ? uintBitsToFloat(shares[slot][i]) : 0;
  return sum;
}

uint group_max(uint x, const uint slot) {
  x = subgroupMax(x);
  if (subgroupElect()) shares[slot][gl_SubgroupID] = x;
  barrier();
  UNROLL(i, kShares) x = max(x, i < gl_NumSubgroups ? shares[slot][i] : 0);
  return x;
}
#else
// Eight threads take an eighth each, and then every thread joins their results.
uint group_join(uint x, const uint slot, const bool adds) {
#define JOIN(a, b) (adds ? floatBitsToUint(uintBitsToFloat(a) + uintBitsToFloat(b)) : max(a, b))
  shares[slot][THREAD] = x;
  barrier();
  if (THREAD < 8) {
    for (uint i = THREAD + 8; i < THREADS; i += 8) x = JOIN(x, shares[slot][i]);
    shares[slot][THREAD] = x;
  }
  barrier();
  x = 0;
  UNROLL(i, 8) x = JOIN(x, shares[slot][i]);
  return x;
}

float group_sum(float x, const uint slot) { return uintBitsToFloat(group_join(floatBitsToUint(x), slot, true)); }
uint group_max(uint x, const uint slot) { return group_join(x, slot, false); }
#endif
