// Blocks run one after another, and each of a block's warps runs until it must wait for the others.
// Both take their turns in a seeded order.
#include "tests/gpu/ptx/machine.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

namespace segfold::test::ptx {
namespace {

constexpr uint64_t kLine = 128;

[[noreturn]] void fault(const char* what) { throw std::runtime_error(what); }

// Lanes that are at one instruction.
struct Path {
  Instruction* at;
  uint32_t lanes;
};

// They are kept with the earliest last, as running that one first brings lanes together again.
void join(std::vector<Path>& paths, Path path) {
  if (path.lanes == 0) return;
  const auto place = std::ranges::find_if(paths, [&](Path other) { return other.at <= path.at; });
  if (place != paths.end() && place->at == path.at) {
    place->lanes |= path.lanes;
  } else {
    paths.insert(place, path);
  }
}

struct Warp {
  Lanes all;
  uint32_t alive = 0;
  std::vector<Path> running, waiting;
  uint64_t instructions = 0;
};

// The accesses to a piece of shared memory since it was last ordered.
struct Touch {
  uint64_t time = 0;
  int16_t thread = 0;
  bool several = false;  // by other threads too
  Use use = Use::read;
};

void set_position(Thread thread, int slot, uint64_t number,
                  const std::array<unsigned, 3>& extents) {
  for (const unsigned extent : extents) {
    thread.put(slot++, number % extent);
    number /= extent;
  }
}

uint64_t volume(const std::array<unsigned, 3>& extents) {
  return uint64_t{extents[0]} * extents[1] * extents[2];
}

}  // namespace

// The blocks of one launch take turns in it.
struct Block {
  Block(Function& function, const Launch& launch)
      : function(function),
        launch(launch),
        shared(function.shared_bytes + launch.shared_bytes),
        writes(shared.size() >> function.shared_grain),
        reads(writes.size()),
        random(launch.seed) {
    for (Instruction& instruction : function.code) instruction.footprint = &nowhere;
    const auto threads = static_cast<int>(volume(launch.threads));
    for (int first = 0; first < threads; first += kWarp) {
      if (function.frames.size() == warps.size()) {
        auto& frame = function.frames.emplace_back();
        for (const uint64_t value : function.registers) frame.insert(frame.end(), kWarp, value);
      }
      const Lanes all{{function.frames[warps.size()].data(), this, first},
                      UINT32_MAX >> std::max(0, first + kWarp - threads)};
      warps.push_back({all});
      all.for_each([&](Thread thread) {
        set_position(thread, kTid, thread.index, launch.threads);
        thread.put(kLane, thread.index % kWarp);
        thread.put(kLanesUpToMine, (uint64_t{2} << thread.index % kWarp) - 1);
      });
      for (int axis = 0; axis < 3; ++axis) {
        broadcast(all, kNtid + axis, launch.threads[axis]);
        broadcast(all, kNctaid + axis, launch.blocks[axis]);
      }
      for (size_t i = 0; i < function.parameters.size(); ++i) {
        uint64_t value = 0;
        std::memcpy(&value, launch.parameters[i], function.parameters[i].second);
        broadcast(all, function.parameters[i].first, value);
      }
    }
    std::ranges::shuffle(warps, random);
  }

  static void broadcast(const Lanes& lanes, int slot, uint64_t value) {
    lanes.for_each([&](Thread thread) { thread.put(slot, value); });
  }

  void run(uint64_t number) {
    std::ranges::fill(shared, std::byte{0xa5});
    barrier_time = ++time;
    for (Warp& warp : warps) {
      set_position(warp.all[0], kCtaid, number, launch.blocks);
      for (int slot = kCtaid; slot < kCtaid + 3; ++slot) {
        broadcast(warp.all, slot, warp.all[0].get<uint64_t>(slot));
      }
      warp.alive = warp.all.mask;
      warp.running = {{function.code.data(), warp.alive}};
    }
    do {
      for (Warp& warp : warps) {
        while (!warp.running.empty() || release_lanes(warp)) advance(warp);
      }
    } while (release_barrier());
    for (Warp& warp : warps) {
      launch.counts.longest_warp = std::max(launch.counts.longest_warp, warp.instructions);
      launch.counts.instructions += std::exchange(warp.instructions, 0);
    }
  }

