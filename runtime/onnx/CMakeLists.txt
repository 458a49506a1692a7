# The custom-operator library for ONNX Runtime, of which it needs only a header.
option(SEGFOLD_ONNX "Build the library for ONNX Runtime" ${PROJECT_IS_TOP_LEVEL})
if(NOT SEGFOLD_ONNX)
  return()
endif()

add_library(segfold_onnx MODULE kernel.cpp library.cpp)
segfold_compile_together(segfold_onnx)
target_include_directories(segfold_onnx SYSTEM PRIVATE "${PROJECT_SOURCE_DIR}/third_party/onnxruntime")
# A wheel's stands alone, so that a server can take a copy of it.
set(parts segfold)
if(SKBUILD)
  get_target_property(parts segfold LINK_LIBRARIES)
endif()
target_link_libraries(segfold_onnx PRIVATE segfold_internal ${parts})
# Never unloaded, because ONNX Runtime keeps pointers into it.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(segfold_onnx PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
set_target_properties(segfold_onnx PROPERTIES EXPORT_NAME onnx LINK_DEPENDS "${exports}")

if(SEGFOLD_INSTALL)
  set_target_properties(segfold_onnx PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS segfold_onnx EXPORT SegfoldTargets DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
