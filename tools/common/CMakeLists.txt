find_package(CLI11 REQUIRED GLOBAL)
find_package(fmt REQUIRED GLOBAL)

# fmt is compiled in, so that the tools can be copied to a machine that lacks it. A program also
# links some build of the library.
add_library(segfold_tools STATIC
  cuda.cpp files.cpp folder.cpp host_tensor.cpp job.cpp npy.cpp npy_header.cpp request.cpp)
target_link_libraries(segfold_tools
  PUBLIC segfold_internal CLI11::CLI11 fmt::fmt-header-only ${CMAKE_DL_LIBS})
segfold_compile_together(segfold_tools -O1)

# Apart, for programs that do not link the library.
add_library(segfold_child STATIC child.cpp)
target_link_libraries(segfold_child PUBLIC segfold_jit fmt::fmt-header-only)
target_compile_options(segfold_child PRIVATE -O0)
