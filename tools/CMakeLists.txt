# Every subfolder with a CMakeLists.txt is a tool. They all build on common/, but for compiler/,
# which the library itself needs.
add_subdirectory(common)

file(GLOB tool_lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
list(REMOVE_ITEM tool_lists common/CMakeLists.txt compiler/CMakeLists.txt)
foreach(tool_list IN LISTS tool_lists)
  cmake_path(GET tool_list PARENT_PATH tool)
  add_subdirectory(${tool})
endforeach()

# It has named kernels, so it must follow kernel_build/.
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bench/by_hand EXCLUDE_FROM_ALL)
endif()
