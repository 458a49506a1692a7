# Turns the kernel table into libraries: one run of the kernel compiler for each backend and family.
set(SEGFOLD_TABLE "${PROJECT_SOURCE_DIR}/schedules/table/kernels.txt")

set(schemas "${PROJECT_SOURCE_DIR}/runtime/schema/operators.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${schemas}")
file(READ "${schemas}" schemas)

# The families that hold the chosen operators, and those that serve them.
set(SEGFOLD_FAMILIES pack)
foreach(operator IN LISTS SEGFOLD_OPERATORS)
  string(REGEX REPLACE "^all$" "[a-z0-9_]+" name "${operator}")
  string(REGEX MATCHALL "{\"${name}\", [^{:]+Family::[a-z0-9_]+" rows "${schemas}")
  list(FILTER rows EXCLUDE REGEX with_reducer)
  list(TRANSFORM rows REPLACE ".*::" "")
  if(name MATCHES "^(unsorted_|csr_)?segment_(.+)")
    if(schemas MATCHES "SEGFOLD_SEGMENTS.\"${CMAKE_MATCH_2}\"")
      set(rows formula)
    endif()
  endif()
  if(NOT rows)
    message(FATAL_ERROR "SEGFOLD_OPERATORS: '${operator}' is not an operator")
  endif()
  list(APPEND SEGFOLD_FAMILIES ${rows})
  if(NOT rows MATCHES "^(equal|search)$")
    list(APPEND SEGFOLD_FAMILIES ids formula)
  endif()
endforeach()
list(REMOVE_DUPLICATES SEGFOLD_FAMILIES)

# The options, as segfold_add_kernel() needs them: SKIP_NAN:FLAG and so on.
string(REGEX MATCHALL "OPTION.\"[a-z0-9_]+\", [a-z0-9]+" rows "${schemas}")
string(REGEX REPLACE "OPTION.\"([^\"]+)\", " "\\1:" rows "${rows}")
string(TOUPPER "${rows}" SEGFOLD_OPTIONS)
set_property(GLOBAL PROPERTY SEGFOLD_OPTIONS ${SEGFOLD_OPTIONS})

# Formulas gain too little from AVX-512 to be made a third time.
function(_segfold_families variable backend)
  set(families ${SEGFOLD_FAMILIES})
  if(backend STREQUAL "avx512" AND "avx2" IN_LIST SEGFOLD_CPU)
    list(REMOVE_ITEM families formula)
  endif()
  set(${variable} ${families} PARENT_SCOPE)
endfunction()

# segfold_generate_kernels(STEM ARGUMENTS ... DEPENDS ...) makes STEM.o and
# STEM.cpp. Each is replaced only if it differs, so what follows from it is not made again for nothing.
# For the same reason it depends on parts of the compiler, and not on the whole program.
function(segfold_generate_kernels stem)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ARGUMENTS;DEPENDS")
  set(compiler segfold-kernels)
  if(CMAKE_CROSSCOMPILING)
    set(compiler "${SEGFOLD_KERNEL_COMPILER}")
    set(arg_DEPENDS "${compiler}")
  endif()
  # A kernel's name covers its loops. The store's folder covers what turns those into code.
  set(recipe "")
  foreach(file generators/lowering/code.cpp schedules/cuda/rewrite.cpp)
    file(SHA256 "${PROJECT_SOURCE_DIR}/${file}" hash)
    string(APPEND recipe ${hash})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${file}")
  endforeach()
  string(MD5 recipe "${recipe}${SEGFOLD_HALIDE_RELEASE}")

  cmake_path(GET stem FILENAME name)
  cmake_path(GET stem PARENT_PATH folder)
  set(draft "${folder}/drafts/${name}")
  file(MAKE_DIRECTORY "${folder}/drafts")
  add_custom_command(OUTPUT "${draft}.o" "${draft}.cpp"
    COMMAND "${compiler}" ${arg_ARGUMENTS} "${SEGFOLD_KERNEL_STORE}/${recipe}" "${folder}/drafts"
            $<$<BOOL:${CMAKE_CROSSCOMPILING}>:arm-64-linux>
    COMMAND "${CMAKE_LINKER}" -r -o "${draft}.o" "@${draft}.objects"
    DEPENDS ${arg_DEPENDS} COMMENT "Generating ${name}" COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_command(OUTPUT "${stem}.o" "${stem}.cpp"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${draft}.o" "${draft}.cpp" "${folder}"
    DEPENDS "${draft}.o" "${draft}.cpp" COMMENT "Updating ${name}" VERBATIM)
endfunction()

# Makes the library segfold_kernels_BACKEND, unless it exists.
function(segfold_add_backend backend)
  if(TARGET segfold_kernels_${backend})
    return()
  endif()
  set(folder "${SEGFOLD_KERNELS_FROM}")
  if(NOT folder)
    set(folder "${PROJECT_BINARY_DIR}/kernels")
  endif()
  # Hardly a processor still lacks AVX2.
  set(variants all)
  if(backend STREQUAL "baseline" AND "avx2" IN_LIST SEGFOLD_CPU)
    set(variants few)
  endif()
  add_library(segfold_kernels_${backend} STATIC)
  target_link_libraries(segfold_kernels_${backend} PRIVATE segfold_internal)
  set_target_properties(segfold_kernels_${backend} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  _segfold_families(families ${backend})
  foreach(family IN LISTS families)
    list(JOIN SEGFOLD_TYPES "," types)
    if(family MATCHES "^(ids|pack)$")
      set(types all)
    endif()
    set(stem "${folder}/sgf_${backend}_${family}")
    if(NOT SEGFOLD_KERNELS_FROM AND family STREQUAL "formula")
      list(JOIN SEGFOLD_OPERATORS "," operators)
      segfold_generate_kernels("${stem}" DEPENDS segfold-kernels
        ARGUMENTS "${operators}" ${backend} ${family} "${types}" ${variants})
    elseif(NOT SEGFOLD_KERNELS_FROM)
      segfold_generate_kernels("${stem}" DEPENDS segfold_compiler segfold_table
        ARGUMENTS "${SEGFOLD_TABLE}" ${backend} ${family} "${types}" ${variants})
    endif()
    target_sources(segfold_kernels_${backend} PRIVATE "${stem}.o" "${stem}.cpp")
    set_property(TARGET segfold_kernels_${backend} APPEND PROPERTY SEGFOLD_OBJECTS "${stem}.o")
  endforeach()
endfunction()

# segfold_add_registry(NAME BACKENDS baseline avx2 ...): a static library that defines
# stock_registry() over those backends.
function(segfold_add_registry name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" BACKENDS)
  set(declarations "")
  set(tables "")
  set(cuda nullptr)
  set(opencl nullptr)
  set(operators "\";${SEGFOLD_OPERATORS};\"")
  if("all" IN_LIST SEGFOLD_OPERATORS)
    set(operators nullptr)
  endif()
  add_library(${name} STATIC "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_link_libraries(${name} PRIVATE segfold_internal)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  foreach(backend IN LISTS arg_BACKENDS)
    segfold_add_backend(${backend})
    target_link_libraries(${name} PRIVATE segfold_kernels_${backend})
    _segfold_families(families ${backend})
    foreach(family IN LISTS families)
      string(APPEND declarations "extern const segfold::core::Table sgf_${backend}_${family};\n")
      string(APPEND tables "&sgf_${backend}_${family}, ")
    endforeach()
    if(backend MATCHES "^(cuda|opencl)$")
      set(${backend} "&${backend}_gpu")
    endif()
  endforeach()
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/registry.cpp.in" ${name}.cpp @ONLY)
endfunction()
