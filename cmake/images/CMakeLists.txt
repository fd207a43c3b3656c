# The image libraries of a bundled build. Their own CMake files must be the top project's, or test far more than we need.
tovrin_fetch(zlib 1.3.dfsg+really1.3.1 gz 60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb LICENSE)
tovrin_fetch(libpng1.6 1.6.48 gz b17e99026055727e8cba99160c3a9a7f9af788e9f786daeadded5a42243f1dd0 LICENSE)
tovrin_fetch(libwebp 1.5.0 gz 7d6fab70cf844bf6769077bd5d7a74893f8ffd4dfb42861745750c63c2a5c92c COPYING)
tovrin_fetch(libjpeg-turbo 2.1.5 gz 254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c LICENSE.md)
tovrin_credit("The Independent JPEG Group's work, within libjpeg-turbo" ${libjpeg-turbo_sources}/README.ijg)

# matching(VARIABLE FOLDER REGEX): the C files below FOLDER whose paths there match.
function(matching variable folder regex)
  file(GLOB_RECURSE names RELATIVE ${folder} ${folder}/*.c)
  list(FILTER names INCLUDE REGEX "^(${regex})\\.c$")
  list(TRANSFORM names PREPEND ${folder}/)
  set(${variable} ${names} PARENT_SCOPE)
endfunction()

matching(zlib ${zlib_sources} "adler32|crc32|deflate|inf(fast|late|trees)|trees|zutil")
matching(png ${libpng1.6_sources} "png(error|get|mem|set|trans|[rw]io|[rw]tran|[rw]util|read|write)?")
configure_file(${libpng1.6_sources}/scripts/pnglibconf.h.prebuilt ${libpng1.6_sources}/pnglibconf.h COPYONLY)
tovrin_source_library(PkgConfig::png "${libpng1.6_sources};${zlib_sources}" ${png} ${zlib})
target_compile_definitions(PkgConfig__png PRIVATE PNG_ARM_NEON_OPT=0)

matching(webp ${libwebp_sources} "src/(dec|demux|utils)/.*|src/dsp/(alpha_processing|cpu|dec|filters|lossless|rescaler|upsampling|yuv)(_clip_tables|_neon|_sse2)?")
tovrin_source_library(PkgConfig::webp ${libwebp_sources}/src ${webp})
target_include_directories(PkgConfig__webp PRIVATE ${libwebp_sources})
target_compile_definitions(PkgConfig__webp PUBLIC WEBP_EXTERN=extern)

# Without its assembly, which needs NASM.
set(VERSION 2.1.5)
set(LIBJPEG_TURBO_VERSION_NUMBER 2001005)
set(JPEG_LIB_VERSION 62)
set(BITS_IN_JSAMPLE 8)
set(D_ARITH_CODING_SUPPORTED ON)
set(MEM_SRCDST_SUPPORTED ON)
set(INLINE inline)
set(THREAD_LOCAL _Thread_local)
set(SIZE_T ${CMAKE_SIZEOF_VOID_P})
foreach(header jconfig.h jconfigint.h jversion.h)
  configure_file(${libjpeg-turbo_sources}/${header}.in ${libjpeg-turbo_sources}/${header})
endforeach()
matching(jpeg ${libjpeg-turbo_sources} "j(d|idct|mem|quant)[a-z0-9]+|j(aricom|comapi|error|simd_none|utils)")
list(FILTER jpeg EXCLUDE REGEX "(ext|565)\\.c$")  # Others include these.
tovrin_source_library(PkgConfig::jpeg ${libjpeg-turbo_sources} ${jpeg})
