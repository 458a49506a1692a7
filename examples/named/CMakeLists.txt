# Named kernels from an installed Segfold:  cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(named_kernels LANGUAGES CXX)

find_package(Segfold REQUIRED COMPONENTS Generators)

# AKG's six cases of segment_max. The last has its ids built in.
segfold_add_kernel(max_256   OPERATOR segment_max TYPE float16 SHAPE 128 256   NUM_SEGMENTS 5)
segfold_add_kernel(max_16x16 OPERATOR segment_max TYPE float16 SHAPE 128 16 16 NUM_SEGMENTS 6)
segfold_add_kernel(max_1024  OPERATOR segment_max TYPE float16 SHAPE 128 1024  NUM_SEGMENTS 4)
segfold_add_kernel(max_64x32 OPERATOR segment_max TYPE float16 SHAPE 128 64 32 NUM_SEGMENTS 9)
segfold_add_kernel(max_float OPERATOR segment_max TYPE float32 SHAPE ? 256 EMPTY_VALUE -65504)
segfold_add_kernel(max_fixed OPERATOR segment_max TYPE float32 SHAPE 128 1024 NUM_SEGMENTS 7
                   EMPTY_VALUE -65504 IDS ids.npy)

segfold_add_kernel(least   OPERATOR unsorted_segment_min TYPE float32 SHAPE ? 5 3)
segfold_add_kernel(any_row OPERATOR reduce_any TYPE bool SHAPE ? 2 AXIS 1)
segfold_add_kernel(matches OPERATOR equal_count TYPE int32 SHAPE ?)
segfold_add_kernel(ranks   OPERATOR upper_bound TYPE int32 SHAPE 2 5 SHAPE 2 3)

segfold_add_kernel(sumsq     OPERATOR unsorted_segment REDUCER sumsq.cpp TYPE float32 SHAPE ? 64)
segfold_add_kernel(logsumexp OPERATOR csr_segment REDUCER logsumexp.cpp TYPE float32 SHAPE ?)
segfold_add_kernel(variance  OPERATOR segment REDUCER variance.cpp TYPE float32 SHAPE ?)

add_executable(app main.cpp)
target_compile_features(app PRIVATE cxx_std_20)
target_link_libraries(app PRIVATE max_256 max_16x16 max_1024 max_64x32 max_float max_fixed
  least any_row matches ranks sumsq logsumexp variance Segfold::segfold_static)
