add_subdirectory(formula)

# The kernel table and its knobs, without Halide.
file(READ "${SEGFOLD_TABLE}" SEGFOLD_KERNEL_TABLE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${SEGFOLD_TABLE}")
configure_file(../schedules/table/stock_table.cpp.in stock_table.cpp @ONLY)
add_library(segfold_table STATIC
  ../schedules/table/knobs.cpp ../schedules/table/space.cpp ../schedules/table/strategies.cpp
  ../schedules/table/table.cpp "${CMAKE_CURRENT_BINARY_DIR}/stock_table.cpp")
target_link_libraries(segfold_table PUBLIC segfold_internal)
segfold_compile_together(segfold_table -O0)

# See segfold_reuse_halide_header().
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(segfold_halide STATIC EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(segfold_halide PUBLIC segfold_internal Halide::Halide)
target_compile_options(segfold_halide PUBLIC -O0 -fPIC)
target_precompile_headers(segfold_halide PRIVATE <Halide.h> <filesystem> <fstream> <ranges> <span> <sstream>)
set_target_properties(segfold_halide PROPERTIES POSITION_INDEPENDENT_CODE OFF)

# Algorithms, schedules and the compiler.
add_library(segfold_compiler STATIC
  algorithms/dense.cpp algorithms/elements.cpp algorithms/fold.cpp algorithms/ids.cpp
  algorithms/reducers.cpp algorithms/search.cpp algorithms/segment.cpp
  kernels/generator.cpp kernels/stages.cpp
  compiler/compiler.cpp compiler/store.cpp
  lowering/code.cpp lowering/distinct.cpp lowering/lower.cpp lowering/tuples.cpp
  ../schedules/cpu/gathers.cpp
  ../schedules/cpu/prefetch.cpp ../schedules/cpu/schedule.cpp ../schedules/cuda/accesses.cpp
  ../schedules/cuda/products.cpp ../schedules/cuda/rewrite.cpp ../schedules/cuda/schedule.cpp
  ../schedules/cuda/scalars.cpp ../schedules/cuda/threads.cpp)
target_include_directories(segfold_compiler PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(segfold_compiler PUBLIC segfold_table Halide::Halide)
set_target_properties(segfold_compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)

# Apart, so that a change here does not make the stock kernels again.
add_library(segfold_formula_compiler STATIC EXCLUDE_FROM_ALL
  algorithms/elementary.cpp algorithms/functions.cpp algorithms/formula_reducers.cpp
  algorithms/expression.cpp algorithms/nested.cpp algorithms/ordered.cpp algorithms/stage.cpp
  algorithms/product.cpp ../schedules/cpu/product.cpp ../schedules/table/formula_rows.cpp
  compiler/formula.cpp compiler/listing.cpp)
target_link_libraries(segfold_formula_compiler PUBLIC segfold_compiler segfold_formula)
set_target_properties(segfold_formula_compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 3)

# The stock operators that are formulas.
file(READ stock.fold SEGFOLD_STOCK_FORMULAS)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS stock.fold)
configure_file(compiler/stock_formulas.cpp.in stock_formulas.cpp @ONLY)
add_library(segfold_stock_compiler STATIC
  compiler/stock.cpp "${CMAKE_CURRENT_BINARY_DIR}/stock_formulas.cpp")
target_link_libraries(segfold_stock_compiler PUBLIC segfold_formula_compiler)

foreach(target segfold_compiler segfold_formula_compiler segfold_stock_compiler)
  segfold_reuse_halide_header(${target})
endforeach()
