# segfold_core runs any registry; segfold_api is the C interface over the stock one.
list(TRANSFORM SEGFOLD_CORE_FOLDERS APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${patterns})
add_library(segfold_core OBJECT ${core_sources})
add_library(segfold_api OBJECT api/queries.cpp api/run.cpp api/stages.cpp api/tuning.cpp)
target_compile_definitions(segfold_api PRIVATE SEGFOLD_VERSION="${PROJECT_VERSION}")
foreach(part segfold_core segfold_api)
  segfold_compile_together(${part})
  target_link_libraries(${part} PUBLIC segfold_internal Threads::Threads)
  set_target_properties(${part} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endforeach()

add_subdirectory(jit)
add_subdirectory(tuning)
if("cuda" IN_LIST SEGFOLD_BACKENDS)
  add_subdirectory(cuda)
endif()

segfold_add_registry(segfold_registry BACKENDS ${SEGFOLD_BACKENDS})

add_library(segfold SHARED)
add_library(Segfold::segfold ALIAS segfold)
target_link_libraries(segfold PRIVATE
  segfold_core segfold_api $<TARGET_NAME_IF_EXISTS:segfold_cuda> segfold_registry)
# Never unloaded, because its threads are never joined.
target_link_options(segfold PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
set_target_properties(segfold PROPERTIES LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(NOT SKBUILD)  # a wheel would have a copy for each link
  set_target_properties(segfold PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()

# One archive with every object, so that it can be installed and linked alone.
add_library(segfold_static STATIC $<TARGET_OBJECTS:segfold_registry>)
add_library(Segfold::segfold_static ALIAS segfold_static)
add_dependencies(segfold_static segfold_registry)
foreach(backend IN LISTS SEGFOLD_BACKENDS)
  get_target_property(kernels segfold_kernels_${backend} SEGFOLD_OBJECTS)
  target_sources(segfold_static PRIVATE ${kernels} $<TARGET_OBJECTS:segfold_kernels_${backend}>)
endforeach()
target_link_libraries(segfold_static
  PRIVATE "$<BUILD_LOCAL_INTERFACE:segfold_core;segfold_api;$<TARGET_NAME_IF_EXISTS:segfold_cuda>>"
  INTERFACE ${SEGFOLD_SYSTEM_LIBRARIES})
set_target_properties(segfold_static PROPERTIES
  OUTPUT_NAME segfold ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# The public headers alone, which is all that a named kernel's caller needs.
add_library(segfold_headers INTERFACE)
add_library(Segfold::segfold_headers ALIAS segfold_headers)
target_include_directories(segfold_headers INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_include_directories(segfold_headers SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${SEGFOLD_DLPACK_INCLUDE}>")
target_link_libraries(segfold PUBLIC segfold_headers)
target_link_libraries(segfold_static PUBLIC segfold_headers)

add_subdirectory(mpi)
add_subdirectory(onnx)
