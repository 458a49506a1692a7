# bin/segfold-build is a launcher. The program is in the kit that toolchain.hpp describes, which has
# the same place in the build tree as in an installation.
set(kit "${PROJECT_BINARY_DIR}/libexec/segfold")
foreach(folder "${PROJECT_SOURCE_DIR}/runtime" "${PROJECT_SOURCE_DIR}/generators"
               "${SEGFOLD_DLPACK_INCLUDE}/dlpack")
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK "${folder}" "${kit}/${name}" SYMBOLIC)
endforeach()

segfold_find_python_package(folder halide)
if(SKBUILD)
  set(folder ../..)  # from bin/, as Halide's package is beside Segfold's
endif()
string(REPLACE "'" "'\\''" halide_root "${folder}/halide")
set(launcher "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/segfold-build")
configure_file(launcher.sh.in "${launcher}" @ONLY)

# What every libNAME.a starts from. Its members are the static library's own, so a program that
# links several of them, or that too, takes each member once.
add_library(segfold_named OBJECT ../../runtime/named/checks.cpp ../../runtime/named/kernel.cpp)
target_link_libraries(segfold_named PRIVATE segfold_internal)
set_target_properties(segfold_named PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
function(add_runtime target name)
  add_library(${target} STATIC)
  target_link_libraries(${target} PRIVATE segfold_core segfold_named ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} ARCHIVE_OUTPUT_DIRECTORY "${kit}")
  set(runtimes ${runtimes} ${target} PARENT_SCOPE)
endfunction()
add_runtime(segfold_runtime runtime)
if(TARGET segfold_cuda)
  add_runtime(segfold_runtime_cuda runtime-cuda segfold_cuda)
endif()

add_executable(segfold-build
  build.cpp by_name.cpp c_text.cpp calls.cpp choose.cpp interface.cpp known.cpp library.cpp
  main.cpp name.cpp programs.cpp reducer.cpp shapes.cpp spec.cpp targets.cpp toolchain.cpp)
# It runs no stock kernel, so a change to one does not make the named kernels again.
segfold_add_registry(segfold_empty_registry)
target_link_libraries(segfold-build PRIVATE
  segfold_stock_compiler segfold_formula_tools segfold_api segfold_runtime segfold_empty_registry)
segfold_reuse_halide_header(segfold-build)
set_target_properties(segfold-build PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
list(JOIN SEGFOLD_CORE_FOLDERS " " folders)
target_compile_definitions(segfold-build PRIVATE RUNTIME_FOLDERS="${folders} named")
set_target_properties(segfold-build PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${kit}" SEGFOLD_RUNTIMES "${runtimes}")

set_property(GLOBAL PROPERTY SEGFOLD_BUILD_COMMAND "${launcher}")
set_property(GLOBAL PROPERTY SEGFOLD_BUILD_DEPENDS segfold-build segfold_runtime)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
