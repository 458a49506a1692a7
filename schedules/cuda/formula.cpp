// A formula's stages on a GPU: a thread for each element, so that neighbours read neighbours.
#include "schedules/formula.hpp"

namespace segfold::gen {
namespace {

constexpr int kGpuChunk = 128;
constexpr int kDefaultBlock = 256;
constexpr int kLoadsInFlight = 4;

class GpuStageSchedule final : public StageSchedule {
 public:
  explicit GpuStageSchedule(const FormulaKnobs& knobs) : knobs_(knobs) {}

  [[nodiscard]] StageForm form() const override {
    return {.chunk = knobs_.chunk > 0 ? knobs_.chunk : kGpuChunk,
            .interleaved = true,
            .has_blocks = true};
  }

  [[nodiscard]] std::vector<int64_t> tiles(int /*state_bytes*/) const override { return {1}; }

  Directives main(StageKernel& kernel, int64_t /*tile*/) const override {
    Directives directives = later(kernel);
    if (kernel.fold && kernel.nested.empty()) directives.unrolls[0].copies = kLoadsInFlight;
    return directives;
  }

  Directives later(StageKernel& kernel) const override {
    const Halide::Var both("both"), block("block"), thread("thread"), one("one");
    // Inside a loop of one step, Halide sees that a thread needs one accumulator.
    kernel.output.split(kernel.x, kernel.x, one, 1)
        .fuse(kernel.x, kernel.item, both)
        .split(both, block, thread, knobs_.block > 0 ? knobs_.block : kDefaultBlock,
               Halide::TailStrategy::GuardWithIf)
        .never_partition_all()
        .gpu_blocks(block)
        .gpu_threads(thread);
    // Of an inner reduction too, which it does not always see.
    for (Nested& nested : kernel.nested) {
      for (const Halide::Var& around : nested.partial.args())
        nested.partial.bound_extent(around, 1);
    }
    if (!kernel.fold) return {.rounds_products = true};
    kernel.fold->partial.compute_at(kernel.output, one).store_in(Halide::MemoryType::Register);
    kernel.fold->partial.update().never_partition_all();
    return {.unrolls = {{{kernel.fold->partial, kernel.fold->step}}}, .rounds_products = true};
  }

 private:
  FormulaKnobs knobs_;
};

}  // namespace

std::unique_ptr<StageSchedule> gpu_stage_schedule(const FormulaKnobs& knobs) {
  return std::make_unique<GpuStageSchedule>(knobs);
}

}  // namespace segfold::gen
