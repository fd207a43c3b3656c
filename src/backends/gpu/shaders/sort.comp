#version 450
// One workgroup sorts a step's choices by their expert, of which there are WIDTH, into jobs of at most TOKENS. Their
// order varies from run to run, but no result depends on it.
#define ARGUMENTS SortArguments
#include "parts/common.glsl"

shared uint counts[WIDTH];  // later, where each expert's next choice goes
shared uint choices_placed, jobs_made;

uint expert_of(uint choice) { return min(uint(work_floats[args.choices + 2 * choice]), WIDTH - 1); }

void main() {
  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) counts[expert] = 0;
  if (THREAD == 0) choices_placed = jobs_made = 0;
  barrier();
  for (uint choice = THREAD; choice < args.choice_count; choice += THREADS) atomicAdd(counts[expert_of(choice)], 1);
  barrier();
  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) {
    uint count = counts[expert], list = args.lists + atomicAdd(choices_placed, count);
    uint job = args.jobs / 4 + atomicAdd(jobs_made, CEIL_DIV(count, TOKENS));
    for (uint done = 0; done < count; done += TOKENS) results_quads[job++] = uvec4(expert, list + done, min(TOKENS, count - done), 0);
    counts[expert] = list;
  }
  barrier();
  for (uint choice = THREAD; choice < args.choice_count; choice += THREADS) results[atomicAdd(counts[expert_of(choice)], 1)] = choice;
  for (uint job = jobs_made + THREAD; job < args.job_count; job += THREADS) results_quads[args.jobs / 4 + job] = uvec4(0);
}
