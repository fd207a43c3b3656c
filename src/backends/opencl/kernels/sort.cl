// One workgroup sorts a step's choices by their expert, of which there are WIDTH, into jobs of at most TOKENS.
#define ARGUMENTS SortArguments
#include "parts/common.cl"

INLINE uint expert_of(const Call* c, uint choice) {
  return min(convert_uint_sat(FLOATS(c->work)[c->args.choices + 2 * choice]), WIDTH - 1);
}

KERNEL {
  OPEN_CALL(c);
  local uint counts[WIDTH];  // later, where each expert's next choice goes
  local uint choices_placed, jobs_made;
  const SortArguments args = c->args;
  global uint4* jobs = NEW_QUADS(results) + args.jobs / 4;

  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) counts[expert] = 0;
  if (THREAD == 0) choices_placed = jobs_made = 0;
  BARRIER;
  for (uint choice = THREAD; choice < args.choice_count; choice += THREADS) atomic_inc(&counts[expert_of(c, choice)]);
  BARRIER;
  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) {
    uint count = counts[expert], list = args.lists + atomic_add(&choices_placed, count);
    uint job = atomic_add(&jobs_made, CEIL_DIV(count, TOKENS));
    for (uint done = 0; done < count; done += TOKENS) jobs[job++] = (uint4)(expert, list + done, min(TOKENS, count - done), 0);
    counts[expert] = list;
  }
  BARRIER;
  for (uint choice = THREAD; choice < args.choice_count; choice += THREADS) results[atomic_inc(&counts[expert_of(c, choice)])] = choice;
  for (uint job = jobs_made + THREAD; job < args.job_count; job += THREADS) jobs[job] = (uint4)(0);
}
