// Sums and maxima over neighbouring threads. The shader defines MOST_LANES first, as the most that it will name.
// Where a subgroup may be narrower they go through shared memory, so all threads of a workgroup must call together.

#ifdef SUBGROUPS
const bool kShuffles = MOST_LANES <= SUBGROUP;
#define SHUFFLE(x, distance) subgroupShuffleXor(x, distance)
#else
const bool kShuffles = MOST_LANES == 1;
#define SHUFFLE(x, distance) (x)
#endif

shared uvec4 exchanged[kShuffles ? 1 : THREADS];

void exchange(uvec4 mine) {
  barrier();
  exchanged[THREAD] = mine;
  barrier();
}

vec4 lanes_sum(vec4 x, const uint lanes) {
  if (kShuffles) {
    UNROLL(step, 7) if (1U << step < lanes) x += SHUFFLE(x, 1U << step);
    return x;
  }
  exchange(floatBitsToUint(x));
  vec4 sum = vec4(0);
  for (uint i = 0; i < lanes; ++i) sum += uintBitsToFloat(exchanged[THREAD / lanes * lanes + i]);
  return sum;
}

float lanes_sum(float x, const uint lanes) { return lanes_sum(vec4(x, 0, 0, 0), lanes).x; }

uint lanes_max(uint x, const uint lanes) {
  if (kShuffles) {
    UNROLL(step, 7) if (1U << step < lanes) x = max(x, SHUFFLE(x, 1U << step));
    return x;
  }
  exchange(uvec4(x));
  for (uint i = 0; i < lanes; ++i) x = max(x, exchanged[THREAD / lanes * lanes + i].x);
  return x;
}
