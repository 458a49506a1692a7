// The tensors of one call of a formula, and how a stage's kernels are given them.
#pragma once

#include <memory_resource>

#include "runtime/exec/error.hpp"
#include "runtime/formula/extents.hpp"
#include "runtime/formula/watch.hpp"

namespace segfold::core {

// Where the tensors of a call lie, each dense.
struct Bound {
  const Run& run;
  std::vector<Buffer<2>> tensors;
  std::vector<int32_t> extents;
  Groups groups{};         // of the nest's key
  Watch* watch = nullptr;  // sees each row that the stage takes
  int64_t first_row = 0;   // of the block that is being run...
  int slot = 0;            // ...and its place among those that are under way

  template <class T = std::byte>
  [[nodiscard]] T* data(int tensor) const {
    return tensor < 0 ? nullptr : static_cast<T*>(const_cast<void*>(tensors[tensor].data));
  }

  // Makes a tile of `out`. more(launch) adds what the kernel takes after `given`.
  void launch_with(const Recipe::Stage& stage, const Kernel& kernel,
                   const parameters::Stage<Given>& given, const Tile& tile, const StateRows& out,
                   const auto& more) const {
    const size_t count = extents.size() + stage.reads.size() + 2 * kMaxPlanes + 10;
    std::array<std::byte, 8192> room;
    std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
    std::pmr::vector<Launch::Argument> storage(count, &memory);
    std::pmr::vector<void*> pointers(count, &memory);
    Launch launch(run, kernel, storage.data(), pointers.data());
    for (const int32_t extent : extents) launch.add(Scalar<int32_t>(extent));
    launch.add(Scalar<int32_t>(first_row));
    for (const int tensor : stage.reads) launch.add(tensors[tensor]);
    launch.add_all(given);
    more(launch);
    launch.begin_outputs();
    launch.add(out, tile.columns.first, tile.items.first);
    launch.run();
  }

  void launch(const Recipe::Stage& stage, const Kernel& kernel,
              const parameters::Stage<Given>& given, const Tile& tile, const StateRows& out,
              const std::optional<StateRows>& state = {}) const {
    launch_with(stage, kernel, given, tile, out, [&](Launch& launch) {
      if (state) launch.add(*state, tile.columns.first, tile.items.first);
    });
  }
};

// The sizes of a stage in one call.
struct StageShape {
  int64_t items, width, rows;
  int threads;
};

// A GPU's scans and sorts number all their elements in one launch.
inline void check_gpu_elements(int64_t count) {
  if (count > 4 * kGpuSlab)
    fail(SEGFOLD_LIMIT_EXCEEDED, "a scan or a sort has ", count,
         " elements; on a GPU the limit is 2^30");
}

}  // namespace segfold::core
