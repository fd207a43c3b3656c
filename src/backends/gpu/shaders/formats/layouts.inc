// Where a slice's bits lie in a tile. The CPU's block (cpu/formats) holds each of its SHORTS 16-bit fields for all 16
// rows, and then each of its WORDS likewise. A slice has CODE_WORDS of its own, in order from word CODES_AT, and shares
// EXTRAS more. A tile of floats is padded to whole slices, and a slice is a block.
//
// GPUs pay by the load, so their block differs in two ways. A slice's code words go in runs of four while four are
// left, and then of two, and a row's words of one run lie together. Where two shorts and three words come before the
// codes, those too lie together for each row.
//
//     format   SLICES  SHORTS  WORDS   CODES_AT  CODE_WORDS  EXTRAS
LAYOUT(F32,     1,      0,      32,     0,        32,         0)
LAYOUT(F16,     1,      0,      16,     0,        16,         0)
LAYOUT(BF16,    1,      0,      16,     0,        16,         0)
LAYOUT(Q4_0,    1,      1,      4,      0,        4,          0)
LAYOUT(IQ4_NL,  1,      1,      4,      0,        4,          0)
LAYOUT(MXFP4,   1,      1,      4,      0,        4,          0)
LAYOUT(Q4_1,    1,      2,      4,      0,        4,          0)
LAYOUT(Q5_0,    1,      1,      5,      0,        5,          0)
LAYOUT(Q5_1,    1,      2,      5,      0,        5,          0)
LAYOUT(Q8_0,    1,      1,      8,      0,        8,          0)
LAYOUT(A4_32,   1,      0,      6,      2,        4,          2)
LAYOUT(A4_64,   2,      0,      10,     2,        4,          2)
LAYOUT(A4_64H,  2,      2,      8,      0,        4,          0)
LAYOUT(A4_128,  4,      0,      18,     2,        4,          2)
LAYOUT(A8_32,   1,      0,      10,     2,        8,          2)
LAYOUT(A8_64,   2,      0,      18,     2,        8,          2)
LAYOUT(Q2_K,    8,      2,      20,     4,        2,          1)
LAYOUT(Q3_K,    8,      1,      27,     3,        3,          2)
LAYOUT(Q4_K,    8,      2,      35,     3,        4,          3)
LAYOUT(Q5_K,    8,      2,      43,     3,        5,          3)
LAYOUT(Q6_K,    8,      1,      52,     4,        6,          1)
LAYOUT(IQ4_XS,  8,      2,      33,     1,        4,          1)
LAYOUT(IQ1_S,   8,      1,      12,     0,        1,          1)
LAYOUT(IQ1_M,   8,      0,      14,     0,        1,          3)
LAYOUT(IQ2_XXS, 8,      1,      16,     8,        1,          1)
LAYOUT(IQ2_XS,  8,      1,      18,     0,        2,          1)
LAYOUT(IQ2_S,   8,      1,      20,     0,        1,          3)
LAYOUT(IQ3_XXS, 8,      1,      24,     0,        2,          1)
LAYOUT(IQ3_S,   8,      1,      27,     0,        2,          3)
