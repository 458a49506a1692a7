# The Python package, importable from the build's python/ folder. pyproject.toml packs it as a wheel.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
segfold_find_python_package(folder nanobind)
find_package(nanobind CONFIG REQUIRED PATHS "${folder}/nanobind/cmake")

# A wheel leaves what depends on Python's version to the nanobind-backend package, so that one file
# serves every version. The build folder's package needs nothing installed.
if(SKBUILD)
  set(linkage BACKEND_MODULE nanobind_backend)
endif()
nanobind_add_module(segfold_python NOMINSIZE NB_SUPPRESS_WARNINGS ${linkage}
  arguments.cpp borrowed.cpp call.cpp exchange.cpp formula_caller.cpp formula_runner.cpp
  interrupt.cpp module.cpp programs.cpp runners.cpp shutdown.cpp stock.cpp xla.cpp)
segfold_find_python_package(folder jaxlib)
target_include_directories(segfold_python SYSTEM PRIVATE "${folder}/jaxlib/include")
target_compile_definitions(segfold_python PRIVATE SEGFOLD_HALIDE_VERSION="${Halide_VERSION}")
segfold_compile_together(segfold_python)
if(TARGET nanobind-static)
  set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

# The library is linked in and bound to itself, so no other Segfold in the process can replace it.
get_target_property(parts segfold LINK_LIBRARIES)
target_link_libraries(segfold_python PRIVATE ${parts} segfold_jit segfold_tuning)
target_link_options(segfold_python PRIVATE LINKER:-Bsymbolic)

set(package "${PROJECT_BINARY_DIR}/python/segfold")
set_target_properties(segfold_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB sources CONFIGURE_DEPENDS segfold/*.py segfold/*.pyi segfold/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()

# What a wheel's metadata tells torch.compile.
set(metadata "${package}-${PROJECT_VERSION}.dist-info")
file(WRITE "${metadata}/METADATA" "Metadata-Version: 2.1\nName: segfold\nVersion: ${PROJECT_VERSION}\n")
file(WRITE "${metadata}/entry_points.txt"
  "[torch_dynamo_backends]\nsegfold = segfold._backend:backend\n")

# A wheel's package is also an installation's prefix.
foreach(folder bin lib libexec)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/${folder}" "${package}/${folder}" SYMBOLIC)
endforeach()
if(SKBUILD)
  install(TARGETS segfold_python DESTINATION .)
endif()
