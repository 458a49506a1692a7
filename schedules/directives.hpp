// Directives that Halide lacks. A schedule asks for them, and lowering applies them.
#pragma once

#include <Halide.h>

#include <map>
#include <string>
#include <vector>

namespace segfold::gen {

// For data-dependent addresses on a CPU. Halide's own directive fetches the bounding box of what a
// later iteration may read, which for a gather is the whole buffer.
struct Prefetch {
  // Fetch what is loaded from this buffer. With no name: vectors, and whatever is read through an
  // id. The load of that id is fetched twice as far ahead, if its own address needs one too.
  std::string buffer;
  Halide::LoopLevel loop;  // in this loop...
  int distance;            // ...this many iterations later, or fewer if they read many lines
  bool past_end;           // look past the loop's last iteration
  int lines = 0;           // if not 0, the most lines to fetch in one iteration
  // A vector may start inside a line, and no later iteration fetches the line that it ends in.
  bool straddles = false;
  bool gathers = true;  // false fetches only vectors, even with no name
};

// For a GPU thread's loop from 0. One that Halide has trimmed to a `where` still tests it at each
// step, so no load can be issued before the last has arrived. This moves the test into the loop's
// extent, and then repeats the body.
struct Unroll {
  Halide::LoopLevel loop;
  int copies = 1;
};

struct Directives {
  std::vector<Prefetch> prefetches;
  std::vector<Unroll> unrolls;
  // Under strict floats, an atomic addition is a compare-and-swap loop and is never vectorised.
  bool strict_floats = true;
  int threads = 1;  // of a GPU, that share each element of the output
  // Buffers of a GPU, each with the bytes of which its address and its rows are a multiple.
  std::map<std::string, int> aligned;
  int atomic_minima = 0;         // how many of a GPU kernel's atomic updates are minima
  int shared_atomic_bytes = 0;   // if it updates shared memory atomically: the size of an element
  bool rounds_products = false;  // on CUDA, none is fused into a sum
  bool fuses_terms = false;      // but for the term of an accumulator
  bool splits_vectors = false;   // see schedules/cuda/scalars.hpp
  bool splits_gathers = false;   // see schedules/cpu/gathers.hpp
  bool in_place = false;         // an input may be the output too
};

// Whether this lowered loop is that level. Halide renames a loop that it moves to start at 0.
inline bool is_loop(const Halide::Internal::For& loop, Halide::LoopLevel level) {
  const std::string moved = ".rebased";
  return level.lock().match(
      loop.name.substr(0, loop.name.size() - (loop.name.ends_with(moved) ? moved.size() : 0)));
}

}  // namespace segfold::gen
