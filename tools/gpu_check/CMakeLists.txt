# `make gpu-check` packs the tests and benchmarks into a folder that needs only an NVIDIA driver.
if(NOT TARGET segfold_cuda OR NOT SEGFOLD_BUILD_TESTS)
  add_custom_target(gpu-check
    COMMAND ${CMAKE_COMMAND} -E echo "gpu-check needs the CUDA toolkit and SEGFOLD_BUILD_TESTS"
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

# CUB picks its tuning at compile time, so the peers are built for the same GPUs as the sort.
add_executable(segfold_cub_peers EXCLUDE_FROM_ALL cub_peers.cu workload.cpp)
get_target_property(architectures segfold_cub CUDA_ARCHITECTURES)
set_target_properties(segfold_cub_peers PROPERTIES CUDA_ARCHITECTURES "${architectures}")
target_compile_features(segfold_cub_peers PRIVATE cuda_std_20)
target_compile_options(segfold_cub_peers PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda --threads=2> $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_libraries(segfold_cub_peers PRIVATE segfold_workloads nlohmann_json::nlohmann_json)

# The contract's tests, through the library that users get and without OpenCL.
add_executable(segfold_cuda_contract_test EXCLUDE_FROM_ALL)
target_link_libraries(segfold_cuda_contract_test
  PRIVATE segfold_contract_objects segfold GTest::gmock_main)

set(binaries
  lib/$<TARGET_SONAME_FILE_NAME:segfold> $<TARGET_FILE:segfold>
  bin/segfold $<TARGET_FILE:segfold_cli>
  bin/segfold-bench $<TARGET_FILE:segfold-bench>
  bin/cub-peers $<TARGET_FILE:segfold_cub_peers>
  bin/contract-test $<TARGET_FILE:segfold_cuda_contract_test>
  bin/hardware-test $<TARGET_FILE:segfold_hardware_test>)
add_custom_target(gpu-check
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_BINARY_DIR}/gpu-check -DSTRIP=${CMAKE_STRIP}
          "-DBINARIES=${binaries}" -P ${CMAKE_CURRENT_SOURCE_DIR}/pack.cmake
  VERBATIM)
