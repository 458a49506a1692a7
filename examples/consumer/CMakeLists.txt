# Programs that use an installed Segfold:  cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C CXX)

find_package(Segfold 0.1 REQUIRED)

add_executable(cpp_shared main.cpp)
target_compile_features(cpp_shared PRIVATE cxx_std_17)
target_link_libraries(cpp_shared PRIVATE Segfold::segfold)

add_executable(c_static main.c)
target_link_libraries(c_static PRIVATE Segfold::segfold_static)
