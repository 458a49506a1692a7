cmake_minimum_required(VERSION 3.28)
project(subproject LANGUAGES CXX)

set(SEGFOLD_OPERATORS upper_bound)
set(SEGFOLD_TYPES float32)
set(SEGFOLD_CPU baseline)
set(SEGFOLD_CUDA OFF)

# The test names the folder. FetchContent then calls add_subdirectory on it.
include(FetchContent)
FetchContent_Declare(Segfold SOURCE_DIR unused EXCLUDE_FROM_ALL)
FetchContent_MakeAvailable(Segfold)

add_executable(app main.cpp)
target_link_libraries(app PRIVATE Segfold::segfold_static)
