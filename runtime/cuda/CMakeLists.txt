# The CUDA device. Link segfold_cuda with target_link_libraries(), which also brings in the sort.

add_library(segfold_cub OBJECT sort.cu)
set_target_properties(segfold_cub PROPERTIES
  CUDA_ARCHITECTURES "80-real;90"
  CUDA_STANDARD 20
  POSITION_INDEPENDENT_CODE ON)
target_link_libraries(segfold_cub PRIVATE $<COMPILE_ONLY:segfold_internal>)
# Without NVTX, CUB looks for no profiler's library. Unique symbols could not be made local below.
target_compile_definitions(segfold_cub PRIVATE CCCL_DISABLE_NVTX NVTX_DISABLE)
target_compile_options(segfold_cub PRIVATE -Xcompiler=-fvisibility=hidden
                       $<$<CXX_COMPILER_ID:GNU>:-Xcompiler=-fno-gnu-unique>)
if(SEGFOLD_BUILD_TESTS)  # They run its PTX.
  target_compile_options(segfold_cub PRIVATE --keep "--keep-dir=${CMAKE_CURRENT_BINARY_DIR}")
endif()

# CUB needs the CUDA runtime. Joining the two in one object, with all but our entry points local,
# lets users link the static library with no toolkit, or beside any CUDA runtime of their own.
set(sealed_sort ${CMAKE_CURRENT_BINARY_DIR}/sealed_sort.o)
add_custom_command(
  OUTPUT ${sealed_sort}
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${sealed_sort}
          $<TARGET_OBJECTS:segfold_cub> $<TARGET_FILE:CUDA::cudart_static>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=segfold_cub_* ${sealed_sort}
  DEPENDS segfold_cub $<TARGET_OBJECTS:segfold_cub>
  COMMENT "Sealing the CUDA runtime into the sort"
  VERBATIM)
add_custom_target(segfold_sealed_sort DEPENDS ${sealed_sort})

add_library(segfold_cuda OBJECT cuda_gpu.cpp device.cpp driver.cpp)
set_target_properties(segfold_cuda PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(segfold_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(segfold_cuda PRIVATE segfold_internal PUBLIC ${CMAKE_DL_LIBS} rt pthread)
segfold_compile_together(segfold_cuda)
target_sources(segfold_cuda INTERFACE ${sealed_sort})
add_dependencies(segfold_cuda segfold_sealed_sort)
