// Benchmark rows over real ids.
#pragma once

#include "tools/bench/rows.hpp"

namespace segfold::bench {

// Each flight's air time by its destination, from the `flights` folder beside the program's own.
void add_flights(Workload& workload);

// A random row of `width` for each word of each WordNet gloss, by that word.
void add_wordnet(Workload& workload, int64_t width);

}  // namespace segfold::bench
