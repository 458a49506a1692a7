// Seeded tensors for benchmarks and for tuning. Large ones are on huge pages, as NumPy's are.
#pragma once

#include <cstdint>

#include "tools/bench/rows.hpp"

namespace segfold::bench {

// Floats are standard normal, and integers from 0 to 3.
tools::HostTensor random_data(core::Type type, const tools::Extents& shape, uint64_t seed);

// The same, sorted along the last axis.
tools::HostTensor random_table(core::Type type, const tools::Extents& shape, uint64_t seed);

// `trues` as in Row.
tools::HostTensor random_flags(const tools::Extents& shape, double trues, uint64_t seed);

// int32, as are the two below.
tools::HostTensor random_ids(int64_t count, int64_t segments, Ids ids, uint64_t seed);
tools::HostTensor offsets_of(const tools::HostTensor& ids, int64_t segments);
tools::HostTensor sorted_ids(const tools::HostTensor& ids, int64_t segments);

// Uninitialised.
tools::HostTensor allocate(core::Type type, const tools::Extents& shape);

}  // namespace segfold::bench
