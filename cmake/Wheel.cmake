# Read at the start of a wheel's build, to find the packages that pip has fetched for it.
function(_segfold_locate variable package file)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; print(m.distribution('${package}').locate_file('${file}'), end='')"
    OUTPUT_VARIABLE path ERROR_QUIET)
  set(${variable} "${path}" PARENT_SCOPE)
endfunction()

# Halide's wheel puts forwarding config files on CMake's search path, and in pip's isolated
# environment they point to a folder that does not exist.
_segfold_locate(folder halide halide)
set(Halide_DIR "${folder}/lib64/cmake/Halide")
set(HalideHelpers_DIR "${folder}/lib64/cmake/HalideHelpers")

# NVIDIA's wheels are a toolkit, but with lib/ for lib64/, and with no link to libcudart.so.13.
_segfold_locate(folder nvidia-cuda-nvcc nvidia/cu13)
if(folder)
  set(CMAKE_CUDA_COMPILER "${folder}/bin/nvcc" CACHE FILEPATH "")
  set(CMAKE_CUDA_FLAGS_INIT "-L${folder}/lib")
  set(CUDA_CUDART "${folder}/lib/libcudart.so.13" CACHE FILEPATH "")
endif()
