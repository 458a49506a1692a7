// Calls that between them take every route through the GPU's plans.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/support/problem.hpp"

namespace segfold::test {

// Every operator on about `rows` rows, narrow and wide, dense and transposed. Ids that need a sort
// number at most `most_unsorted`.
std::vector<Problem> sample_problems(int64_t rows, int64_t most_unsorted);

// Runs the samples with each variant that can serve them, and checks the results.
void expect_every_variant_is_right(Device& device, int64_t rows);

}  // namespace segfold::test
