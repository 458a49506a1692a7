#include "runtime/plans/sharing.hpp"

#include <cstring>
#include <vector>

#include "runtime/exec/error.hpp"
#include "runtime/plans/gather.hpp"

namespace segfold::core {
namespace {

enum class Way : uint8_t { to_host, to_device };

// Peers cut an array between any two states, so on the host the values of each lie together.
void copy_states(const Run& run, const StateRows& dense, std::byte* host, Way way) {
  const StateLayout& layout = *dense.layout;
  const int64_t count = dense.rows * dense.width;
  const int size = bytes_of(layout);
  std::vector<uint64_t> room(layout.planes > 1 ? count : 0);
  std::byte* const plane = room.empty() ? host : reinterpret_cast<std::byte*>(room.data());
  for (int k = 0, before = 0; k < layout.planes; before += layout.bytes[k++]) {
    const size_t bytes = layout.bytes[k];
    std::byte* const device = dense.base + dense.capacity * before + dense.offset * bytes;
    if (way == Way::to_host) run.read(plane, device, count * bytes);
    for (size_t i = 0; i < room.size(); ++i) {
      std::byte *to = host + i * size + before, *from = plane + i * bytes;
      if (way == Way::to_device) std::swap(to, from);
      bytes == 8 ? std::memcpy(to, from, 8) : std::memcpy(to, from, bytes);
    }
    if (way == Way::to_device) run.write(device, plane, count * bytes);
  }
}

// A count that saturates still tells that its segment is not empty, and a mean's cannot saturate.
void join_counts(void* into, const void* from, int64_t count) {
  auto* totals = static_cast<uint32_t*>(into);
  const auto* more = static_cast<const uint32_t*>(from);
  for (int64_t i = 0; i < count; ++i)
    totals[i] = std::min<uint32_t>(totals[i] + more[i], kMaxExtent);
}

}  // namespace

// Holds all the states, and any counts, in host memory.
class Sharing::Keeper final : public SegmentSink {
 public:
  explicit Keeper(const Sharing& sharing)
      : counts(sharing.counted_ ? sharing.segments_ : 0),
        width_(sharing.width_),
        size_(bytes_of(sharing.variant_.state)),
        bytes_(sharing.segments_ * width_ * size_),
        states_(std::make_unique_for_overwrite<std::byte[]>(bytes_)) {}

  [[nodiscard]] std::span<std::byte> all() const { return {states_.get(), bytes_}; }
  // A tile is whole rows or a part of one, so it is one stretch.
  [[nodiscard]] std::byte* at(const Tile& tile) const {
    return &states_[(tile.items.first * width_ + tile.columns.first) * size_];
  }

  void take(const Run& run, const Variant& /*variant*/, const Reduced& reduced) const override {
    copy_states(run, reduced.state, at(reduced.tile), Way::to_host);
    if (counts.empty() || reduced.tile.columns.first != 0) return;
    const auto [first, segments] = reduced.tile.items;
    std::vector<int32_t> begin(segments);
    run.read(begin.data(), reduced.begin, 4 * segments);
    run.read(&counts[first], reduced.end, 4 * segments);
    for (int64_t i = 0; i < segments; ++i) counts[first + i] -= begin[i];
  }

  mutable std::vector<int32_t> counts;

 private:
  int64_t width_, size_;
  size_t bytes_;
  std::unique_ptr<std::byte[]> states_;
};

Sharing::Sharing(Planner& planner, const Variant& variant, const Problem& problem, bool counted)
    : peers_(*planner.operation.peers),
      variant_(variant),
      segments_(problem.segments),
      width_(problem.width),
      counted_(counted),
      tiles_(
          planner, variant, problem,
          planner.threads_for(segments_ * width_ * bytes_of(variant.state), variant.knobs.grain)),
      piece_(planner.on_gpu() ? 1 << 17 : 1 << 10),
      pair_(planner.take(4 * piece_, variant.state)) {}

void Sharing::combine(const Run& run, std::byte* into, std::byte* from, int64_t count) const {
  const StateLayout* layout = &variant_.state;
  if (run.gpu == nullptr && layout->planes == 1)
    return merge_rows(run, variant_, {from, layout, 0, count, 1, 0},
                      {into, layout, 0, count, 1, 0});
  Split(count, piece_).for_each([&](Part part) {
    const StateRows pair{run.at(pair_), layout, 4 * piece_, part.count, 2, 2 * piece_};
    const StateRows own = pair.part(0, 1, 0, part.count), other = pair.part(1, 1, 0, part.count);
    const int64_t before = part.first * bytes_of(*layout);
    copy_states(run, own, into + before, Way::to_device);
    copy_states(run, other, from + before, Way::to_device);
    merge_rows(run, variant_, other, own);
    copy_states(run, own, into + before, Way::to_host);
  });
}

void Sharing::run(const Run& run, const SegmentSink& sink,
                  const std::function<void(const SegmentSink&)>& reduce) const {
  const Keeper kept(*this);
  reduce(kept);

  std::exception_ptr failure;  // thrown only when no peer is waiting for this one
  const auto join = [&](void* into, const void* from, int64_t count) {
    try {
      combine(run, static_cast<std::byte*>(into), static_cast<std::byte*>(const_cast<void*>(from)),
              count);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  };
  const std::array arrays = {
      Mergeable{kept.all(), static_cast<size_t>(bytes_of(variant_.state)), join},
      Mergeable{std::as_writable_bytes(std::span(kept.counts)), sizeof(int32_t), join_counts}};
  if (!peers_.merge(arrays)) fail(SEGFOLD_INTERNAL_ERROR, "it failed in another process");
  if (failure) std::rethrow_exception(failure);

  const std::vector<int32_t> zeros(run.gpu != nullptr ? segments_ : 2 * SegmentTiles::kSegments);
  tiles_.for_each(run, [&](const Tile& tile, const StateRows& room, int32_t* bounds, int) {
    const StateRows state = sink.place(tile, room);
    const int64_t rows = tile.items.count;
    copy_states(run, state, kept.at(tile), Way::to_device);
    run.write(bounds, zeros.data(), 4 * rows);
    run.write(bounds + rows, counted_ ? &kept.counts[tile.items.first] : zeros.data(), 4 * rows);
    sink.take(run, variant_, {tile, state, bounds, bounds + rows, kMaxExtent});
  });
}

}  // namespace segfold::core