  // Runs the earliest path until it turns, waits, or meets the next.
  void advance(Warp& warp) const {
    auto [at, mask] = warp.running.back();
    warp.running.pop_back();
    const Instruction* meeting = warp.running.empty() ? nullptr : warp.running.back().at;
    for (Lanes lanes = warp.all; at != meeting; ++at) {
      lanes.mask = mask;
      ++warp.instructions;
      launch.counts.lanes += std::popcount(mask);
      if (at->guard != kTrue) lanes.mask = lanes.where(at->guard) ^ (at->negated ? mask : 0);
      if (lanes.mask == 0) continue;
      if (at->flow == Flow::onward) {
        step(*at, lanes);
        continue;
      }
      if (at->flow == Flow::branch) {
        join(warp.running, {at + 1 + at->offset, lanes.mask});
      } else if (at->flow == Flow::exit) {
        warp.alive &= ~lanes.mask;
      } else {
        join(warp.waiting, {at, lanes.mask});
      }
      return join(warp.running, {at + 1, mask & ~lanes.mask});
    }
    join(warp.running, {at, mask});
  }

  static void step(Instruction& instruction, const Lanes& lanes) try {
    instruction.step(instruction, lanes);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + (", in " + instruction.text));
  }

  // Lets a lane go on once all those that it names have come to the same instruction.
  bool release_lanes(Warp& warp) {
    for (Path& path : warp.waiting) {
      if (path.at->flow != Flow::wait_for_warp) continue;
      Lanes ready{warp.all.first, 0};
      Lanes{warp.all.first, path.lanes}.for_each([&](Thread thread) {
        const auto named = thread.get<uint32_t>(path.at->x[path.at->operands - 1]);
        if ((named & warp.alive & ~path.lanes) == 0) ready.mask |= 1U << thread.index % kWarp;
      });
      if (ready.mask == 0) continue;
      if (path.at->step != nullptr) step(*path.at, ready);
      if (path.at->step == nullptr) warp_times[ready.first.index / kWarp] = ++time;
      join(warp.running, {path.at + 1, ready.mask});
      path.lanes &= ~ready.mask;
    }
    std::erase_if(warp.waiting, [](Path path) { return path.lanes == 0; });
    return !warp.running.empty();
  }

  // False if every thread has exited.
  bool release_barrier() {
    Instruction* barrier = nullptr;
    bool any = false;
    for (const Warp& warp : warps) {
      for (const auto [at, lanes] : warp.waiting) {
        if (at->flow != Flow::wait_for_block || (barrier != nullptr && at != barrier)) {
          fault("threads wait at different barriers");
        }
        barrier = at;
        any |= at->operands > 1 && Lanes{warp.all.first, lanes}.where(at->x[2]) != 0;
      }
    }
    if (barrier == nullptr) return false;
    for (Warp& warp : warps) {
      if (barrier->operands > 1) broadcast(warp.all, barrier->x[0], uint64_t{any});
      warp.waiting.clear();
      join(warp.running, {barrier + 1, warp.alive});
    }
    barrier_time = ++time;
    return true;
  }

  [[nodiscard]] bool is_concurrent(const Touch& earlier, int thread) const {
    return earlier.time >= barrier_time && (earlier.thread != thread || earlier.several) &&
           (earlier.thread / kWarp != thread / kWarp || earlier.time >= warp_times[thread / kWarp]);
  }

