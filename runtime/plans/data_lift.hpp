// The rows of a stock operator.
#pragma once

#include "runtime/plans/segment_sink.hpp"

namespace segfold::core {

class DataLift final : public Lift {
 public:
  DataLift(const Operand& data, int64_t positions, const Finisher& finisher)
      : data_(data), positions_(positions), finisher_(finisher) {}

  // A CPU's scatter packs strided rows, a few at a time.
  void carve_windows(Planner& planner, int threads);

  void accumulate(const Run& run, const Variant& variant, const int32_t* index, Ranges ranges,
                  const Tile& tile, const StateRows& state, int slot) const override;
  void complete(const Run& run, const Variant& variant, const int32_t* index, Ranges ranges,
                const Tile& tile, const StateRows& tails, int64_t stride) const override;
  void scatter(const Run& run, const Kernel& kernel, const Tile& tile, const int32_t* ids,
               int64_t base, bool fresh, const StateRows& into, int slot) const override;

 private:
  [[nodiscard]] Buffer<1> listing(const int32_t* index, const int32_t* other) const;
  [[nodiscard]] Buffer<2> packed(const Run& run, Part rows, Part columns, int slot) const;
  void sweep(const Run& run, const Kernel& kernel, const int32_t* begin, int64_t end, Part columns,
             const StateRows& state) const;

  const Operand& data_;
  int64_t positions_;
  const Finisher& finisher_;
  const Variant* pack_ = nullptr;
  int64_t window_bytes_ = 0;
  Slice windows_;
};

}  // namespace segfold::core
