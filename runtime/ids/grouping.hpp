// Turns the ids, offsets and indices of any form into the one thing that a gather needs.
#pragma once

#include <vector>

#include "runtime/exec/operand.hpp"
#include "runtime/ids/host_ids.hpp"

namespace segfold::core {

// Segment s is positions offsets[s] to offsets[s + 1] - 1; position p is row index[p], or row p.
struct Groups {
  const int32_t* offsets;
  const int32_t* index;
  bool may_change = false;  // the offsets are the caller's own
};

// On a GPU: for each of the numbers from `first` to `first + segments`, the sorted ids below it.
void find_offsets(const Run& run, const Variant& kernels, const void* ids, int bytes, int64_t count,
                  int64_t segments, int32_t* offsets, int64_t first = 0);

// A tensor of ids, offsets or indices.
class IdOperand {
 public:
  IdOperand() = default;
  IdOperand(Planner& planner, const Tensor& tensor);

  [[nodiscard]] int64_t count() const { return values_.width(); }
  [[nodiscard]] bool is_int32() const { return values_.type() == Type::i32; }
  [[nodiscard]] const Operand& values() const { return values_; }
  [[nodiscard]] const Variant& kernels() const { return *kernels_; }
  [[nodiscard]] int threads() const { return threads_; }

  [[nodiscard]] HostIds on_cpu(const Run& run) const {
    return {values_.at(run), values_.type(), count(), threads_};
  }
  // On a GPU it waits, and keeps the values in `copy`.
  HostIds on_host(const Run& run, std::vector<int64_t>& copy) const;

  // Refuses what is bad in that role, of which `limit` is the segments, positions or rows. Unless a
  // GPU validates, it leaves that to a later call. They are `batches` of equal length.
  void check(const Run& run, Role role, int64_t limit, int64_t batches = 1) const;
  // On a CPU, refuses ids from `segments` up. It looks only if their offsets leave some rows out.
  void check_below(const Run& run, int64_t segments, const int32_t* offsets) const;

  // Writes them as int32, with `limit` for any outside [0, limit].
  void narrow(const Run& run, int64_t limit, int32_t* out) const;

  // Of sorted ids, segments + 1 offsets. On a CPU it checks their order.
  void to_offsets(const Run& run, int64_t segments, int32_t* offsets) const;
  // Of offsets, one more than each position's segment: 0 before the first, and at most count().
  void to_ids(const Run& run, int64_t positions, int32_t* ids) const;

 private:
  const Operation* operation_ = nullptr;
  Operand values_;
  const Variant* kernels_ = nullptr;
  int threads_ = 1;
};

// Sorts rows by unsorted ids.
class Sorter {
 public:
  Sorter() = default;
  // A GPU needs no sort for a few ids, if in every run the offsets follow the order.
  Sorter(Planner& planner, const IdOperand& ids, int64_t segments, bool offsets_follow = false);

  void run(const Run& run, const IdOperand& ids, int32_t* order, int32_t* offsets) const;

 private:
  int64_t segments_ = 0;
  int parts_ = 1;
  bool is_few_ = false;
  const Variant* int32_kernels_ = nullptr;
  Slice counts_, keys_, rows_, sorted_keys_, sort_;
  size_t sort_bytes_ = 0;
};

class Grouping {
 public:
  explicit Grouping(Planner& planner);

  // Checks the values too. With `in_place`, unsorted ids that happen to be in order give no index.
  [[nodiscard]] Groups run(const Run& run, bool in_place) const;

 private:
  [[nodiscard]] Groups group_unsorted(const Run& run, bool in_place) const;

  const Groups* given_;
  Role role_;  // of the keys
  bool has_indices_;
  int64_t rows_, positions_, segments_;
  IdOperand keys_, indices_;
  Sorter sorter_;
  Slice offsets_, index_;
};

// The plan of group_segments.
class GroupPlan {
 public:
  explicit GroupPlan(Planner& planner);
  void run(const Run& run) const;

 private:
  IdOperand ids_;
  Operand order_, offsets_;
  Sorter sorter_;
};

}  // namespace segfold::core
