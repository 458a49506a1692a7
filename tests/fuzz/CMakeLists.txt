# With Clang and SEGFOLD_FUZZ_SECONDS (`make fuzz`) the targets link libFuzzer. Otherwise they link
# smoke.cpp, and are short tests.
set(corpus "${CMAKE_CURRENT_BINARY_DIR}/corpus")
add_custom_command(
  OUTPUT "${corpus}/seeded"
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/seeds.py" "${corpus}"
  COMMAND "${CMAKE_COMMAND}" -E touch "${corpus}/seeded"
  DEPENDS seeds.py
  VERBATIM)
add_custom_target(fuzz_seeds DEPENDS "${corpus}/seeded")

add_executable(fuzz_call call.cpp)
target_link_libraries(fuzz_call PRIVATE segfold segfold_internal)
add_executable(fuzz_formula formula.cpp)
target_link_libraries(fuzz_formula PRIVATE segfold_formula)
add_executable(fuzz_npy npy.cpp)
target_link_libraries(fuzz_npy PRIVATE segfold_tools segfold)

if(SEGFOLD_FUZZ_SECONDS)
  add_custom_target(fuzz)
  foreach(covered segfold_api segfold_core segfold_formula segfold_tools
                  fuzz_call fuzz_formula fuzz_npy)
    target_compile_options(${covered} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
else()
  add_library(fuzz_smoke OBJECT smoke.cpp)
  target_link_libraries(fuzz_smoke PRIVATE segfold_internal)
endif()

foreach(name call formula npy)
  add_dependencies(fuzz_${name} fuzz_seeds)
  if(SEGFOLD_FUZZ_SECONDS)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_custom_target(run_fuzz_${name}
      COMMAND fuzz_${name} -max_total_time=${SEGFOLD_FUZZ_SECONDS} -max_len=1024 -timeout=20
              "${corpus}/${name}"
      USES_TERMINAL VERBATIM)
    add_dependencies(fuzz run_fuzz_${name})
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_smoke)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name} "${corpus}/${name}")
    set_tests_properties(fuzz.${name} PROPERTIES LABELS cpu)
  endif()
endforeach()
