# Checks what the shared library exports, needs and weighs.
#   cmake -DLIBRARY=... -DNM=... -DREADELF=... -DSTRIP=... -P check_library.cmake

function(lines_of result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

lines_of(exports ${NM} --dynamic --defined-only ${LIBRARY})
if(NOT exports MATCHES " T segfold_run(@|;)")
  message(SEND_ERROR "segfold_run is not exported")
endif()
# A symbol version shows as an absolute symbol of its name.
list(FILTER exports EXCLUDE REGEX " (T segfold_[a-z_]+(@.*)?|A SEGFOLD[_0-9.]*)$")
if(exports)
  message(SEND_ERROR "exports that are not segfold_*: ${exports}")
endif()

lines_of(private ${NM} --dynamic ${LIBRARY})
list(FILTER private INCLUDE REGEX " (segfold_cub_|halide_|_*cuda|cu[A-Z])")
if(private)
  message(SEND_ERROR "symbols that should stay inside the library: ${private}")
endif()

lines_of(needs ${READELF} --dynamic ${LIBRARY})
list(FILTER needs INCLUDE REGEX "NEEDED.*(Halide|LLVM|cuda|OpenCL)")
if(needs)
  message(SEND_ERROR "libraries that users should not need: ${needs}")
endif()

execute_process(COMMAND ${STRIP} -o stripped.so ${LIBRARY} COMMAND_ERROR_IS_FATAL ANY)
file(SIZE stripped.so bytes)
file(REMOVE stripped.so)
message(STATUS "${bytes} bytes stripped")
if(bytes GREATER 30000000)
  message(SEND_ERROR "the library is over 30 MB stripped")
endif()
