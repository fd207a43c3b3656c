// What is fixed when a pipeline is compiled: CONSTANT(id, name in shaders, name in C++). A shader's opening comment
// says what the general ones mean there.
CONSTANT(0, THREADS, threads)    // in a workgroup: a power of two
CONSTANT(1, SUBGROUP, subgroup)  // the least width that a subgroup may have
CONSTANT(2, WIDTH, width)        // of a row or a head
CONSTANT(3, LANES, lanes)        // threads that share one sum: a power of two
CONSTANT(4, TEAMS, teams)
CONSTANT(5, DEPTH, depth)
CONSTANT(6, TILES, tiles)
CONSTANT(7, TOKENS, tokens)
CONSTANT(8, FUSED, fused)  // does the work of the dispatch before it as well

// Products.
CONSTANT(9, ENCODING, encoding)  // of the input
CONSTANT(10, ADDITION, addition)
CONSTANT(11, NORMED, normed)
CONSTANT(12, ACTIVATION, activation)  // of a gated product
CONSTANT(13, PARTS, parts)            // matrices in the bundle
CONSTANT(14, ROUTED, routed)          // the weights are a stack of experts
CONSTANT(15, MATRIX_M, matrix_m)      // the shape of a cooperative matrix product
CONSTANT(16, MATRIX_N, matrix_n)
CONSTANT(17, MATRIX_K, matrix_k)

// Attention.
CONSTANT(18, PAIRS, pairs)  // that RoPE turns
CONSTANT(19, BYTE_KEYS, byte_keys)
CONSTANT(20, BYTE_VALUES, byte_values)
