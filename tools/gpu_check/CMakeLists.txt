# `make gpu-check` packs the tests and benchmarks into a folder that needs only an NVIDIA driver.
if(NOT TARGET segfold_cuda OR NOT TARGET segfold_python OR NOT SEGFOLD_BUILD_TESTS)
  add_custom_target(gpu-check
    COMMAND ${CMAKE_COMMAND} -E echo "gpu-check needs the CUDA toolkit, the tests and Python"
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

find_package(GTest REQUIRED)

# CUB picks its tuning at compile time, so the peers are built for the same GPUs as the sort.
add_executable(segfold_cub_peers EXCLUDE_FROM_ALL cub_peers.cu workload.cpp)
get_target_property(architectures segfold_cub CUDA_ARCHITECTURES)
set_target_properties(segfold_cub_peers PROPERTIES CUDA_ARCHITECTURES "${architectures}")
target_compile_features(segfold_cub_peers PRIVATE cuda_std_20)
target_compile_options(segfold_cub_peers PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda --threads=2> $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_libraries(segfold_cub_peers PRIVATE segfold_workloads segfold_tuning)

# The contract's tests, through the library that users get and without OpenCL.
add_executable(segfold_cuda_contract_test EXCLUDE_FROM_ALL)
target_link_libraries(segfold_cuda_contract_test
  PRIVATE segfold_contract_objects segfold GTest::gmock_main)

add_executable(segfold_cuda_named_test EXCLUDE_FROM_ALL)
target_link_libraries(segfold_cuda_named_test PRIVATE segfold_gpu_named_cases)

# The extension as a wheel has it, since the other machine's Python may be of another version.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
get_target_property(folder segfold_python SOURCE_DIR)
get_target_property(sources segfold_python SOURCES)
list(TRANSFORM sources PREPEND "${folder}/")
get_target_property(parts segfold_python LINK_LIBRARIES)
list(FILTER parts EXCLUDE REGEX "^nanobind")
nanobind_add_module(segfold_portable_python NOMINSIZE NB_SUPPRESS_WARNINGS
  BACKEND_MODULE nanobind_backend STABLE_ABI_VERSION 3.11 ${sources})
set_target_properties(segfold_portable_python PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
segfold_find_python_package(folder jaxlib)
target_include_directories(segfold_portable_python SYSTEM PRIVATE "${folder}/jaxlib/include")
target_compile_definitions(segfold_portable_python PRIVATE SEGFOLD_HALIDE_VERSION="${Halide_VERSION}")
target_compile_options(segfold_portable_python PRIVATE -O1)
target_link_libraries(segfold_portable_python PRIVATE ${parts})
target_link_options(segfold_portable_python PRIVATE LINKER:-Bsymbolic)

add_executable(segfold_retarget EXCLUDE_FROM_ALL retarget.cpp ../../runtime/schema/recipe.cpp)
target_link_libraries(segfold_retarget PRIVATE segfold_jit)

set(binaries
  lib/$<TARGET_SONAME_FILE_NAME:segfold> $<TARGET_FILE:segfold>
  bin/segfold $<TARGET_FILE:segfold_cli>
  bin/segfold-bench $<TARGET_FILE:segfold-bench>
  bin/cub-peers $<TARGET_FILE:segfold_cub_peers>
  bin/contract-test $<TARGET_FILE:segfold_cuda_contract_test>
  bin/hardware-test $<TARGET_FILE:segfold_hardware_test>
  bin/named-test $<TARGET_FILE:segfold_cuda_named_test>
  python/segfold/_native.abi3.so $<TARGET_FILE:segfold_portable_python>
  python/segfold/libexec/segfold/segfold-kernels $<TARGET_FILE:segfold-kernels>)
set(by_hand ${PROJECT_BINARY_DIR}/by_hand.ptx)
set(counts ${CMAKE_CURRENT_BINARY_DIR}/counts.json)
add_custom_target(gpu-check
  COMMAND ${CMAKE_COMMAND} -E env SEGFOLD_BY_HAND=${by_hand}
          SEGFOLD_INTERPRETED_EXTENSION=$<TARGET_FILE:segfold_ptx_python>
          SEGFOLD_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
          PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tools/bench/compare
          ${Python_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/tests/formula/count_rows.py ${counts}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_BINARY_DIR}/gpu-check -DSTRIP=${CMAKE_STRIP}
          -DPYTHON=${Python_EXECUTABLE} -DRETARGET=$<TARGET_FILE:segfold_retarget>
          -DHALIDE=$<TARGET_FILE_DIR:Halide::Halide> "-DBINARIES=${binaries}"
          "-DCOUNTED=${by_hand};${counts}" -P ${CMAKE_CURRENT_SOURCE_DIR}/pack.cmake
  USES_TERMINAL VERBATIM)
add_dependencies(gpu-check segfold_by_hand_ptx segfold_python)
