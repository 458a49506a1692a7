#include "runtime/mpi/reduction.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "runtime/mpi/checks.hpp"
#include "runtime/mpi/merge.hpp"
#include "runtime/stages.h"

namespace segfold::mpi {
namespace {

// One process looks for a decrease in all the ids before it looks for a large one.
constexpr int64_t kAfterDecreases = int64_t{1} << 60;

// A rank's part in a call.
class Reduction final : public core::Peers {
 public:
  // Checks what one rank can, without communicating.
  Reduction(const Ranks& ranks, const segfold_call* call, const segfold_options* options,
            const segfold_mpi_sharding* sharding)
      : ranks_(ranks),
        call_(core::read_struct(call, "call")),
        options_(core::read_options(options)),
        mesh_(core::read_struct(sharding, "sharding"), ranks.size()) {
    check_shardable(call_);
    check(segfold_private_check(call, options));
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
      const segfold_status status =
          segfold_private_run(&call_, &options_, static_cast<Peers*>(this));
      if (failure_) std::rethrow_exception(failure_);
      check_stage(status);
    });
  }

 private:
  [[nodiscard]] const DLTensor& ids() const { return *call_.inputs[1]; }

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

  // A rank that has failed never comes here, and meets the others from run().
  bool merge(std::span<const Mergeable> arrays) noexcept override try {
    size_t most_bytes = 0;
    for (const Mergeable& array : arrays) most_bytes = std::max(most_bytes, array.bytes.size());
    std::optional<Merger> merger;
    ranks_.together([&] { merger.emplace(ranks_, group_, most_bytes); });
    for (const Mergeable& array : arrays) merger->merge(array);
    return true;
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    return false;
  }

  const Ranks& ranks_;
  segfold_call call_;
  segfold_options options_;
  Mesh mesh_;
  Group group_;
  std::exception_ptr failure_;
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
