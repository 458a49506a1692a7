// The plain data that drives a schedule and its plan.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace segfold::gen {

struct Knobs {
  // CPU: bytes of accumulators across a row that are kept in registers. 0 is one element.
  int tile = 0;
  // CPU: 1 keeps the tile in cache and not in registers, so that wide rows are read in order.
  int in_cache = 0;
  // CPU, in cache or in a scatter: 1 overlaps a row's last vector with the one before, and 0 masks
  // it byte by byte.
  int overlap = 0;
  // Rows of a range, or search queries, that advance side by side.
  int lanes = 1;
  // CPU gather or search: 1 fills vectors element by element, so that the data may have any
  // strides.
  int strided = 0;
  // CPU bisect or map: 1 gives each lane a table, or an item, of its own.
  int across = 0;
  // CPU: the length of the reduced axis, compiled in so that vectors can run across outputs.
  int length = 0;
  // CPU: how many steps ahead to prefetch.
  int prefetch = 0;
  // CPU: if not 0, prefetch only this many cache lines of a row, and leave the rest to the
  // hardware.
  int lines = 0;
  // CPU: distant stretches of the input that are read in turn, which keeps more misses in flight.
  int stretches = 1;
  // CPU scatter of one column: rows are dealt out to so many copies, so that those with one id need
  // not wait for each other.
  int copies = 1;
  // CPU gather: if not 0, rows that lie in order are scattered into their tile, read as this many
  // stretches.
  int sweep = 0;
  // CPU scatter: 1 counts the ids first, and keeps float32 sums narrow if none is common.
  int count_first = 0;
  // CPU scatter of minima and maxima: 1 stores only a row that beats its accumulator.
  int filter = 0;
  // Search: if not 0, a query first meets at most this many evenly spaced entries, copied side by
  // side onto the stack or into shared memory.
  int samples = 0;
  // GPU search with samples: rounds of queries for each block.
  int rounds = 1;
  // Copies of a loop's body.
  int unroll = 1;
  // Bytes in a vector of search queries or a formula's columns on CPU, and in one thread's load on
  // GPU. 0 is one element.
  int vector = 0;
  // GPU: threads across a row, where there are several lanes.
  int columns = 1;
  // GPU: threads in a block.
  int block = 256;

  // GPU scatter: if not 0, a block first reduces this many rows in shared memory.
  int block_rows = 0;

  // As in core::PlanKnobs.
  int chunk = 0;
  int batch = 32;
  int grain = 128;

  bool operator==(const Knobs&) const = default;
};

struct KnobName {
  std::string_view name;
  int Knobs::*member;
};

inline constexpr auto kKnobNames = std::to_array<KnobName>({
    {"tile", &Knobs::tile},
    {"in_cache", &Knobs::in_cache},
    {"overlap", &Knobs::overlap},
    {"lanes", &Knobs::lanes},
    {"strided", &Knobs::strided},
    {"across", &Knobs::across},
    {"length", &Knobs::length},
    {"prefetch", &Knobs::prefetch},
    {"lines", &Knobs::lines},
    {"copies", &Knobs::copies},
    {"stretches", &Knobs::stretches},
    {"count_first", &Knobs::count_first},
    {"sweep", &Knobs::sweep},
    {"filter", &Knobs::filter},
    {"samples", &Knobs::samples},
    {"rounds", &Knobs::rounds},
    {"unroll", &Knobs::unroll},
    {"vector", &Knobs::vector},
    {"columns", &Knobs::columns},
    {"block", &Knobs::block},
    {"block_rows", &Knobs::block_rows},
    {"chunk", &Knobs::chunk},
    {"batch", &Knobs::batch},
    {"grain", &Knobs::grain},
});

// "tile=64,chunk=256": the knobs that are not at their default, or "-".
std::string to_string(const Knobs& knobs);

// The inverse. Throws std::invalid_argument.
Knobs parse_knobs(std::string_view text);

}  // namespace segfold::gen
