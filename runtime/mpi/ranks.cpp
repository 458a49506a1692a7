#include "runtime/mpi/ranks.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>
#include <memory>
#include <vector>

#include "segfold/segfold.hpp"

namespace segfold::mpi {
namespace {

constexpr size_t kLargestMessage = size_t{1} << 30;  // MPI counts in int
constexpr int64_t kNone = std::numeric_limits<int64_t>::max();

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  core::fail(SEGFOLD_INTERNAL_ERROR, "MPI failed: ", text.data());
}

// MPI itself would abort on each of these.
void check_usable(MPI_Comm comm) {
  int started = 0;
  int ended = 0;
  check(MPI_Initialized(&started));
  check(MPI_Finalized(&ended));
  if (started == 0 || ended != 0) {
    core::fail(SEGFOLD_INVALID_ARGUMENT, "it must be called between MPI_Init and MPI_Finalize");
  }
  if (comm == MPI_COMM_NULL) core::fail(SEGFOLD_INVALID_ARGUMENT, "comm is MPI_COMM_NULL");
  int two_sided = 0;
  check(MPI_Comm_test_inter(comm, &two_sided));
  if (two_sided != 0) core::fail(SEGFOLD_INVALID_ARGUMENT, "comm must not be an intercommunicator");
}

int count_sharers(MPI_Comm comm) {
  MPI_Comm node = MPI_COMM_NULL;
  int ranks = 0;
  check(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  check(MPI_Comm_size(node, &ranks));
  cpu_set_t own{};
  if (sched_getaffinity(getpid(), sizeof own, &own) != 0) CPU_SET(0, &own);  // too many to list
  std::vector<cpu_set_t> all(ranks);
  check(MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, node));
  check(MPI_Comm_free(&node));
  return static_cast<int>(std::ranges::count_if(all, [&](cpu_set_t other) {
    CPU_AND(&other, &other, &own);
    return CPU_COUNT(&other) > 0;
  }));
}

// What is kept with a communicator.
struct Duplicate {
  MPI_Comm comm;
  int sharers;
};

int free_duplicate(MPI_Comm /*comm*/, int /*key*/, void* attribute, void* /*state*/) {
  const std::unique_ptr<Duplicate> duplicate(static_cast<Duplicate*>(attribute));
  return MPI_Comm_free(&duplicate->comm);
}

Duplicate duplicate_of(MPI_Comm comm) {
  check_usable(comm);
  static const int key = [] {
    int made = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_duplicate, &made, nullptr));
    return made;
  }();
  void* attribute = nullptr;
  int found = 0;
  check(MPI_Comm_get_attr(comm, key, static_cast<void*>(&attribute), &found));
  if (found == 0) {
    auto duplicate = std::make_unique<Duplicate>();
    check(MPI_Comm_dup(comm, &duplicate->comm));
    duplicate->sharers = count_sharers(duplicate->comm);
    attribute = duplicate.release();
    check(MPI_Comm_set_attr(comm, key, attribute));
  }
  return *static_cast<Duplicate*>(attribute);
}

// Of a fixed size, so that running out of memory can be shared too.
struct Report {
  segfold_status status;
  std::array<char, 4096> message;
};

}  // namespace

Failure failure_of(const std::exception& error) {
  if (const auto* own = dynamic_cast<const core::Error*>(&error)) {
    return {own->status(), error.what()};
  }
  if (const auto* own = dynamic_cast<const Error*>(&error)) return {own->status(), error.what()};
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {SEGFOLD_OUT_OF_MEMORY, "out of memory"};
  }
  return {SEGFOLD_INTERNAL_ERROR, error.what()};
}

Ranks::Ranks(MPI_Comm comm) {
  const Duplicate duplicate = duplicate_of(comm);
  comm_ = duplicate.comm;
  sharers_ = duplicate.sharers;
  check(MPI_Comm_rank(comm_, &rank_));
  check(MPI_Comm_size(comm_, &size_));
}

void Ranks::exchange(int to, std::span<const std::byte> out, int from, Bytes in) const {
  while (!out.empty() || !in.empty()) {
    const auto sent = static_cast<int>(std::min(out.size(), kLargestMessage));
    const auto received = static_cast<int>(std::min(in.size(), kLargestMessage));
    check(MPI_Sendrecv(out.data(), sent, MPI_BYTE, sent > 0 ? to : MPI_PROC_NULL, 0, in.data(),
                       received, MPI_BYTE, received > 0 ? from : MPI_PROC_NULL, 0, comm_,
                       MPI_STATUS_IGNORE));
    out = out.subspan(sent);
    in = in.subspan(received);
  }
}

void Ranks::minimize(std::span<int64_t> values) const {
  check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T,
                      MPI_MIN, comm_));
}

void Ranks::settle(const std::exception* error) const {
  const auto* placed = dynamic_cast<const PlacedError*>(error);
  const int64_t place = error == nullptr ? kNone : placed != nullptr ? placed->place() : -1;
  const int64_t first = least(place);
  if (first == kNone) return;

  const auto reporter = static_cast<int>(least(place == first ? rank_ : kNone));
  const bool everywhere = most(place) == first;
  Report report{};
  if (rank_ == reporter) {
    const Failure failure = failure_of(*error);
    report.status = failure.status;
    std::snprintf(report.message.data(), report.message.size(),
                  everywhere || placed != nullptr ? "%s" : "%s (on rank %d)", failure.message,
                  rank_);
  }
  check(MPI_Bcast(&report, sizeof report, MPI_BYTE, reporter, comm_));
  throw SharedError(report.status, report.message.data());
}

}  // namespace segfold::mpi
