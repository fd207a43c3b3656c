# A program for a machine with no operating system, which test_kernels.py runs under Bochs. It links the very objects
# that build/tovrin does. Whatever else they name, such as exceptions, is never called here, and is left unresolved.
enable_language(ASM)
# Bochs lacks AVX-VNNI, so that set is compiled again to its AVX-512 encoding. The linker prefers it to the library's.
set(avx_vnni ${PROJECT_SOURCE_DIR}/src/backends/cpu/isa/avx_vnni.cpp)
set_property(SOURCE ${avx_vnni} PROPERTY COMPILE_OPTIONS -O3 -mavx2 -mfma -mf16c -mavx512vl -mavx512vnni)

add_executable(kernel_image boot.S checks.cpp ${avx_vnni})
set_target_properties(kernel_image PROPERTIES UNITY_BUILD OFF LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/image.ld)
target_include_directories(kernel_image PRIVATE $<TARGET_PROPERTY:tovrin_backends,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(kernel_image PRIVATE $<TARGET_FILE:tovrin_backends> $<TARGET_FILE:tovrin_quant> gcc)
add_dependencies(kernel_image tovrin_backends)
target_link_options(kernel_image PRIVATE -nostdlib -static -T${CMAKE_CURRENT_SOURCE_DIR}/image.ld
                    LINKER:--unresolved-symbols=ignore-all,--build-id=none,--gc-sections,--defsym=__dso_handle=0)

add_custom_command(TARGET kernel_image POST_BUILD COMMAND ${CMAKE_OBJCOPY} -O binary kernel_image disk.bin
                   BYPRODUCTS disk.bin)
