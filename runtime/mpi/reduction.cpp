#include "runtime/mpi/reduction.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "runtime/mpi/checks.hpp"
#include "runtime/mpi/merge.hpp"
#include "runtime/stages.h"

namespace segfold::mpi {
namespace {

// One process looks for a decrease in all the ids before it looks for a large one.
constexpr int64_t kAfterDecreases = int64_t{1} << 60;

// A count that saturates still tells that its segment is not empty, and a mean's cannot saturate.
void add_counts(void* into, const void* from, int64_t count) {
  auto* totals = static_cast<uint32_t*>(into);
  const auto* more = static_cast<const uint32_t*>(from);
  for (int64_t i = 0; i < count; ++i) {
    totals[i] = std::min<uint32_t>(totals[i] + more[i], core::kMaxExtent);
  }
}

// A rank's part in a call.
class Reduction {
 public:
  // Checks what one rank can, without communicating.
  Reduction(const Ranks& ranks, const segfold_call* call, const segfold_options* options,
            const segfold_mpi_sharding* sharding)
      : ranks_(ranks),
        call_(core::read_struct(call, "call")),
        options_(core::read_options(options)),
        mesh_(core::read_struct(sharding, "sharding"), ranks.size()) {
    check_shardable(call_);
    check(segfold_private_check(call, options, &counted_));
    check(segfold_private_state_bytes(call, options, &state_bytes_));
    check_slices(call_, mesh_, ranks.rank());
    if (options_.threads == 0)
      check(segfold_private_shared_threads(ranks.sharers(), &options_.threads));
    group_ = mesh_.group_of(ranks.rank(), ids().ndim);
  }

  void run() {
    check_agreement(ranks_, call_, options_, mesh_);
    if (group_.size == 1) {
      return ranks_.together([&] { check_stage(segfold_run(&call_, &options_)); });
    }
    ranks_.together([&] {
      check_boundary();
      accumulate();
    });
    ranks_.together([&] {
      merge();
      check(segfold_private_finish(&call_, &options_, state_.get(), counts()));
    });
  }

 private:
  [[nodiscard]] const DLTensor& ids() const { return *call_.inputs[1]; }
  [[nodiscard]] int32_t* counts() { return counted_ != 0 ? counts_.data() : nullptr; }

  // The position is in this rank's slice, and is restated for the whole ids.
  [[noreturn]] void fail_at(core::BadId id) const {
    id.position = mesh_.whole_position(ranks_.rank(), ids().ndim, id.position);
    throw PlacedError(SEGFOLD_INVALID_DATA, core::concat(core::subject_of(&call_), ": ", id.text()),
                      id.position + (id.decreases ? 0 : kAfterDecreases));
  }

  void check_stage(segfold_status status) const {
    if (core::BadId id{}; status != SEGFOLD_OK && segfold_private_bad_id(&id) != 0) fail_at(id);
    check(status);
  }

  // Sorted ids may decrease from one slice to the next, where no rank would see it on its own.
  void check_boundary() const {
    if (core::find_operator(call_.op)->keys() != core::Role::sorted_ids) return;
    const int64_t rows = ids().shape[0];
    int64_t first = std::numeric_limits<int64_t>::max();
    int64_t last = std::numeric_limits<int64_t>::min();
    int64_t previous = last;
    segfold_status status = rows > 0 ? segfold_private_read_id(&call_, 0, &first) : SEGFOLD_OK;
    if (rows > 0 && status == SEGFOLD_OK) status = segfold_private_read_id(&call_, rows - 1, &last);

    // The neighbours wait for this, even if the reading failed.
    const int self = group_.self;
    ranks_.exchange(
        group_.rank_of(self + 1), std::as_bytes(std::span(&last, self + 1 < group_.size ? 1 : 0)),
        group_.rank_of(self - 1), std::as_writable_bytes(std::span(&previous, self > 0 ? 1 : 0)));
    check(status);
    if (previous > first) fail_at({"ids", true, 0, first, previous});
  }

  void accumulate() {
    const DLTensor& out = *call_.outputs[0];
    state_size_ = state_bytes_;
    for (const int64_t extent : std::span(out.shape, out.ndim)) state_size_ *= extent;
    state_ = std::make_unique_for_overwrite<std::byte[]>(state_size_);
    counts_.resize(counted_ != 0 ? call_.num_segments : 0);
    merger_.emplace(ranks_, group_, std::max(state_size_, counts_.size() * sizeof(int32_t)));
    check_stage(segfold_private_accumulate(&call_, &options_, state_.get(), counts()));
  }

  void merge() {
    segfold_status status = SEGFOLD_OK;  // thrown only when no rank is waiting for this one
    const auto combine = [&](void* into, const void* from, int64_t count) {
      if (status == SEGFOLD_OK)
        status = segfold_private_merge(&call_, &options_, into, from, count);
    };
    merger_->merge({{state_.get(), state_size_}, state_bytes_, std::ref(combine)});
    merger_->merge({std::as_writable_bytes(std::span(counts_)), sizeof(int32_t), add_counts});
    check(status);
  }

  const Ranks& ranks_;
  segfold_call call_;
  segfold_options options_;
  Mesh mesh_;
  Group group_;
  size_t state_bytes_ = 0;  // of one accumulator
  size_t state_size_ = 0;   // of them all
  int32_t counted_ = 0;
  std::unique_ptr<std::byte[]> state_;
  std::vector<int32_t> counts_;
  std::optional<Merger> merger_;
};

}  // namespace

void reduce(const Ranks& ranks, const segfold_call* call, const segfold_options* options,
            const segfold_mpi_sharding* sharding) {
  std::optional<Reduction> reduction;
  ranks.together([&] {
    try {
      reduction.emplace(ranks, call, options, sharding);
    } catch (const LibraryError&) {
      throw;
    } catch (const core::Error& error) {
      core::fail(error.status(), core::subject_of(call), ": ", error.what());
    }
  });
  reduction->run();
}

}  // namespace segfold::mpi
