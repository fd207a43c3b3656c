# A toolchain file for Zig's Clang and musl. Unlike glibc, musl makes no system call that Android forbids an app.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
find_program(TOVRIN_ZIG NAMES zig python-zig REQUIRED)
set(CMAKE_C_COMPILER ${TOVRIN_ZIG} cc -target aarch64-linux-musl)
set(CMAKE_CXX_COMPILER ${TOVRIN_ZIG} c++ -target aarch64-linux-musl)
set(CMAKE_C_FLAGS_INIT -g0)
set(CMAKE_CXX_FLAGS_INIT -g0)
set(CMAKE_EXE_LINKER_FLAGS_INIT -s)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)  # its linker writes no such list

execute_process(COMMAND ${TOVRIN_ZIG} env OUTPUT_VARIABLE zig_settings)
string(REGEX MATCH "lib_dir[\" :=]+([^\"]+)" ignored "${zig_settings}")
set(TOVRIN_RUNTIME_LICENCE musl ${CMAKE_MATCH_1}/libc/musl/COPYRIGHT)
