# The tests that run the real PTX, on the interpreter.

# A program that links this and static Segfold has the interpreter for its GPU. The sort's own
# object comes first, so the linker leaves out the one that has NVIDIA's runtime sealed in.
add_library(segfold_interpreted OBJECT cuda_runtime.cpp)
target_compile_definitions(segfold_interpreted PRIVATE
  SEGFOLD_SORT_PTX="${PROJECT_BINARY_DIR}/runtime/cuda/sort.compute_90.ptx")
target_sources(segfold_interpreted INTERFACE $<TARGET_OBJECTS:segfold_cub>)
target_link_libraries(segfold_interpreted PUBLIC segfold_recording_driver)

function(add_ptx_test name program)
  add_test(NAME ptx.${name} COMMAND ${program} ${ARGN})
  set_tests_properties(ptx.${name} PROPERTIES
    LABELS ptx-run TIMEOUT 1200 FAIL_REGULAR_EXPRESSION "SKIPPED|PASSED  . 0 tests")
endfunction()

add_executable(segfold_ptx_contract_test)
target_link_libraries(segfold_ptx_contract_test
  PRIVATE segfold_interpreted segfold_contract_objects segfold_testing GTest::gmock_main)
add_ptx_test(contract segfold_ptx_contract_test --gtest_filter=*/cuda-Variants.*:Large.*)
add_ptx_test(variants segfold_ptx_contract_test --gtest_filter=Variants.*/cuda)

add_executable(segfold_ptx_faults_test faults_test.cpp)
target_link_libraries(segfold_ptx_faults_test
  PRIVATE segfold_interpreted segfold_test_support segfold_testing GTest::gmock_main)
add_ptx_test(faults segfold_ptx_faults_test)

segfold_add_kernel(gpu_pairs OPERATOR unsorted_segment_sum TYPE float32 SHAPE ? DEVICE cuda
  VARIANT gather:lanes=2,chunk=64)
segfold_add_kernel(gpu_logsumexp OPERATOR unsorted_segment TYPE float32 SHAPE ? 12 DEVICE cuda
  REDUCER "${PROJECT_SOURCE_DIR}/examples/named/logsumexp.cpp")
segfold_add_kernel(gpu_convolve FORMULA convolve.fold TYPE float32 GRADIENT w x DEVICE cuda)
add_library(segfold_gpu_named_cases OBJECT named_test.cpp)
target_link_libraries(segfold_gpu_named_cases
  PUBLIC gpu_pairs gpu_logsumexp gpu_convolve segfold_test_support GTest::gmock_main)
add_executable(segfold_ptx_named_test)
target_link_libraries(segfold_ptx_named_test PRIVATE segfold_interpreted segfold_gpu_named_cases)
add_ptx_test(named segfold_ptx_named_test)

if(NOT TARGET segfold_formula_driver_objects)
  return()
endif()
add_library(segfold_ptx_formula_driver MODULE)
target_link_libraries(segfold_ptx_formula_driver
  PRIVATE segfold_interpreted segfold_formula_driver_objects segfold_testing)
segfold_add_formula_test(ptx.formulas ptx-run segfold_ptx_formula_driver --backend cuda
  test_random.py test_hostile.py test_ordered.py test_rules.py
  -k "not test_rules or subnormal or found_again")
set_tests_properties(ptx.formulas PROPERTIES FAIL_REGULAR_EXPRESSION "skipped")

# The Python package's extension once more, for PyTorch to drive the interpreter.
if(NOT TARGET segfold_python)
  return()
endif()
add_library(segfold_ptx_python MODULE $<TARGET_OBJECTS:segfold_python>)
target_link_libraries(segfold_ptx_python
  PRIVATE segfold_interpreted nanobind-static segfold_jit segfold_tuning segfold_testing)
# PyTorch brings NVIDIA's runtime, which must not take the stand-in's place.
target_link_options(segfold_ptx_python PRIVATE LINKER:-Bsymbolic)
segfold_add_formula_client_test(ptx.torch ptx-run segfold_ptx_formula_driver --backend cuda
  test_clients.py test_gpu_calls.py test_torch.py -k "torch or gpu")

# With products apart from sums, as the interpreter needs.
set(by_hand "${PROJECT_BINARY_DIR}/by_hand.ptx")
add_custom_command(OUTPUT "${by_hand}"
  COMMAND "${CMAKE_CUDA_COMPILER}" -ptx -arch=sm_80 -fmad=false -o "${by_hand}"
          "${PROJECT_SOURCE_DIR}/tools/gpu_check/by_hand.cu"
  DEPENDS "${PROJECT_SOURCE_DIR}/tools/gpu_check/by_hand.cu")
add_custom_target(segfold_by_hand_ptx ALL DEPENDS "${by_hand}")
segfold_add_formula_client_test(ptx.costs ptx-cost segfold_ptx_formula_driver --backend cuda
  test_gpu_costs.py)
set_property(TEST ptx.torch ptx.costs APPEND PROPERTY ENVIRONMENT
  "SEGFOLD_INTERPRETED_EXTENSION=$<TARGET_FILE:segfold_ptx_python>" "SEGFOLD_BY_HAND=${by_hand}")
