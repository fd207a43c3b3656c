# Builds against an installed Tovrin: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(TovrinExamples C CXX)
find_package(Tovrin 0.1 REQUIRED)

add_executable(chat chat.c)
target_link_libraries(chat PRIVATE Tovrin::tovrin)

add_executable(tools tools.cpp)
target_compile_features(tools PRIVATE cxx_std_17)
target_link_libraries(tools PRIVATE Tovrin::static)
