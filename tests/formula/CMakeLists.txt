# The formula language against an interpreter of its own. Python cannot load a sanitized module.
if(SEGFOLD_SANITIZE)
  return()
endif()

add_library(segfold_formula_driver_objects OBJECT front.cpp run.cpp)
segfold_compile_together(segfold_formula_driver_objects -O0)
target_link_libraries(segfold_formula_driver_objects PUBLIC segfold_jit segfold_test_support)
add_dependencies(segfold_formula_driver_objects segfold-kernels)

add_library(segfold_formula_driver MODULE)
target_link_libraries(segfold_formula_driver PRIVATE segfold_formula_driver_objects segfold_testing)
target_link_options(segfold_formula_driver PRIVATE LINKER:--no-undefined)

# The arguments are pytest's. Those after UNDER are a command that starts it.
function(segfold_add_formula_test name label driver)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" UNDER)
  add_test(NAME ${name}
    COMMAND ${arg_UNDER} "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
            --basetemp "${CMAKE_CURRENT_BINARY_DIR}/${name}" ${arg_UNPARSED_ARGUMENTS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(environment
    "SEGFOLD_FORMULA_DRIVER=$<TARGET_FILE:${driver}>"
    "SEGFOLD_FORMULA_WORKER=$<TARGET_FILE:segfold-kernels>"
    "SEGFOLD_HALIDE_LIBRARIES=$<TARGET_FILE_DIR:Halide::Halide>"
    "SEGFOLD_PTXAS=${CUDAToolkit_BIN_DIR}/ptxas"
    "POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/pocl-cache"
    OPENBLAS_NUM_THREADS=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS ${label})
endfunction()

# One of those that also needs the Python package, the named kernels' helper and the benchmark.
function(segfold_add_formula_client_test name)
  segfold_add_formula_test(${name} ${ARGN})
  set(path "${PROJECT_BINARY_DIR}/python" "${PROJECT_SOURCE_DIR}/tests/named"
    "${PROJECT_SOURCE_DIR}/tools/bench/compare" "${PROJECT_SOURCE_DIR}/tools/gpu_check")
  list(JOIN path : path)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT "PYTHONPATH=${path}"
    "SEGFOLD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "SEGFOLD_DLPACK=${SEGFOLD_DLPACK_INCLUDE}")
endfunction()

set(driver segfold_formula_driver)
segfold_add_formula_test(formula.front formula ${driver}
  test_costs.py test_front.py test_gradients.py)
segfold_add_formula_test(formula.random formula ${driver} test_random.py)
segfold_add_formula_test(formula.rules formula ${driver}
  test_accuracy.py test_hostile.py test_manual.py test_nests.py test_ordered.py test_products.py
  test_rules.py test_strategies.py)
segfold_add_formula_test(formula.opencl opencl ${driver} --backend opencl test_ordered.py
  test_random.py)
find_program(SEGFOLD_OCLGRIND oclgrind REQUIRED)
segfold_add_formula_test(formula.oclgrind oclgrind ${driver} --backend opencl test_hostile.py
  UNDER "${SEGFOLD_OCLGRIND}" --data-races --log "${CMAKE_CURRENT_BINARY_DIR}/oclgrind.log")

if(TARGET segfold_python)
  segfold_add_formula_client_test(formula.clients formula ${driver}
    test_clients.py test_jobs.py test_torch.py)
  add_test(NAME formula.manual
    COMMAND "${Python_EXECUTABLE}" -m doctest "${PROJECT_SOURCE_DIR}/docs/formulas.md")
  set_tests_properties(formula.manual PROPERTIES LABELS formula ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;SEGFOLD_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
endif()
