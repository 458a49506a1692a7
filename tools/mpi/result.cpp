#include "tools/mpi/result.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <numeric>
#include <system_error>

#include "tools/cli/print.hpp"
#include "tools/common/fail.hpp"

namespace segfold::tools {
namespace {

// Rank 0 holds only this much of a file at a time, or one segment if that is more.
constexpr size_t kBatchBytes = size_t{4} << 20;

Extents with_front(int64_t front, Extents rest) {
  rest.insert(rest.begin(), front);
  return rest;
}

// Where the result goes, a batch of segments at a time.
class Destination {
 public:
  Destination(const std::optional<std::string>& path, core::Type type, const Extents& shape) {
    if (!path) {
      printed_.emplace(type, shape);
      return;
    }
    file_.emplace(*path).write(format_npy_header(type, shape));
  }

  void append(std::span<const std::byte> batch) {
    if (file_) return file_->write(batch);
    std::ranges::copy(batch, printed_->bytes().data() + filled_);
    filled_ += batch.size();
  }

  void commit() {
    if (file_) return file_->commit();
    print_tensor(*printed_);
    if (std::fflush(stdout) != 0) {
      fail("cannot print the result: {}", std::generic_category().message(errno));
    }
  }

 private:
  std::optional<OutputFile> file_;
  std::optional<HostTensor> printed_;
  size_t filled_ = 0;
};

class Collector {
 public:
  Collector(const mpi::Ranks& ranks, const segfold_mpi_sharding& sharding, const HostTensor& own)
      : ranks_(ranks), own_(own) {
    const size_t id_axes = sharding.ndim + 1 - own.shape().size();
    row_.assign(sharding.shape + id_axes, sharding.shape + sharding.ndim);
    row_bytes_ = dense_bytes(own.type(), row_);
    // The first ranks hold one of each slice of the result.
    const int slices = std::accumulate(sharding.strategy1 + id_axes,
                                       sharding.strategy1 + sharding.ndim, 1, std::multiplies());
    for (int rank = 0; rank < slices; ++rank) {
      blocks_.push_back(block_of(sharding, rank, ranks.size()).axes(id_axes, sharding.ndim));
    }
    if (ranks.rank() != 0) return;
    batch_.resize(std::min(batch_segments(), own.shape()[0]) * row_bytes_);
    if (blocks_.size() > 1) inbox_.resize(batch_.size());
  }

  [[nodiscard]] Extents shape() const { return with_front(own_.shape()[0], row_); }
  [[nodiscard]] int64_t batch_segments() const {
    if (row_bytes_ == 0) return std::numeric_limits<int32_t>::max();
    return std::max<int64_t>(kBatchBytes / row_bytes_, 1);
  }

  // Collective. On rank 0 it returns these segments of the whole result.
  std::span<const std::byte> collect(int64_t first, int64_t count) {
    const size_t own_row = own_.bytes().size() / own_.shape()[0];
    const std::span<const std::byte> mine = own_.bytes().subspan(first * own_row, count * own_row);
    if (ranks_.rank() > 0) {
      if (ranks_.rank() < std::ssize(blocks_)) ranks_.send(0, mine);
      return {};
    }
    place(blocks_[0], count, mine.data());
    for (int rank = 1; rank < std::ssize(blocks_); ++rank) {
      ranks_.receive(rank, {inbox_.data(), count * dense_bytes(own_.type(), blocks_[rank].shape)});
      place(blocks_[rank], count, inbox_.data());
    }
    return {batch_.data(), count * row_bytes_};
  }

 private:
  void place(const Block& block, int64_t count, const std::byte* from) {
    for_each_run(own_.type(), with_front(count, row_),
                 {with_front(0, block.first), with_front(count, block.shape)},
                 [&](size_t offset, size_t bytes) {
                   std::copy_n(from, bytes, &batch_[offset]);
                   from += bytes;
                 });
  }

  const mpi::Ranks& ranks_;
  const HostTensor& own_;
  Extents row_;  // the shape of one segment of the whole result
  size_t row_bytes_ = 0;
  std::vector<Block> blocks_;  // of a segment, by rank
  std::vector<std::byte> batch_, inbox_;
};

}  // namespace

void deliver_result(const mpi::Ranks& ranks, const segfold_mpi_sharding& sharding,
                    const HostTensor& own, const std::optional<std::string>& path) {
  std::optional<Collector> collector;
  std::optional<Destination> destination;
  ranks.together([&] {
    collector.emplace(ranks, sharding, own);
    if (ranks.rank() == 0) destination.emplace(path, own.type(), collector->shape());
  });
  const int64_t segments = own.shape()[0];
  const int64_t step = collector->batch_segments();
  for (int64_t first = 0; first < segments; first += step) {
    const auto batch = collector->collect(first, std::min(step, segments - first));
    ranks.together([&] {
      if (destination) destination->append(batch);
    });
  }
  ranks.together([&] {
    if (destination) destination->commit();
  });
}

}  // namespace segfold::tools
