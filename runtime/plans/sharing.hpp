// A segment reduction whose rows are shared with peers: its states are merged with theirs before
// they are finished.
#pragma once

#include "runtime/plans/segment_sink.hpp"
#include "runtime/schema/peers.hpp"

namespace segfold::core {

class Sharing {
 public:
  // The variant is a gather. `counted`: the sink needs the number of rows in each segment.
  Sharing(Planner& planner, const Variant& variant, const Problem& problem, bool counted);

  // reduce(another sink) gives this process's states. `sink` then gets those of all.
  void run(const Run& run, const SegmentSink& sink,
           const std::function<void(const SegmentSink&)>& reduce) const;

 private:
  class Keeper;

  void combine(const Run& run, std::byte* into, std::byte* from, int64_t count) const;

  Peers& peers_;
  const Variant& variant_;
  int64_t segments_, width_;
  bool counted_;
  SegmentTiles tiles_;
  int64_t piece_;  // states that are combined at a time
  Slice pair_;     // of such pieces
};

}  // namespace segfold::core
