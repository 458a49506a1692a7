# The examples that build with the project. Those that use an installed Segfold are not listed.
add_subdirectory(flights)
add_subdirectory(readme)

# Its kernel is compiled by a program of this build.
if(NOT SEGFOLD_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(wordnet)

  # The demo links them to a library of its own, and so waits for no CUDA or AVX-512 kernel.
  set(backends ${SEGFOLD_CPU})
  if("avx2" IN_LIST backends)
    list(REMOVE_ITEM backends avx512)
  endif()
  segfold_add_registry(segfold_demo_registry BACKENDS ${backends})
  foreach(example flights wordnet)
    add_executable(demo_${example} ${example}/main.cpp)
    get_target_property(libraries ${example} LINK_LIBRARIES)
    list(REMOVE_ITEM libraries Segfold::segfold)
    target_link_libraries(demo_${example} PRIVATE
      segfold_core segfold_api ${libraries} segfold_demo_registry)
    set_target_properties(demo_${example} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
  add_custom_target(demo COMMAND demo_flights "${PROJECT_BINARY_DIR}/flights" COMMAND demo_wordnet
    DEPENDS flights_data USES_TERMINAL VERBATIM)
endif()
