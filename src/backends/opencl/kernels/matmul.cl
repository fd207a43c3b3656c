// Weights of WIDTH columns times many tokens, DEPTH slices at a time. A team is 16 threads, one for each row of a tile.
// The teams stand in a grid with TEAMS along the rows, and each multiplies TILES tiles by TOKENS tokens.
#define ARGUMENTS ProductArguments
#include "parts/common.cl"
#include "parts/product.cl"

enum { kRows = TEAMS * TILES * kTileRows, kTokens = THREADS / kTileRows / TEAMS * TOKENS };
#define TEAM_TILE (THREAD / kTileRows % TEAMS * TILES)
#define TEAM_TOKEN (THREAD / kTileRows / TEAMS * TOKENS)

// Deals `count` items out to the threads.
#define FOR_MY(count) UNROLL(turn, CEIL_DIV(count, THREADS)) if (count % THREADS == 0 || ITEM < count)
#define ITEM (turn * THREADS + THREAD)

typedef struct {
  uint weights_at, first_tile, token_count, slices;
  const local uint* token_inputs;  // where each token's encoded row starts
  float sums[TOKENS][TILES];
} Matmul;

// Each tier gives its local memory as Stage, and multiply_all.
#ifdef HALVES
#include "parts/half_tier.cl"
#else
#include "parts/staged_tiers.cl"
#endif

KERNEL {
  OPEN_CALL(c);
  local Book book;
  local Stage stage;
  local uint token_inputs[kTokens];
  local uint token_outputs[kTokens];  // the row that each token's results go to
  c->book = book;

  Matmul matmul, *const m = &matmul;
  uint4 job = ROUTED != 0 ? QUADS(work)[c->args.routing / 4 + c->group.x] : (uint4)(0);
  m->token_count = ROUTED == 0 ? LEAST(kTokens, c->args.rows - c->group.x * kTokens) : has_expert(c, job.x) ? job.z : 0;
  m->slices = ROUTED == 0 || m->token_count > 0 ? kSlices : 0;
  m->weights_at = ROUTED != 0 ? expert_at(c, job.x) : c->args.piece.at;
  m->first_tile = c->group.y * TEAMS * TILES;
  m->token_inputs = token_inputs;

  for (uint i = THREAD; i < kTokens && m->slices > 0; i += THREADS) {
    uint token = min(i, m->token_count - 1), row = ROUTED != 0 ? work[job.y + token] : c->group.x * kTokens + token;
    token_outputs[i] = row;
    token_inputs[i] = c->args.operand.encoded + (ROUTED != 0 ? row / c->args.choices_an_input : row) * kEncodedWords;
  }
  if (m->slices > 0) load_book(c);
  BARRIER;

  UNROLL(i, TOKENS) UNROLL(t, TILES) m->sums[i][t] = 0;
  multiply_all(c AND_IMAGE, m, &stage);

  UNROLL(result, TILES / kTilesAResult) {
    const uint t = result * kTilesAResult;
    Target target = target_of(c, m->first_tile + TEAM_TILE + t, THREAD % kTileRows);
    UNROLL(i, TOKENS) if (TEAM_TOKEN + i < m->token_count) {
      float factor = FLOATS(work)[token_inputs[TEAM_TOKEN + i] + kFactorAt];
      write_result(c, target, token_outputs[TEAM_TOKEN + i], (float2)(m->sums[i][t], m->sums[i][t + kTilesAResult - 1]) * factor);
    }
  }
}
