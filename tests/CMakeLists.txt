find_package(GTest REQUIRED)

# Every folder with a CMakeLists.txt is a suite.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
list(TRANSFORM suites REPLACE "/CMakeLists.txt$" "")
foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()

# Python keeps what it compiles out of the source tree. The longest tests start first.
function(configure_tests folder)
  get_property(tests DIRECTORY "${folder}" PROPERTY TESTS)
  foreach(test IN LISTS tests)
    set_property(TEST ${test} DIRECTORY "${folder}" APPEND PROPERTY
      ENVIRONMENT "PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/pycache")
    if(test MATCHES "^(contract|formula|install|onnx|ptx|python|torch_scatter)[.]")
      set_property(TEST ${test} DIRECTORY "${folder}" PROPERTY COST 100)
    endif()
  endforeach()
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(folder IN LISTS folders)
    configure_tests("${folder}")
  endforeach()
endfunction()
configure_tests("${CMAKE_CURRENT_SOURCE_DIR}")
