#include "runtime/mpi/ranks.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>
#include <memory>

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

int free_duplicate(MPI_Comm /*comm*/, int /*key*/, void* attribute, void* /*state*/) {
  const std::unique_ptr<MPI_Comm> duplicate(static_cast<MPI_Comm*>(attribute));
  return MPI_Comm_free(duplicate.get());
}

MPI_Comm duplicate_of(MPI_Comm comm) {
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
    auto duplicate = std::make_unique<MPI_Comm>();
    check(MPI_Comm_dup(comm, duplicate.get()));
    attribute = duplicate.release();
    check(MPI_Comm_set_attr(comm, key, attribute));
  }
  return *static_cast<MPI_Comm*>(attribute);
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

Ranks::Ranks(MPI_Comm comm) : comm_(duplicate_of(comm)) {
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