  std::byte* touch_shared(uint64_t address, size_t bytes, int thread, Use use) {
    const size_t first = static_cast<uint32_t>(address - kSharedStart);
    if (first + bytes > shared.size()) fault("a stray access to shared memory");
    const int grain = function.shared_grain;
    for (size_t at = first >> grain; at < (first + bytes) >> grain; ++at) {
      const bool both_atomic = use == Use::atomic && writes[at].use == Use::atomic;
      if ((is_concurrent(writes[at], thread) && !both_atomic) ||
          (use != Use::read && is_concurrent(reads[at], thread))) {
        fault("a race in shared memory");
      }
      Touch& last = (use == Use::read ? reads : writes)[at];
      if (is_concurrent(last, thread)) {
        last.several = true;
      } else {
        last = {time, static_cast<int16_t>(thread), false, use};
      }
    }
    return &shared[first];
  }

  Footprint* footprint_at(const Instruction& instruction, uint64_t address, size_t bytes) {
    if (auto found = launch.allocations.upper_bound(address); found != launch.allocations.begin()) {
      const auto [start, end] = *--found;
      auto& known =
          footprints.try_emplace({&instruction, start}, Footprint{start, end}).first->second;
      if (known.take(address, address, bytes)) return &known;
    }
    fault("a stray access to global memory");
  }

  void check_constant_reads() const {
    for (const auto& [reader, read] : footprints) {
      if (reader.first->use != Use::read_constant) continue;
      for (const auto& [writer, written] : footprints) {
        if (writer.first->use >= Use::write && written.low < read.high && read.low < written.high) {
          throw std::runtime_error(writer.first->text + " writes what is taken as constant by " +
                                   reader.first->text);
        }
      }
    }
  }

  Function& function;
  const Launch& launch;
  std::vector<std::byte> shared;
  std::vector<Touch> writes, reads;
  std::vector<Warp> warps;
  std::minstd_rand random;
  uint64_t time = 0, barrier_time = 0;
  std::array<uint64_t, kWarp> warp_times{};
  Footprint nowhere;
  std::map<std::pair<const Instruction*, uint64_t>, Footprint> footprints;
};

Places locate(Space space, Instruction& instruction, const Lanes& lanes, int base, size_t bytes) {
  Block& block = *lanes.first.block;
  Places places;
  uint64_t low = UINT64_MAX, high = 0, bits = 0;
  lanes.for_each([&, offset = instruction.offset](Thread thread) {
    const uint64_t address = thread.get<uint64_t>(base) + offset;
    places[thread.index & 31] = reinterpret_cast<std::byte*>(address);
    low = std::min(low, address);
    high = std::max(high, address);
    bits |= address;
  });
  if ((bits & (bytes - 1)) != 0) fault("a misaligned access");
  if (space == Space::global) {
    std::array<uint64_t, kWarp> lines{};
    auto* end = lines.begin();
    lanes.for_each([&](Thread thread) {
      const uint64_t line = reinterpret_cast<uint64_t>(places[thread.index & 31]) / kLine;
      if (std::find(lines.begin(), end, line) == end) *end++ = line;
    });
    block.launch.counts.lines += end - lines.begin();
  }
  if (space == Space::global && instruction.footprint->take(low, high, bytes)) return places;
  lanes.for_each([&](Thread thread) {
    std::byte*& place = places[thread.index & 31];
    const auto address = reinterpret_cast<uint64_t>(place);
    if (space == Space::global) {
      instruction.footprint = block.footprint_at(instruction, address, bytes);
    } else {
      place = block.touch_shared(address, bytes, thread.index, instruction.use);
    }
  });
  return places;
}

void run(Function& function, const Launch& launch) {
  Block block(function, launch);
  ++launch.counts.launches;
  std::vector<uint64_t> numbers(volume(launch.blocks));
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::shuffle(numbers, block.random);
  for (const uint64_t number : numbers) block.run(number);
  block.check_constant_reads();
}

}  // namespace segfold::test::ptx
