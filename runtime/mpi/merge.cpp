// Recursive halving and then doubling, known as Rabenseifner's algorithm: a rank sends about twice
// the array, in a number of steps that grows with the logarithm of the group.
#include "runtime/mpi/merge.hpp"

#include <algorithm>
#include <bit>

namespace segfold::mpi {
namespace {

// What arrives is combined a piece at a time, while it is in cache.
constexpr size_t kPieceBytes = size_t{1} << 20;

Bytes take_piece(Bytes& bytes, size_t element_bytes) {
  const Bytes piece =
      bytes.first(std::min(bytes.size(), kPieceBytes - kPieceBytes % element_bytes));
  bytes = bytes.subspan(piece.size());
  return piece;
}

}  // namespace

Merger::Merger(const Ranks& ranks, const Group& group, size_t most_bytes)
    : ranks_(ranks),
      group_(group),
      seats_(static_cast<int>(std::bit_floor(static_cast<unsigned>(group.size)))),
      pairs_(group.size - seats_),
      inbox_(std::make_unique_for_overwrite<std::byte[]>(std::min(most_bytes, kPieceBytes))) {}

int Merger::rank_in_seat(int seat) const { return group_.rank_of(seat + std::min(seat, pairs_)); }

// Sends `given`, and combines what the peer gives into `kept`.
void Merger::trade(const Mergeable& array, int peer, Bytes given, Bytes kept) const {
  while (!given.empty() || !kept.empty()) {
    const Bytes out = take_piece(given, array.element_bytes);
    const Bytes into = take_piece(kept, array.element_bytes);
    ranks_.exchange(peer, out, peer, {inbox_.get(), into.size()});
    if (into.empty()) continue;
    array.combine(into.data(), inbox_.get(),
                  static_cast<int64_t>(into.size() / array.element_bytes));
  }
}

// Each element is combined on one rank only, and then copied. So even a NaN's payload is the same
// on all of them.
void Merger::merge_halves(const Mergeable& array, Bytes part, int seat, int distance) const {
  if (distance == seats_) return;
  const size_t middle = part.size() / array.element_bytes / 2 * array.element_bytes;
  Bytes kept = part.first(middle);
  Bytes given = part.subspan(middle);
  if ((seat & distance) != 0) std::swap(kept, given);

  const int peer = rank_in_seat(seat ^ distance);
  trade(array, peer, given, kept);
  merge_halves(array, kept, seat, 2 * distance);
  ranks_.exchange(peer, kept, peer, given);
}

void Merger::merge(const Mergeable& array) const {
  const int self = group_.self;
  if (self >= 2 * pairs_) return merge_halves(array, array.bytes, self - pairs_, 1);

  // The first of a pair acts for both.
  const int partner = group_.rank_of(self ^ 1);
  if (self % 2 == 0) {
    trade(array, partner, {}, array.bytes);
    merge_halves(array, array.bytes, self / 2, 1);
    ranks_.send(partner, array.bytes);
  } else {
    trade(array, partner, array.bytes, {});
    ranks_.receive(partner, array.bytes);
  }
}

}  // namespace segfold::mpi
