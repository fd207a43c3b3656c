// One layer's keys and values. A page is [kv head][keys, values][position][head], with heads padded with zeros to whole
// slices. In bytes, the positions are followed by an fp32 step for each of their slices.
//
// A team of LANES threads holds a head of WIDTH: each thread has every LANES-th run of eight.
#define MOST_LANES LANES
const bool kAligned = (WIDTH | PAIRS) % 4 == 0;
#include "parts/quads.glsl"
#include "parts/reduce.glsl"

const uint kHeadEights = ROUND_UP(WIDTH, kSliceColumns) / 8;
const uint kEights = CEIL_DIV(kHeadEights, LANES);
#define PART_WORDS(in_bytes) (kPagePositions * kHeadEights / 4 * (in_bytes != 0 ? 9 : 16))
const uint kKeyWords = PART_WORDS(BYTE_KEYS), kHeadWords = kKeyWords + PART_WORDS(BYTE_VALUES);

uint my_eight(uint i) { return i * LANES + THREAD % LANES; }
bool has_eight(uint i) { return kHeadEights % LANES == 0 || my_eight(i) < kHeadEights; }

// Where the keys of a position's page start.
uint keys_at(uint chunk, uint kv_head, uint position) {
  return (table[args.pages + chunk * args.page_stride + position / kPagePositions] * args.kv_heads + kv_head) * kHeadWords;
}

// A cached eight is four pairs of halves, or else two words of bytes and their step.
uvec4 load_nth_eight(uint part_at, uint position, uint n, const uint in_bytes) {
  uint eight = position % kPagePositions * kHeadEights + n;
  if (in_bytes == 0) return data_quads[part_at / 4 + eight];
  return uvec4(data_pairs[part_at / 2 + eight], data[part_at + 2 * kPagePositions * kHeadEights + eight / 4], 0);
}

uvec4 load_eight(uint part_at, uint position, uint i, const uint in_bytes) {
  return load_nth_eight(part_at, position, min(my_eight(i), kHeadEights - 1), in_bytes);
}

void store_eight(uint part_at, uint position, uint i, const uint in_bytes, uvec4 words) {
  if (!has_eight(i)) return;
  uint eight = position % kPagePositions * kHeadEights + my_eight(i);
  if (in_bytes == 0) new_data_quads[part_at / 4 + eight] = words;
  if (in_bytes != 0) new_data_pairs[part_at / 2 + eight] = words.xy;
  if (in_bytes != 0 && eight % 4 == 0) new_data[part_at + 2 * kPagePositions * kHeadEights + eight / 4] = words.z;
}

mat2x4 decode_eight(uvec4 words, const uint in_bytes) {
  if (in_bytes == 0) return mat2x4(unpack_halves(words.xy), unpack_halves(words.zw));
  return mat2x4(unpack_bytes(words.x), unpack_bytes(words.y)) * uintBitsToFloat(words.z);
}

// Rounds as Q8_0 does, step included.
uvec4 encode_eight(mat2x4 x, const uint in_bytes) {
  if (in_bytes == 0) return uvec4(pack_halves(x[0].xy), pack_halves(x[0].zw), pack_halves(x[1].xy), pack_halves(x[1].zw));
  float step = uintBitsToFloat(lanes_max(max(magnitude_bits(x[0]), magnitude_bits(x[1])), 4)) / 127;
  uvec4 words = uvec4(0, 0, floatBitsToUint(unpackHalf2x16(pack_halves(vec2(step, 0))).x), 0);
  UNROLL(i, 2) words[i] = pack_bytes(sign(x[i]) * floor(abs(x[i]) / max(step, 1e-30) + 0.5));
  return words;
}

mat2x4 head[kEights];

void read_head(uint at) { UNROLL(i, kEights) UNROLL(j, 2) head[i][j] = work_quad(at, quad_columns(2 * my_eight(i) + j)); }

void divide_head_by_rms(float squares, float epsilon) {
  float factor = inversesqrt(finite_or_nan(lanes_sum(squares, LANES)) / WIDTH + epsilon);
  UNROLL(i, kEights) head[i] *= factor;
}

// Reads a head, norms it if there is a gain, and turns it.
void read_turned_head(uint at, uint row, uint gain, float epsilon) {
  read_head(at);
  float squares = 0;
  uint cosines = args.cosines + 2 * row * args.pair_count;
  UNROLL(i, kEights) UNROLL(j, 2) {
    uvec4 columns = quad_columns(2 * my_eight(i) + j);
    bvec4 leads = lessThan(columns, uvec4(PAIRS)), turns = lessThan(columns, uvec4(2 * PAIRS));
    uvec4 partners = mix(columns - PAIRS, columns + PAIRS, leads), pairs = columns % max(PAIRS, 1);
    vec4 own = head[i][j], partner = work_quad(at, partners);
    squares += dot(own, own);
    if (NORMED != 0) own *= table_quad(gain, columns);
    if (NORMED != 0) partner *= table_quad(gain, partners);
    vec4 across = partner * table_quad(cosines + args.pair_count, pairs);
    head[i][j] = mix(own, own * table_quad(cosines, pairs) + mix(across, -across, leads), turns);
  }
  if (NORMED != 0) divide_head_by_rms(squares, epsilon);
}

uvec4 new_key[kEights], new_value[kEights];

void encode_position(uint row, uint kv_head) {
  uint offset = (row * args.kv_heads + kv_head) * WIDTH;
  read_turned_head(args.k + offset, row, args.k_gain, args.k_epsilon);
  UNROLL(i, kEights) new_key[i] = encode_eight(head[i], BYTE_KEYS);
  read_head(args.v + offset);
  if (NORMED == kNormedValues) {
    float squares = 0;
    UNROLL(i, kEights) UNROLL(j, 2) squares += dot(head[i][j], head[i][j]);
    divide_head_by_rms(squares, args.k_epsilon);
  }
  UNROLL(i, kEights) new_value[i] = encode_eight(head[i], BYTE_VALUES);
}

void store_position(uint chunk, uint kv_head, uint position) {
  uint at = keys_at(chunk, kv_head, position);
  UNROLL(i, kEights) {
    store_eight(at, position, i, BYTE_KEYS, new_key[i]);
    store_eight(at + kKeyWords, position, i, BYTE_VALUES, new_value[i]);
  }
}
