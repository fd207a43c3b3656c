# A toolchain file for MinGW, from conda-forge, Debian or Ubuntu.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
find_program(CMAKE_C_COMPILER NAMES x86_64-w64-mingw32-gcc-posix x86_64-w64-mingw32-gcc NAMES_PER_DIR REQUIRED)
find_program(CMAKE_CXX_COMPILER NAMES x86_64-w64-mingw32-g++-posix x86_64-w64-mingw32-g++ NAMES_PER_DIR REQUIRED)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

execute_process(COMMAND ${CMAKE_C_COMPILER} -M -include pthread.h -x c /dev/null OUTPUT_VARIABLE mingw_headers)
string(REGEX MATCH "[^ ]*/pthread\\.h" pthread_header "${mingw_headers}")
set(TOVRIN_RUNTIME_LICENCE "MinGW-w64's winpthreads" ${pthread_header})
