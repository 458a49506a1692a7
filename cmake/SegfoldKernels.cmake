# segfold_add_kernel(), for an installed Segfold and for one in the same build. It needs CMake 3.20.
cmake_policy(VERSION 3.20...3.28)

# What a static Segfold, or a named kernel, needs of the system. C programs must name them all.
set(SEGFOLD_SYSTEM_LIBRARIES stdc++ m pthread dl rt)
set_property(GLOBAL PROPERTY SEGFOLD_SYSTEM_LIBRARIES ${SEGFOLD_SYSTEM_LIBRARIES})

# Turns `SHAPE ? 256 SKIP_NAN` into `--shape=?,256 --skip-nan`, and lists the files that are named.
# `segfold build` does the checking.
function(_segfold_kernel_flags flags_variable files_variable)
  set(file_keywords FORMULA IDS REDUCER SCHEDULE TUNING)
  set(name_keywords GRADIENT GROUPED)  # a formula's names may be in capitals
  get_property(options GLOBAL PROPERTY SEGFOLD_OPTIONS)
  string(REPLACE "AXES:" "AXIS:" options "${options};INDICES:FLAG;WEIGHTS:FLAG")
  string(REGEX MATCHALL "[^;]+:FLAG" switches "${options}")
  list(TRANSFORM switches REPLACE ":.*" "")
  list(TRANSFORM options REPLACE ":.*" "")
  set(keywords ${file_keywords} ${name_keywords} ${options}
    DEVICE EMIT EXTENTS ID_TYPE OPERATOR OUT_TYPE SHAPE TARGET TYPE VARIANT)
  set(flags "")
  set(files "")
  set(keyword "")
  foreach(word IN LISTS ARGN ITEMS OPERATOR)  # the last one only ends the keyword before it
    if(word IN_LIST keywords)
      if(keyword AND separator STREQUAL "=" AND NOT keyword IN_LIST switches)
        message(FATAL_ERROR "segfold_add_kernel: ${keyword} needs a value")
      elseif(keyword)
        list(APPEND flags "${flag}")
      endif()
      set(keyword "${word}")
      string(TOLOWER "--${word}" flag)
      string(REPLACE "_" "-" flag "${flag}")
      set(separator "=")
      continue()
    endif()
    if(keyword STREQUAL "REDUCER" AND "FORMULA" IN_LIST ARGN AND word MATCHES "^([^=]+)=(.+)$")
      # Each is a flag of its own, as a path may hold a comma.
      if(separator STREQUAL ",")
        list(APPEND flags "${flag}")
      endif()
      set(flag "--reducer=${CMAKE_MATCH_1}")
      set(separator "=")
      set(word "${CMAKE_MATCH_2}")
    endif()
    if(keyword IN_LIST file_keywords)
      get_filename_component(word "${word}" ABSOLUTE)
      list(APPEND files "${word}")
    elseif(NOT keyword OR word MATCHES "^[A-Z][A-Z_]+$" AND NOT word MATCHES "^(ON|OFF|NAN|INF)$"
           AND NOT keyword IN_LIST name_keywords)
      message(FATAL_ERROR "segfold_add_kernel: '${word}' is not one of its keywords")
    endif()
    string(APPEND flag "${separator}${word}")
    set(separator ",")
  endforeach()
  set(${flags_variable} "${flags}" PARENT_SCOPE)
  set(${files_variable} "${files}" PARENT_SCOPE)
endfunction()

# segfold_add_kernel(NAME OPERATOR op TYPE type ...), or with FORMULA file in place of the operator,
# makes the library NAME, with NAME.h and NAME.hpp. docs/named-kernels.md has the keywords.
function(segfold_add_kernel name)
  get_property(command GLOBAL PROPERTY SEGFOLD_BUILD_COMMAND)
  get_property(depends GLOBAL PROPERTY SEGFOLD_BUILD_DEPENDS)
  get_property(system_libraries GLOBAL PROPERTY SEGFOLD_SYSTEM_LIBRARIES)
  if(NOT command)
    message(FATAL_ERROR "segfold_add_kernel needs find_package(Segfold COMPONENTS Generators), or "
      "SEGFOLD_BUILD_TOOLS=ON where Segfold is part of the build")
  endif()
  if(NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "segfold_add_kernel: the name '${name}' is not a C identifier")
  endif()
  _segfold_kernel_flags(flags files ${ARGN})
  if(NOT ("OPERATOR" IN_LIST ARGN OR "FORMULA" IN_LIST ARGN) OR NOT "TYPE" IN_LIST ARGN)
    message(FATAL_ERROR "segfold_add_kernel: ${name} needs an OPERATOR and a TYPE, or a FORMULA and a TYPE")
  endif()

  if(TARGET segfold_runtime_cuda AND flags MATCHES "cuda")
    list(APPEND depends segfold_runtime_cuda)
  endif()

  # A cross build's compiler makes the kernel's runtime. A reducer is run here, by CXX or c++.
  if(CMAKE_CROSSCOMPILING)
    if(NOT "TARGET" IN_LIST ARGN)
      message(FATAL_ERROR "segfold_add_kernel: ${name} needs a TARGET, as this is a cross build")
    endif()
    if(CMAKE_CXX_COMPILER)
      list(APPEND flags "--cross-cxx=${CMAKE_CXX_COMPILER}")
    endif()
  elseif(CMAKE_CXX_COMPILER)
    list(PREPEND command "CXX=${CMAKE_CXX_COMPILER}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/segfold_kernels")
  set(outputs "${folder}/lib${name}.a" "${folder}/${name}.h" "${folder}/${name}.hpp"
    "${folder}/${name}.json")
  set(depfile "")
  if("REDUCER" IN_LIST ARGN)
    set(depfile DEPFILE "${folder}/${name}.d")
    list(APPEND flags "--depfile=${folder}/${name}.d")
  endif()
  add_custom_command(OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E env ${command} "--name=${name}" ${flags} "--output=${folder}"
    DEPENDS ${depends} ${files} ${depfile}
    COMMENT "Building the Segfold kernel ${name}" VERBATIM)
  add_library(${name} INTERFACE ${outputs})
  target_include_directories(${name} INTERFACE "${folder}")
  target_link_libraries(${name} INTERFACE
    "${folder}/lib${name}.a" Segfold::segfold_headers ${system_libraries})
endfunction()
