# `cmake --install` and the `package` target. Nothing installed names the prefix, so it can move.
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/Segfold")
set(generated "${PROJECT_BINARY_DIR}/package")

install(TARGETS segfold segfold_static segfold_headers EXPORT SegfoldTargets
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY runtime/include/ "${SEGFOLD_DLPACK_INCLUDE}/" TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/segfold")

# A program that needs Halide goes into the kit (see tools/kernel_build/toolchain.hpp), and the launcher
# takes its place in bin/.
cmake_path(SET kit NORMALIZE "${CMAKE_INSTALL_BINDIR}/../libexec/segfold")
function(install_program target)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  set(folder "${CMAKE_INSTALL_BINDIR}")
  if(libraries MATCHES "segfold_(stock_)?compiler")
    set(folder "${kit}")
    install(PROGRAMS "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/segfold-build" TYPE BIN RENAME ${target})
  endif()
  install(TARGETS ${target} DESTINATION "${folder}")
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  file(RELATIVE_PATH to_lib "${folder}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_lib}")
endfunction()

if(SEGFOLD_BUILD_TOOLS OR SKBUILD)
  install(TARGETS segfold-kernels DESTINATION "${kit}")
endif()
if(SEGFOLD_BUILD_TOOLS)
  # The command, and the programs that it starts.
  foreach(target segfold_cli segfold_mpi_cli segfold-bench segfold-build segfold-tune)
    if(TARGET ${target})
      install_program(${target})
    endif()
  endforeach()

  get_target_property(runtimes segfold-build SEGFOLD_RUNTIMES)
  install(TARGETS ${runtimes} DESTINATION "${kit}")
  foreach(folder ${SEGFOLD_CORE_FOLDERS} named include)
    install(DIRECTORY runtime/${folder} DESTINATION "${kit}/runtime")
  endforeach()
  install(DIRECTORY generators/include DESTINATION "${kit}/generators")
  install(DIRECTORY generators/include/ TYPE INCLUDE)
  install(DIRECTORY "${SEGFOLD_DLPACK_INCLUDE}/dlpack" DESTINATION "${kit}")
endif()

install(EXPORT SegfoldTargets NAMESPACE Segfold:: DESTINATION "${package_dir}")
configure_package_config_file(cmake/SegfoldConfig.cmake.in "${generated}/SegfoldConfig.cmake"
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file("${generated}/SegfoldConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)
install(FILES "${generated}/SegfoldConfig.cmake" "${generated}/SegfoldConfigVersion.cmake"
  cmake/SegfoldKernels.cmake DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_include
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN SEGFOLD_SYSTEM_LIBRARIES " -l" private_libraries)
configure_file(cmake/segfold.pc.in "${generated}/segfold.pc" @ONLY)
install(FILES "${generated}/segfold.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_NAME segfold)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
