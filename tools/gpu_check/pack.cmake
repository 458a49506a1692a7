# Packs the folder that is copied to a GPU machine.
#   cmake -DFOLDER=... -DSTRIP=... "-DBINARIES=PLACE;FILE;PLACE;FILE..." -P pack.cmake

# A report from an earlier run stays.
file(REMOVE_RECURSE ${FOLDER}/bin ${FOLDER}/lib)
file(MAKE_DIRECTORY ${FOLDER}/bin ${FOLDER}/lib)
set(bytes 0)
while(BINARIES)
  list(POP_FRONT BINARIES place binary)
  execute_process(COMMAND ${STRIP} -o ${FOLDER}/${place} ${binary} COMMAND_ERROR_IS_FATAL ANY)
  # The script says where the library is, and the build tree is not there.
  file(RPATH_REMOVE FILE ${FOLDER}/${place})
  file(SIZE ${FOLDER}/${place} size)
  math(EXPR bytes "${bytes} + ${size}")
endwhile()
foreach(script IN ITEMS run framework_peers.py ../bench/compare/forms.py table.awk)
  file(COPY ${CMAKE_CURRENT_LIST_DIR}/${script} DESTINATION ${FOLDER})
endforeach()

math(EXPR megabytes "${bytes} / 1000000 + 1")
if(megabytes GREATER 40)
  message(FATAL_ERROR "${FOLDER} holds ${megabytes} MB, and the limit is 40")
endif()
message(STATUS "Packed ${megabytes} MB. Copy ${FOLDER} to a machine with a GPU and start ./run")
