# The GPU path without a GPU, and the tests that need one.

find_package(OpenCL REQUIRED)
add_library(segfold_opencl OBJECT opencl_gpu.cpp)
set_target_properties(segfold_opencl PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(segfold_opencl PUBLIC segfold_internal OpenCL::OpenCL)

# The whole library, with the OpenCL device and its kernels beside the stock ones.
segfold_add_registry(segfold_testing_registry BACKENDS ${SEGFOLD_BACKENDS} opencl)
add_library(segfold_testing STATIC)
target_link_libraries(segfold_testing
  PRIVATE segfold_core segfold_api segfold_opencl $<TARGET_NAME_IF_EXISTS:segfold_cuda>
  PUBLIC segfold_internal segfold_testing_registry)
# The library calls stock_registry(), and the registry names the library's devices.
target_link_libraries(segfold_testing_registry INTERFACE segfold_testing)
