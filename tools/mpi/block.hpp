// A rectangular part of an array, and reading only that from a file.
#pragma once

#include <filesystem>
#include <functional>

#include "segfold/segfold_mpi.h"
#include "tools/common/files.hpp"
#include "tools/common/npy_header.hpp"

namespace segfold::tools {

struct Block {
  Extents first;
  Extents shape;

  // Axes `from` to `to` - 1 of it.
  [[nodiscard]] Block axes(size_t from, size_t to) const;
};

Block block_of(const segfold_mpi_sharding& sharding, int rank, int ranks);

// body(offset, bytes) for each unbroken run of a block of a row-major array, in order.
void for_each_run(core::Type type, const Extents& whole, const Block& block,
                  const std::function<void(size_t offset, size_t bytes)>& body);

// Opening one reads its header and no data.
class NpyFile {
 public:
  explicit NpyFile(const std::filesystem::path& path);

  [[nodiscard]] const Extents& shape() const { return header_.shape; }

  // The type and shape, with no data.
  [[nodiscard]] Tensor outline() const;

  // Takes no more memory than the block has bytes.
  [[nodiscard]] HostTensor read(const Block& block) const;

 private:
  void copy(size_t offset, std::span<std::byte> to) const;

  MappedFile file_;
  NpyHeader header_;
};

}  // namespace segfold::tools
