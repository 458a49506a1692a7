# Packs the folder that is copied to a GPU machine.
#   cmake -DFOLDER=... -DSTRIP=... -DPYTHON=... -DRETARGET=... -DHALIDE=...
#         "-DBINARIES=PLACE;FILE;PLACE;FILE..." "-DCOUNTED=FILE;FILE" -P pack.cmake
set(here ${CMAKE_CURRENT_LIST_DIR})
set(root ${here}/../../)
set(python ${FOLDER}/python)
set(kit ${python}/segfold/libexec/segfold)
set(rehearsed ${FOLDER}/rehearsed)
set(wheels ${FOLDER}/wheels)

# A report from an earlier run stays.
set(parts bin lib formulas python)
list(TRANSFORM parts PREPEND ${FOLDER}/ OUTPUT_VARIABLE unpacked)
file(REMOVE_RECURSE ${unpacked} ${rehearsed} ${wheels})
file(MAKE_DIRECTORY ${FOLDER}/bin ${FOLDER}/lib ${FOLDER}/formulas ${kit})
while(BINARIES)
  list(POP_FRONT BINARIES place binary)
  execute_process(COMMAND ${STRIP} -o ${FOLDER}/${place} ${binary} COMMAND_ERROR_IS_FATAL ANY)
  # The script says where the library is, and the build tree is not there.
  file(RPATH_REMOVE FILE ${FOLDER}/${place})
endwhile()
file(COPY ${COUNTED} DESTINATION ${python})
file(COPY ${here}/run ${here}/table.awk DESTINATION ${FOLDER})
file(COPY ${here}/ ${here}/../bench/compare/ ${root}runtime/python/segfold
  DESTINATION ${python} FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)

# The extension's part for each version of Python. The scripts find it beside them.
foreach(version 3.11 3.12 3.13 3.14 3.15)
  execute_process(COMMAND ${PYTHON} -m pip download --quiet --disable-pip-version-check --no-deps
      --only-binary :all: --python-version ${version} --dest ${wheels}
      --constraint ${root}requirements.txt nanobind-backend
    COMMAND_ERROR_IS_FATAL ANY)
endforeach()
file(GLOB downloads ${wheels}/*)
foreach(wheel IN LISTS downloads)
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${python})
endforeach()

message(STATUS "Rehearsing the Python steps on the CPU")
set(ENV{SEGFOLD_CACHE_DIR} ${rehearsed})
foreach(script "package_check.py;torch" "package_check.py;jax" counted_rows.py layers_check.py
    fused_rows.py)
  execute_process(COMMAND ${PYTHON} -B ${script} --rehearse
    WORKING_DIRECTORY ${python} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endforeach()
message(STATUS "Compiling their formulas for CUDA")
set(ENV{SEGFOLD_CACHE_DIR} ${FOLDER}/formulas)
file(GLOB_RECURSE entries ${rehearsed}/*)
execute_process(COMMAND ${RETARGET} ${kit}/segfold-kernels ${HALIDE} ${entries}
  COMMAND_ERROR_IS_FATAL ANY)

# The library and the extension each hold every kernel.
execute_process(COMMAND ${CMAKE_COMMAND} -E tar czf programs.tar.gz ${parts}
  WORKING_DIRECTORY ${FOLDER} COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${unpacked} ${rehearsed} ${wheels})

# The folder may travel with the working tree: what Git tracks, and what it does not ignore.
execute_process(COMMAND git -c core.quotePath=false ls-files --cached --others --exclude-standard
  WORKING_DIRECTORY ${root} OUTPUT_VARIABLE files OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REPLACE "\n" ";" files "${files}")
list(TRANSFORM files PREPEND ${root})
file(GLOB_RECURSE packed ${FOLDER}/*)
set(bytes 0)
foreach(file IN LISTS files packed)
  if(EXISTS ${file})
    file(SIZE ${file} size)
    math(EXPR bytes "${bytes} + ${size}")
  endif()
endforeach()
math(EXPR mebibytes "${bytes} / 1048576 + 1")
if(mebibytes GREATER 64)
  message(FATAL_ERROR "${FOLDER} and the working tree hold ${mebibytes} MiB, and the limit is 64")
endif()
message(STATUS "Packed; with the working tree it is ${mebibytes} MiB")
message(STATUS "Copy ${FOLDER} to a machine with a GPU and start ./run")
