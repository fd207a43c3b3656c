// The size of the format's codebook, if it has one. gpu/codebooks.cpp makes the books.
#if defined(IQ1_S) || defined(IQ1_M) || defined(IQ2_S)
#define BOOK_WORDS 2048
#elif defined(IQ2_XS)
#define BOOK_WORDS 1024
#elif defined(IQ2_XXS) || defined(IQ3_S)
#define BOOK_WORDS 512
#elif defined(IQ3_XXS) || defined(IQ4_NL) || defined(IQ4_XS) || defined(MXFP4)
#define BOOK_WORDS 256
#endif

#if defined(IQ2_XXS) || defined(IQ2_XS) || defined(IQ2_S)
#define BOOK_OF_PAIRS
#endif
