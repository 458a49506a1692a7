// What is computed from ids and offsets alone. Every result is int32, and a function of `x`.
#pragma once

#include "generators/algorithms/segment.hpp"

namespace segfold::gen {

struct IdMap {
  Halide::Var x{"x"};
  Halide::Func output{"output"};
};

// An id outside [0, limit] becomes `limit`.
IdMap narrow(const Halide::Func& ids, const Halide::Expr& limit);

IdMap iota(const Halide::Expr& first);

// Where segment first + x starts among `count` sorted ids.
IdMap offsets(const Halide::Func& ids, const Halide::Expr& count, const Halide::Expr& first);

// The order of `count` ids, followed by the offsets of their segments, by comparing all pairs. The
// work is in the one update, over `place`, each of which some threads share.
struct FewGroups : IdMap {
  Halide::RDom place;
  Halide::Func ahead{"ahead"};
};
FewGroups group_few(const Halide::Func& ids, const Halide::Expr& count,
                    const Halide::Expr& segments, int threads);

// core::parameters::Check says what these are.
struct CheckInput {
  Halide::Func ids;
  Halide::Expr count, least, most, sorted, is_unsigned, tag;
};
InPlace check(const CheckInput& input);

struct Chunks {
  Bounds bounds;
  Halide::Expr segments, positions, chunk;
};

// A (begin, end, owner) for each chunk: its rows, if it is a tail. Then the same for each level of
// the tree: rows whose tails are those that the chunk takes in there.
IdMap tail_ranges(const Chunks& chunks);

}  // namespace segfold::gen
