// One layer's keys and values, laid out as parts/cache.glsl describes. A team of LANES threads holds a head of WIDTH:
// each thread has every LANES-th run of eight.
#define MOST_LANES LANES
enum { kAligned = (WIDTH | PAIRS) % 4 == 0 };
#include "parts/quads.cl"
#include "parts/reduce.cl"

#define PART_WORDS(in_bytes) (kPagePositions * kHeadEights / 4 * (in_bytes != 0 ? 9 : 16))
enum {
  kHeadEights = ROUND_UP(WIDTH, kSliceColumns) / 8,
  kEights = CEIL_DIV(kHeadEights, LANES),
  kKeyWords = PART_WORDS(BYTE_KEYS),
  kHeadWords = kKeyWords + PART_WORDS(BYTE_VALUES),
  kStepsAt = 2 * kPagePositions * kHeadEights
};

typedef float4 Eight[2];
typedef Eight Head[kEights];

INLINE uint my_eight(uint i) { return i * LANES + THREAD % LANES; }
INLINE bool has_eight(uint i) { return kHeadEights % LANES == 0 || my_eight(i) < kHeadEights; }

// Where the keys of a position's page start.
INLINE uint keys_at(const Call* c, uint chunk, uint kv_head, uint position) {
  uint page = c->table[c->args.pages + chunk * c->args.page_stride + position / kPagePositions];
  return (page * c->args.kv_heads + kv_head) * kHeadWords;
}

// A cached eight is four pairs of halves, or else two words of bytes and their step.
INLINE uint4 load_eight(const Call* c, uint part_at, uint position, uint i, const uint in_bytes) {
  uint eight = position % kPagePositions * kHeadEights + LEAST(my_eight(i), kHeadEights - 1);
  if (in_bytes == 0) return QUADS(c->data)[part_at / 4 + eight];
  uint2 codes = PAIRS_OF(c->data)[part_at / 2 + eight];
  return (uint4)(codes.x, codes.y, c->data[part_at + kStepsAt + eight / 4], 0);
}

INLINE void store_eight(const Call* c, uint part_at, uint position, uint i, const uint in_bytes, uint4 words) {
  if (!has_eight(i)) return;
  uint eight = position % kPagePositions * kHeadEights + my_eight(i);
  if (in_bytes == 0) NEW_QUADS(c->new_data)[part_at / 4 + eight] = words;
  if (in_bytes != 0) NEW_PAIRS(c->new_data)[part_at / 2 + eight] = words.xy;
  if (in_bytes != 0 && eight % 4 == 0) c->new_data[part_at + kStepsAt + eight / 4] = words.z;
}

// The first or second quad.
INLINE float4 decode_eight(uint4 words, const uint j, const uint in_bytes) {
  if (in_bytes == 0) return unpack_halves(j == 0 ? words.xy : words.zw);
  return unpack_bytes(j == 0 ? words.x : words.y) * as_float(words.z);
}

INLINE uint byte_codes(float4 x, float step) { return pack_low_bytes(as_uint4(convert_int4(round(x / fmax(step, 1e-30F))))); }

// Rounds as Q8_0 does, step included.
INLINE uint4 encode_eight(const Call* c, float4 low, float4 high, const uint in_bytes) {
  if (in_bytes == 0) return (uint4)(pack_halves(low.xy), pack_halves(low.zw), pack_halves(high.xy), pack_halves(high.zw));
  float step = as_float(lanes_max(c, max(magnitude_bits(low), magnitude_bits(high)), 4)) / 127;
  return (uint4)(byte_codes(low, step), byte_codes(high, step), as_uint(low_half(half_bits(step))), 0);
}

INLINE void read_head(const Call* c, Eight* head, uint at) {
  UNROLL(i, kEights) UNROLL(j, 2) head[i][j] = read_quad(c->work, at, quad_columns(2 * my_eight(i) + j));
}

INLINE void divide_by_rms(const Call* c, Eight* head, float squares, float epsilon) {
  float factor = rsqrt(finite_or_nan(lanes_sum(c, squares, LANES)) / WIDTH + epsilon);
  UNROLL(i, kEights) UNROLL(j, 2) head[i][j] *= factor;
}

// Reads a head, norms it if there is a gain, and turns it.
INLINE void read_turned_head(const Call* c, Eight* head, uint at, uint row, uint gain, float epsilon) {
  read_head(c, head, at);
  float squares = 0;
  uint cosines = c->args.cosines + 2 * row * c->args.pair_count;
  UNROLL(i, kEights) UNROLL(j, 2) {
    uint4 columns = quad_columns(2 * my_eight(i) + j);
    int4 leads = columns < (uint4)(PAIRS), turns = columns < (uint4)(2 * PAIRS);
    uint4 partners = select(columns - PAIRS, columns + PAIRS, leads), pairs = columns % (PAIRS > 0 ? PAIRS : 1);
    float4 own = head[i][j], partner = read_quad(c->work, at, partners);
    squares = add_dot(squares, own, own);
    if (NORMED != 0) own *= read_quad(c->table, gain, columns);
    if (NORMED != 0) partner *= read_quad(c->table, gain, partners);
    float4 across = partner * read_quad(c->table, cosines + c->args.pair_count, pairs);
    head[i][j] = select(own, own * read_quad(c->table, cosines, pairs) + select(across, -across, leads), turns);
  }
  if (NORMED != 0) divide_by_rms(c, head, squares, epsilon);
}

// One kv head of a row, as the cache keeps it.
typedef struct {
  uint4 key[kEights], value[kEights];
} Position;

INLINE uint kv_offset(const Call* c, uint row, uint kv_head) { return (row * c->args.kv_heads + kv_head) * WIDTH; }

INLINE void encode_position(const Call* c, Position* encoded, Eight* turned_key, uint row, uint kv_head) {
  Head value;
  read_head(c, value, c->args.v + kv_offset(c, row, kv_head));
  if (NORMED == kNormedValues) {
    float squares = 0;
    UNROLL(i, kEights) UNROLL(j, 2) squares = add_dot(squares, value[i][j], value[i][j]);
    divide_by_rms(c, value, squares, c->args.k_epsilon);
  }
  UNROLL(i, kEights) encoded->key[i] = encode_eight(c, turned_key[i][0], turned_key[i][1], BYTE_KEYS);
  UNROLL(i, kEights) encoded->value[i] = encode_eight(c, value[i][0], value[i][1], BYTE_VALUES);
}

INLINE void store_position(const Call* c, const Position* encoded, uint chunk, uint kv_head, uint position) {
  uint at = keys_at(c, chunk, kv_head, position);
  UNROLL(i, kEights) {
    store_eight(c, at, position, i, BYTE_KEYS, encoded->key[i]);
    store_eight(c, at + kKeyWords, position, i, BYTE_VALUES, encoded->value[i]);
  }
}
