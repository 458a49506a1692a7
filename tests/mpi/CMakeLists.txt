# The MPI library and command, under mpirun on this machine.
if(NOT TARGET segfold_mpi)
  return()
endif()

add_executable(segfold_mpi_tests errors.cpp harness.cpp traffic.cpp values.cpp)
target_link_libraries(segfold_mpi_tests PRIVATE
  segfold_mpi_layer segfold_mpi_ranks segfold_testing segfold_test_support GTest::gmock)
segfold_compile_together(segfold_mpi_tests -O0)

add_executable(segfold_mpi_example example.c)
set_target_properties(segfold_mpi_example PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(segfold_mpi_example PRIVATE -Wall -Wextra -Wpedantic)
target_link_libraries(segfold_mpi_example PRIVATE Segfold::mpi)

# Open MPI's settings for more ranks than cores, over shared memory only, and as root in a container.
set(environment
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated
  OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  "POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/pocl-cache"
  "SEGFOLD_BIN=$<TARGET_FILE_DIR:segfold_cli>" "SEGFOLD_MPIEXEC=${MPIEXEC_EXECUTABLE}")

function(segfold_add_mpi_test name label)
  add_test(NAME mpi.${name} COMMAND ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  # A hang is one of the faults that these look for.
  set_tests_properties(mpi.${name} PROPERTIES
    ENVIRONMENT "${environment}" LABELS ${label} PROCESSORS 2 TIMEOUT 300)
endfunction()

set(mpirun "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG})
set(suite $<TARGET_FILE:segfold_mpi_tests>)
segfold_add_mpi_test(library mpi ${mpirun} 8 ${suite} --gtest_filter=-Devices.*:Large.*)
segfold_add_mpi_test(devices mpi ${mpirun} 3 ${suite} --gtest_filter=Devices.*)
segfold_add_mpi_test(large large ${mpirun} 2 ${suite} --gtest_filter=Large.*)
segfold_add_mpi_test(command mpi "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
  --basetemp "${CMAKE_CURRENT_BINARY_DIR}/command" test_mpi_command.py)
