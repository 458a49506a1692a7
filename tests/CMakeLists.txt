find_package(GTest REQUIRED)

# Every folder with a CMakeLists.txt is a suite. Tools may have added support/ already.
if(NOT TARGET segfold_reference)
  add_subdirectory(support)
endif()
file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
list(TRANSFORM suites REPLACE "/CMakeLists.txt$" "")
list(REMOVE_ITEM suites support)
foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()
