#include "tools/mpi/block.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <optional>

#include "tools/common/fail.hpp"

namespace segfold::tools {
namespace {

// How much of a file's mapping stays resident while a block is copied out of it.
constexpr size_t kWindow = size_t{2} << 20;

Extents reversed(const Extents& extents) { return {extents.rbegin(), extents.rend()}; }

}  // namespace

Block Block::axes(size_t from, size_t to) const {
  return {{first.data() + from, first.data() + to}, {shape.data() + from, shape.data() + to}};
}

Block block_of(const segfold_mpi_sharding& sharding, int rank, int ranks) {
  segfold_mpi_slice slice{.size = sizeof slice};
  segfold::detail::check(segfold_mpi_find_slice(&sharding, rank, ranks, &slice));
  return {{slice.first, slice.first + sharding.ndim}, {slice.shape, slice.shape + sharding.ndim}};
}

void for_each_run(core::Type type, const Extents& whole, const Block& block,
                  const std::function<void(size_t, size_t)>& body) {
  if (dense_bytes(type, block.shape) == 0) return;
  // The axes from `uncut` on are whole, so they and the axis before them make a run.
  size_t uncut = whole.size();
  size_t unit = core::info(type).bytes;
  while (uncut > 0 && block.shape[uncut - 1] == whole[uncut - 1]) unit *= whole[--uncut];
  if (uncut == 0) return body(0, unit);

  const auto walk = [&](const auto& self, size_t axis, int64_t outer) -> void {
    const int64_t start = (outer * whole[axis]) + block.first[axis];
    if (axis + 1 == uncut) return body(start * unit, block.shape[axis] * unit);
    for (int64_t i = 0; i < block.shape[axis]; ++i) self(self, axis + 1, start + i);
  };
  walk(walk, 0, 0);
}

NpyFile::NpyFile(const std::filesystem::path& path) : file_(map_file(path)) {
  try {
    header_ = parse_npy_header({file_.data.get(), file_.size});
  } catch (const std::runtime_error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

Tensor NpyFile::outline() const { return {nullptr, core::info(header_.type).dlpack(), shape()}; }

void NpyFile::copy(size_t offset, std::span<std::byte> to) const {
  std::copy_n(file_.data.get() + offset, to.size(), to.data());
  const size_t width = core::info(header_.type).bytes;
  for (size_t at = 0; header_.swapped && at < to.size(); at += width) {
    std::ranges::reverse(to.subspan(at, width));
  }
}

HostTensor NpyFile::read(const Block& block) const {
  const core::Type type = header_.type;
  const bool fortran = header_.order == Order::fortran;
  const size_t total = dense_bytes(type, block.shape);
  std::optional<HostTensor> tensor;
  size_t copied = 0;
  size_t released = 0;

  const auto take = [&](size_t offset, size_t bytes) {
    offset += header_.data_offset;
    if (bytes == total && !header_.swapped) {  // one run needs no copy
      tensor.emplace(type, block.shape, header_.order,
                     std::shared_ptr<std::byte>(file_.data, file_.data.get() + offset));
      return;
    }
    if (!tensor) tensor.emplace(type, block.shape, header_.order);
    for (size_t done = 0; done < bytes; done += kWindow) {
      copy(offset + done, tensor->bytes().subspan(copied + done, std::min(kWindow, bytes - done)));
      // Mapped pages count as this rank's memory, and those of a column hold other columns too.
      const size_t behind = (offset + done) / kWindow * kWindow;
      if (behind > released) madvise(file_.data.get() + released, behind - released, MADV_DONTNEED);
      released = behind;
    }
    copied += bytes;
  };
  for_each_run(type, fortran ? reversed(shape()) : shape(),
               fortran ? Block{reversed(block.first), reversed(block.shape)} : block, take);
  return tensor ? *tensor : HostTensor(type, block.shape);
}

}  // namespace segfold::tools
