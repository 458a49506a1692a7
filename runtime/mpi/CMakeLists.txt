# Segfold::mpi, a layer over runtime/stages.h.
option(SEGFOLD_MPI "Build the MPI library and command, if MPI is found" ON)
if(NOT SEGFOLD_MPI)
  message(STATUS "Segfold: SEGFOLD_MPI is off, so this build has no MPI library or command")
  return()
endif()
find_package(MPI QUIET COMPONENTS C GLOBAL)
if(NOT MPI_C_FOUND)
  message(STATUS "Segfold: no MPI was found, so this build has no MPI library or command")
  return()
endif()

# In C++, mpi.h would otherwise need the library of the C++ bindings that MPI 3 removed.
set(c_only OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# The command shares segfold_mpi_ranks, and the tests link both parts to segfold_testing.
add_library(segfold_mpi_ranks OBJECT ranks.cpp)
add_library(segfold_mpi_layer OBJECT api.cpp checks.cpp merge.cpp mesh.cpp reduction.cpp)
foreach(part segfold_mpi_ranks segfold_mpi_layer)
  target_link_libraries(${part} PUBLIC segfold_internal MPI::MPI_C)
  target_compile_definitions(${part} PUBLIC ${c_only})
  target_include_directories(${part} PUBLIC include)
  segfold_compile_together(${part})
  set_target_properties(${part} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endforeach()

add_library(segfold_mpi SHARED)
add_library(Segfold::mpi ALIAS segfold_mpi)
# A project that enables only C++ has only MPI::MPI_CXX.
target_link_libraries(segfold_mpi
  PRIVATE segfold_mpi_ranks segfold_mpi_layer
  PUBLIC segfold "$<IF:$<TARGET_EXISTS:MPI::MPI_C>,MPI::MPI_C,MPI::MPI_CXX>")
target_compile_definitions(segfold_mpi INTERFACE ${c_only})
target_include_directories(segfold_mpi PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
# Never unloaded, because MPI calls back into it when a communicator is freed.
set(exports "${PROJECT_SOURCE_DIR}/runtime/exports.map")
target_link_options(segfold_mpi PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
set_target_properties(segfold_mpi PROPERTIES
  EXPORT_NAME mpi VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS "${exports}")

# An export of its own, so that a program that does not ask for it needs no MPI.
if(SEGFOLD_INSTALL)
  set_target_properties(segfold_mpi PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS segfold_mpi EXPORT SegfoldMpiTargets
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(DIRECTORY include/ TYPE INCLUDE)
  install(EXPORT SegfoldMpiTargets NAMESPACE Segfold::
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/Segfold")
endif()
