// Runs PTX on the CPU, slowly and strictly. It throws std::runtime_error at an instruction that it
// does not know, a stray or misaligned access, a race in shared memory, a barrier that threads do
// not all reach, and a store to memory that the same launch reads with ld.global.nc.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

namespace segfold::test::ptx {

struct Function;

std::shared_ptr<Function> parse(std::string_view module, std::string_view entry);

// The end of each allocation, by its start. Device addresses are the host's.
using Allocations = std::map<uint64_t, uint64_t>;

// What a GPU would pay for.
struct Counts {
  uint64_t launches, waits, allocations;  // the last from a pool
  uint64_t instructions;                  // issued for a warp, even where no lane's guard holds
  uint64_t lanes;                         // that were at those
  uint64_t lines;                         // of 128 bytes, in each request to global memory
  uint64_t longest_warp;                  // in instructions
};

struct Launch {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  size_t shared_bytes;
  void** parameters;
  const Allocations& allocations;
  uint64_t seed;   // of the order of blocks and threads
  Counts& counts;  // are added to
};

// One call at a time.
void run(Function& function, const Launch& launch);

}  // namespace segfold::test::ptx
