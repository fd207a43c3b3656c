// The layout of a product's input row. See ENCODING in interface.h.
const uint kSlices = CEIL_DIV(WIDTH, kSliceColumns);
const uint kSliceQuads = ENCODING == kFloats ? 8 : ENCODING == kHalves ? 4 : 2;
const uint kScalesAt = kSlices * kSliceQuads * 4;  // for each slice, its step and the sum of its values
const uint kFactorAt = ROUND_UP(kScalesAt + (ENCODING == kBytes ? 2 * kSlices : 0), 8);
const uint kEncodedWords = kFactorAt + 8;
