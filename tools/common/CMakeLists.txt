# The machine's own, where it has them. Neither is on PyPI, for pip to fetch.
include(FetchContent)
FetchContent_Declare(CLI11 GIT_REPOSITORY https://github.com/CLIUtils/CLI11 GIT_TAG v2.4.2
  EXCLUDE_FROM_ALL SYSTEM FIND_PACKAGE_ARGS GLOBAL)
FetchContent_Declare(fmt GIT_REPOSITORY https://github.com/fmtlib/fmt GIT_TAG 9.1.0
  EXCLUDE_FROM_ALL SYSTEM FIND_PACKAGE_ARGS GLOBAL)
FetchContent_MakeAvailable(CLI11 fmt)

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
