// Prefetching for data-dependent addresses. Halide's own directive fetches the bounding box of
// what a later iteration may read, which for a gather is the whole buffer.
#pragma once

#include <Halide.h>

#include <string>

namespace segfold::gen {

struct Prefetch {
  std::string buffer;  // fetch what is loaded from this buffer...
  std::string loop;    // ...in the loop whose name holds this...
  int distance;        // ...this many iterations later.
  // Look past the loop's last iteration. Loads that the address needs must then be safe there.
  bool past_end;
  int lines;  // if not 0, the most lines to fetch in one iteration
  // A vector may start inside a line, and no later iteration fetches the line that it ends in.
  bool straddles = false;
};

Halide::Internal::Stmt add_prefetch(const Halide::Internal::Stmt& body, const Prefetch& prefetch);

}  // namespace segfold::gen
