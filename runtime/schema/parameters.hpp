// The inputs of each kernel. A generator declares its own from these, and a launch fills them in by
// name, so a mismatch fails the build. A kernel also takes the launch context before them, and the
// mode and its outputs after them.
#pragma once

#include <cstdint>
#include <tuple>

namespace segfold::core::parameters {

// The kinds of parameter, besides int32_t and int64_t. `As` makes each into one side's own type.
template <int kRank>
struct Data;  // elements of the variant's type
template <int kRank = 1>
struct Ints;    // int32
struct States;  // a buffer of (column, row) for each value of the reducer's state
struct Copies;  // the same, for a scatter's copies

#define SEGFOLD_PARAMETERS(...)                       \
  static constexpr const char* kNames = #__VA_ARGS__; \
  auto all() { return std::tie(__VA_ARGS__); }        \
  auto all() const { return std::tie(__VA_ARGS__); }

template <template <class> class As>
struct Accumulate {
  As<Data<2>> data;
  As<Ints<>> index, begin, end;
  As<int32_t> indexed, chunk;
  SEGFOLD_PARAMETERS(data, index, begin, end, indexed, chunk)
};

template <template <class> class As>
struct Merge {
  As<States> source;
  As<Ints<>> begin, end;
  As<int32_t> chunk, stride;
  SEGFOLD_PARAMETERS(source, begin, end, chunk, stride)
};

template <template <class> class As>
struct Finish {
  As<States> state;
  As<Ints<>> begin, end;
  As<int32_t> positions;
  As<int64_t> fill;
  SEGFOLD_PARAMETERS(state, begin, end, positions, fill)
};

// An Accumulate whose items take in their tails, as in a Merge, and are finished.
template <template <class> class As>
struct Complete {
  As<Data<2>> data;
  As<Ints<>> index, begin, end;
  As<int32_t> indexed, chunk;
  As<States> tails;
  As<int32_t> stride;
  As<int64_t> fill;
  SEGFOLD_PARAMETERS(data, index, begin, end, indexed, chunk, tails, stride, fill)
};

template <template <class> class As>
struct Scatter {
  As<Data<2>> data;
  As<Ints<>> ids;
  As<int32_t> base, segments, fresh;
  SEGFOLD_PARAMETERS(data, ids, base, segments, fresh)
};

template <template <class> class As>
struct Collect {
  As<Copies> copies;
  SEGFOLD_PARAMETERS(copies)
};

template <template <class> class As>
struct Truth {
  As<Data<3>> data;
  As<int32_t> chunk, first;
  As<Data<2>> prior;
  As<int32_t> has_prior;
  SEGFOLD_PARAMETERS(data, chunk, first, prior, has_prior)
};

template <template <class> class As>
struct Count {
  As<Data<3>> data, other;
  As<int32_t> chunk, first;
  SEGFOLD_PARAMETERS(data, other, chunk, first)
};

template <template <class> class As>
struct Total {
  As<Ints<3>> data;
  SEGFOLD_PARAMETERS(data)
};

template <template <class> class As>
struct Search {
  As<Data<2>> table, queries;
  SEGFOLD_PARAMETERS(table, queries)
};

template <template <class> class As>
struct Disorder {
  As<Data<2>> table;
  As<int32_t> chunk;
  SEGFOLD_PARAMETERS(table, chunk)
};

template <template <class> class As>
struct OfIds {
  As<Data<1>> ids;
  As<int32_t> segment;  // the first that is wanted, or the first that is dropped
  SEGFOLD_PARAMETERS(ids, segment)
};

// As core::IdRule. A bad id makes the output the tag, with its position in the lower 32 bits.
template <template <class> class As>
struct Check {
  As<Data<1>> ids;
  As<int64_t> least, most;
  As<int32_t> sorted, is_unsigned, tag;
  SEGFOLD_PARAMETERS(ids, least, most, sorted, is_unsigned, tag)
};

template <template <class> class As>
struct Iota {
  As<int32_t> first;
  SEGFOLD_PARAMETERS(first)
};

template <template <class> class As>
struct Tails {
  As<Ints<>> begin, end;
  As<int32_t> positions, chunk;
  SEGFOLD_PARAMETERS(begin, end, positions, chunk)
};

template <template <class> class As>
struct Pack {
  As<Data<4>> source;
  SEGFOLD_PARAMETERS(source)
};

// A part of what a formula's kernels take: see Recipe::Kernel.
template <template <class> class As>
struct Stage {
  As<Ints<>> index, begin, end;
  As<Ints<>> ids;       // of a scatter's rows, or the owners of tails
  As<int32_t> indexed;  // 1 if rows are read through the index
  // A gather's tails, or 0 for heads; a scatter's rows; or the items of a dense reduction's copy.
  As<int32_t> count;
  As<int32_t> first;  // of those rows or items
  As<int32_t> fresh;  // of a scatter; or 1 if a scan is reversed
  SEGFOLD_PARAMETERS(index, begin, end, ids, indexed, count, first, fresh)
};

// The states of `count` positions from `first`, with room for kMostLanes more.
template <template <class> class As>
struct Lifted {
  As<States> rows;
  As<Ints<>> begin, end;
  As<int32_t> first, count;
  SEGFOLD_PARAMETERS(rows, begin, end, first, count)
};

// Takes a scan's states on by `steps` rows, in place. Step k is row first + k * stride, from 1.
// generators/algorithms/ordered.hpp says what each form makes of the rest.
template <template <class> class As>
struct Advance {
  As<Ints<>> slots;
  As<int32_t> first, stride, steps, start, choice;
  SEGFOLD_PARAMETERS(slots, first, stride, steps, start, choice)
};

// The rows of one column that a CPU scans at once. It needs as many spare ones on either side.
inline constexpr int kScanLanes = 8;
// The rows of a scan that a GPU's thread takes in turn.
inline constexpr int kRun = 16;
// The bits of a key by which a GPU sorts at a time.
inline constexpr int kDigitBits = 22;

#undef SEGFOLD_PARAMETERS

}  // namespace segfold::core::parameters
