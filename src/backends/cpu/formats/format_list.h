#pragma once

#include "backends/cpu/formats/affine.h"
#include "backends/cpu/formats/iq1_m.h"
#include "backends/cpu/formats/iq1_s.h"
#include "backends/cpu/formats/iq2_s.h"
#include "backends/cpu/formats/iq2_xs.h"
#include "backends/cpu/formats/iq2_xxs.h"
#include "backends/cpu/formats/iq3_s.h"
#include "backends/cpu/formats/iq3_xxs.h"
#include "backends/cpu/formats/iq4_nl.h"
#include "backends/cpu/formats/iq4_xs.h"
#include "backends/cpu/formats/mxfp4.h"
#include "backends/cpu/formats/q2_k.h"
#include "backends/cpu/formats/q3_k.h"
#include "backends/cpu/formats/q4_0.h"
#include "backends/cpu/formats/q4_1.h"
#include "backends/cpu/formats/q4_k.h"
#include "backends/cpu/formats/q5_0.h"
#include "backends/cpu/formats/q5_1.h"
#include "backends/cpu/formats/q5_k.h"
#include "backends/cpu/formats/q6_k.h"
#include "backends/cpu/formats/q8_0.h"

namespace tovrin::cpu {

template <class... Formats>
struct FormatList {};

// Listing a format here enrols it in packing, selection, the self-check and the tests.
using QuantizedFormats =
    FormatList<TileQ4_0, TileQ4_1, TileQ5_0, TileQ5_1, TileQ8_0, TileQ2_K, TileQ3_K, TileQ4_K, TileQ5_K, TileQ6_K,
               TileIQ1_S, TileIQ1_M, TileIQ2_XXS, TileIQ2_XS, TileIQ2_S, TileIQ3_XXS, TileIQ3_S, TileIQ4_NL, TileIQ4_XS,
               TileMXFP4, TileA4_32, TileA4_64, TileA4_64H, TileA4_128, TileA8_32, TileA8_64>;

}  // namespace tovrin::cpu
