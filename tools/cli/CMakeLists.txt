# Operators run in the library. A formula runs in the command's own copy of the runtime, which needs
# only the kernels that serve others.
list(FILTER SEGFOLD_FAMILIES INCLUDE REGEX "^(ids|pack)$")
segfold_add_registry(segfold_support_registry BACKENDS ${SEGFOLD_BACKENDS})

add_executable(segfold_cli list.cpp main.cpp print.cpp run.cpp)
file(RELATIVE_PATH to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(segfold_cli PRIVATE SEGFOLD_CMAKE_DIR="${to_lib}/cmake/Segfold")
set_target_properties(segfold_cli PROPERTIES OUTPUT_NAME segfold)
target_link_libraries(segfold_cli PRIVATE
  segfold_formula_tools segfold segfold_core $<TARGET_NAME_IF_EXISTS:segfold_cuda>
  segfold_support_registry)

# Optimising CLI11 takes longer than compiling the rest of the command, and gains nothing.
segfold_compile_together(segfold_cli -O0)
