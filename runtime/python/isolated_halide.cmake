# Read at the start of a wheel's build. Halide's wheel puts forwarding config files on CMake's search
# path, and in pip's isolated environment they point to a folder that does not exist.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
    "import importlib.metadata as m; print(m.distribution('halide').locate_file('halide'), end='')"
  OUTPUT_VARIABLE folder COMMAND_ERROR_IS_FATAL ANY)
set(Halide_DIR "${folder}/lib64/cmake/Halide")
set(HalideHelpers_DIR "${folder}/lib64/cmake/HalideHelpers")
