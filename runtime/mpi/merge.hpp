// Merging an array over a group of ranks, so that every member gets the same bits on every run.
//
// MPI_Allreduce with an operation of our own would leave the order of the additions to the MPI
// library and its settings. Here they form a fixed tree over neighbouring members.
#pragma once

#include <memory>

#include "runtime/mpi/mesh.hpp"
#include "runtime/mpi/ranks.hpp"
#include "runtime/schema/peers.hpp"

namespace segfold::mpi {

using core::Mergeable;

class Merger {
 public:
  // Makes the only allocation, for arrays of up to `most_bytes`.
  Merger(const Ranks& ranks, const Group& group, size_t most_bytes);

  // Among g members, sends 2 (g - 1) times the array's bytes in all.
  void merge(const Mergeable& array) const;

 private:
  void merge_halves(const Mergeable& array, Bytes part, int seat, int distance) const;
  void trade(const Mergeable& array, int peer, Bytes given, Bytes kept) const;
  [[nodiscard]] int rank_in_seat(int seat) const;

  const Ranks& ranks_;
  Group group_;
  int seats_;  // the greatest power of two that the group fills
  int pairs_;  // the first seats have two members each
  std::unique_ptr<std::byte[]> inbox_;
};

}  // namespace segfold::mpi
