// The ranks of a communicator: moving bytes between them, and failing together.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>

#include "runtime/exec/error.hpp"

namespace segfold::mpi {

using Bytes = std::span<std::byte>;

// A failure with its place in the order in which one process would have met it.
class PlacedError : public core::Error {
 public:
  PlacedError(segfold_status status, const std::string& message, int64_t place)
      : Error(status, message), place_(place) {}
  [[nodiscard]] int64_t place() const { return place_; }

 private:
  int64_t place_;  // not negative
};

// A failure that every rank is throwing, so that none is left waiting.
class SharedError : public core::Error {
 public:
  using Error::Error;
};

// The status and message of any exception. They last as long as it does.
struct Failure {
  segfold_status status;
  const char* message;
};
Failure failure_of(const std::exception& error);

// All but rank(), size() and sharers() communicate. A failure of MPI itself goes to the
// communicator's error handler, and is thrown if that returns.
class Ranks {
 public:
  // Works on a duplicate of `comm`, so that no message of the caller's can match one of ours. The
  // first use of a communicator makes the duplicate, and freeing the communicator frees it.
  explicit Ranks(MPI_Comm comm);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  // The ranks that may run on one of this rank's cores, itself among them.
  [[nodiscard]] int sharers() const { return sharers_; }

  // Sends and receives at once, any number of bytes. An empty span is no message.
  void exchange(int to, std::span<const std::byte> out, int from, Bytes in) const;
  void send(int to, std::span<const std::byte> out) const { exchange(to, out, to, {}); }
  void receive(int from, Bytes in) const { exchange(from, {}, from, in); }

  // Replaces each value with the least that any rank has there.
  void minimize(std::span<int64_t> values) const;
  [[nodiscard]] int64_t least(int64_t value) const {
    minimize({&value, 1});
    return value;
  }
  [[nodiscard]] int64_t most(int64_t value) const { return ~least(~value); }

  // Runs `step` on every rank. If it throws on any, all throw the same SharedError: the first by
  // place, and then by rank. One without a place comes first, and names its rank unless all failed.
  template <class Step>
  void together(const Step& step) const {
    try {
      step();
    } catch (const SharedError&) {
      throw;  // a step within this one has settled it
    } catch (const std::exception& error) {
      settle(&error);
    }
    settle(nullptr);
  }

 private:
  void settle(const std::exception* error) const;

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
  int sharers_ = 1;
};

}  // namespace segfold::mpi
