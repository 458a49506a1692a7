cmake_minimum_required(VERSION 3.28)
project(Segfold VERSION 0.1.0 LANGUAGES C CXX)

option(SEGFOLD_CUDA "Build the CUDA path, if the toolkit is found" ON)
option(SEGFOLD_BUILD_TOOLS "Build the segfold command" ${PROJECT_IS_TOP_LEVEL})
option(SEGFOLD_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(SEGFOLD_BUILD_PYTHON "Build the Python package" ${SEGFOLD_BUILD_TESTS})
option(SEGFOLD_INSTALL "Add the rules that install and package Segfold" ${PROJECT_IS_TOP_LEVEL})
option(SEGFOLD_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
set(SEGFOLD_OPERATORS all CACHE STRING "Operators to build: all, or a list such as segment_max;upper_bound")
set(SEGFOLD_TYPES all CACHE STRING "Types to build: all, or a list such as float32;int64")
set(SEGFOLD_CPU "baseline;avx2;avx512" CACHE STRING "Instruction sets to build CPU kernels for")
set(SEGFOLD_KERNEL_STORE "${PROJECT_BINARY_DIR}/kernel-store" CACHE PATH
  "Where each kernel's code is kept. Builds may share it")
set(SEGFOLD_KERNELS_FROM "" CACHE PATH "Another build's kernels folder, to use and not generate")
set(SEGFOLD_KERNEL_COMPILER "" CACHE FILEPATH "For a cross build, a native build's segfold-kernels")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(SEGFOLD_BUILD_TESTS)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)  # for clang-tidy, and tests/install/reuse_objects.py
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Kernels.cmake)
include(cmake/SegfoldKernels.cmake)

# What all of Segfold's own code is compiled with.
add_library(segfold_internal INTERFACE)
target_compile_features(segfold_internal INTERFACE cxx_std_20)
target_include_directories(segfold_internal INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>" "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>")
target_include_directories(segfold_internal SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${SEGFOLD_DLPACK_INCLUDE}>"
  "$<BUILD_INTERFACE:$<TARGET_PROPERTY:Halide::Runtime,INTERFACE_INCLUDE_DIRECTORIES>>")
target_compile_options(segfold_internal INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
# GCC 12 sees an overlap in every string that is joined to a literal.
target_compile_options(segfold_internal INTERFACE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>")
if(SEGFOLD_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitizers}>")
  add_link_options(${sanitizers})
endif()

# Compiles a target's sources a folder at a time, as most of the work is in the headers that they
# share. Further arguments are options for the compiler.
function(segfold_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE ${ARGN})
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    string(MAKE_C_IDENTIFIER "all_${name}" group)
    set_property(SOURCE "${source}" PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# For a target whose sources include Halide.h, which takes longer to read than all the rest. They
# share one precompiled copy, and so one set of options. Their time goes into libHalide.
function(segfold_reuse_halide_header target)
  target_precompile_headers(${target} REUSE_FROM segfold_halide)
  target_link_libraries(${target} PRIVATE segfold_halide)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endfunction()

# The part of runtime/ that every library holds, and that a cross build compiles again.
set(SEGFOLD_CORE_FOLDERS schema exec ids plans formula stock dispatch)

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(generators)
  add_subdirectory(tools/compiler)
endif()
add_subdirectory(runtime)
# The interpreter could load neither a sanitized module nor another processor's.
if(SEGFOLD_BUILD_PYTHON AND NOT SEGFOLD_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(runtime/python)
endif()

if(SEGFOLD_BUILD_TESTS)
  enable_testing()
endif()
if(SEGFOLD_BUILD_TESTS AND CMAKE_CROSSCOMPILING)
  add_subdirectory(tests/contract/cross)
elseif(SEGFOLD_BUILD_TESTS)
  add_subdirectory(tools)
  add_subdirectory(examples)
  add_subdirectory(tests)
elseif(SEGFOLD_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(SEGFOLD_INSTALL)
  include(cmake/Install.cmake)
endif()
