#include "runtime/dispatch/partial.hpp"

#include <vector>

#include "runtime/exec/scratch.hpp"
#include "runtime/plans/segment.hpp"
#include "runtime/stock/plan.hpp"

namespace segfold::core {
namespace {

constexpr uint32_t kInputSlots = (1U << kInputs) - 1;

int64_t width_of(const Call& call) {
  return call.output().shape.product(1, call.output().shape.rank);
}

// A tile is whole rows or a part of one, so it is one stretch of the partial result.
struct Stretch {
  size_t offset, bytes;
};
Stretch stretch_of(const Tile& tile, int64_t width, const Variant& variant) {
  const int64_t size = bytes_of(variant.state);
  return {static_cast<size_t>((tile.items.first * width + tile.columns.first) * size),
          static_cast<size_t>(tile.items.count * tile.columns.count * size)};
}

class Keeper final : public SegmentSink {
 public:
  Keeper(void* state, int32_t* counts, int64_t width)
      : state_(static_cast<std::byte*>(state)), counts_(counts), width_(width) {}

  void take(const Run& run, const Variant& variant, const Reduced& reduced) const override {
    const auto [offset, bytes] = stretch_of(reduced.tile, width_, variant);
    run.read(state_ + offset, reduced.state.data(), bytes);
    if (counts_ == nullptr || reduced.tile.columns.first != 0) return;

    int32_t* counts = counts_ + reduced.tile.items.first;
    const int64_t segments = reduced.tile.items.count;
    std::vector<int32_t> copy(run.gpu != nullptr ? segments : 0);
    run.read(copy.data(), reduced.begin, 4 * copy.size());
    run.read(counts, reduced.end, 4 * segments);
    const int32_t* begin = run.gpu != nullptr ? copy.data() : reduced.begin;
    for (int64_t i = 0; i < segments; ++i) counts[i] -= begin[i];
  }

 private:
  std::byte* state_;
  int32_t* counts_;
  int64_t width_;
};

// Takes the steps twice: dry, and then in scratch.
void take_steps(const Operation& operation, const Call& call, const auto& script) {
  const OnDevice current(operation.gpu, operation.signature.device.device_id);
  Planner dry(operation, call);
  Steps sizing(dry, nullptr);
  script(sizing);
  const Scratch scratch(operation, call, sizing.bytes());
  Planner planner(operation, call);
  Steps steps(planner, &scratch.run());
  script(steps);
}

// A formula's state is as many float64 as its merge gives, which have the first of these names.
using Names = std::array<std::string_view, 4>;
constexpr Names kOwn = {"a", "n", "b", "c"};
constexpr Names kOther = {"a2", "n2", "b2", "c2"};
constexpr Names kMerged = {"a3", "n3", "b3", "c3"};

const Variant& merge_of(const Operation& operation) {
  return find_formula(operation.catalog, kDLCPU, concat(operation.op.formula, ".merge"), Type::f64);
}

Shape states_shape(const Operation& operation, int64_t count) {
  return shape_of(count, recipe_of(merge_of(operation)).results);
}

void bind_states(const Tensor& states, const Names& names, const Shape& shape,
                 std::vector<Binding>& bindings) {
  for (int plane = 0; plane < states.shape[1]; ++plane) {
    Tensor values = slice_of(states, plane, states.shape[0]);
    values.strides[0] = states.shape[1];
    bindings.emplace_back(names.at(plane), values, shape);
  }
}

void accumulate_by_formula(Steps& steps, void* state) {
  const Call& call = steps.planner.call;
  const Tensor states =
      steps.make(Type::f64, states_shape(steps.planner.operation, call.output().count));
  std::vector<Binding> bindings;
  bind_states(states, kOwn, shape_of(call.segments, width_of(call)), bindings);
  make_states(steps, bindings);
  steps.when_running([&](const Run& run) { run.read(state, states.data, 8 * states.count); });
}

void finish_by_formula(Steps& steps, const void* state) {
  const Operation& operation = steps.planner.operation;
  const Tensor& out = steps.planner.call.output();
  const Tensor states = steps.make(Type::f64, states_shape(operation, out.count));
  steps.when_running([&](const Run& run) { run.write(states.data, state, 8 * states.count); });
  const Variant& finish = steps.find(concat(operation.op.formula, ".finish"), Type::f64);
  std::vector<Binding> bindings;
  bind_states(states, kOwn, shape_of(out.count), bindings);
  for (const Recipe::Tensor& tensor : recipe_of(finish).tensors) {
    if (const auto option = bind_option(operation, tensor.name, Type::f64))
      bindings.push_back(*option);
  }
  steps.write_as(out, Type::f64, [&](const Tensor& target) {
    bindings.emplace_back("out", target, shape_of(out.count));
    steps.formula(finish, bindings);
  });
}

void finish_tuned(Planner& planner, const auto& when_running, const void* state,
                  const int32_t* counts) {
  const Call& call = planner.call;
  const Variant& variant = *planner.operation.variants.front();  // they all finish alike
  const Finisher finisher(planner);
  const int threads =
      planner.threads_for(call.output().count * bytes_of(variant.state), variant.knobs.grain);
  const SegmentTiles tiles(planner, variant, {0, width_of(call), call.segments, 0}, threads);
  when_running([&](const Run& run) {
    const std::vector<int32_t> zeros(run.gpu != nullptr ? call.segments
                                                        : 2 * SegmentTiles::kSegments);
    tiles.for_each(run, [&](const Tile& tile, const StateRows& rows, int32_t* bounds, int) {
      const auto [offset, bytes] = stretch_of(tile, width_of(call), variant);
      run.write(rows.data(), static_cast<const std::byte*>(state) + offset, bytes);
      run.write(bounds, zeros.data(), 4 * rows.rows);
      run.write(bounds + rows.rows, counts != nullptr ? counts + tile.items.first : zeros.data(),
                4 * rows.rows);
      finisher.take(run, variant, {tile, rows, bounds, bounds + rows.rows, kMaxExtent});
    });
    finisher.store(run);
  });
}

}  // namespace

size_t state_bytes(const Operation& operation) {
  if (operation.route.by_formula) return 8 * states_shape(operation, 1)[1];
  return bytes_of(operation.variants.front()->state);
}

void check_partial(const Operation& operation, const segfold_call& raw) {
  Call call;
  read_call(operation.op, operation.signature, raw, call);
  check_memory(operation.op, raw, call);
}

int64_t read_id(const Operation& operation, const segfold_call& raw, int64_t position) {
  Call call;
  read_call(operation.op, operation.signature, raw, call);
  const Tensor& ids = call.input(1);
  const OnDevice current(operation.gpu, operation.signature.device.device_id);
  const Scratch scratch(operation, call, 0);
  uint64_t bits = 0;
  scratch.run().read(&bits, ids.data + position * ids.strides[0] * ids.bytes(), ids.bytes());
  if (info(ids.type).code == kDLUInt) return std::min<uint64_t>(bits, INT64_MAX);
  const int unused = 64 - info(ids.type).bits();
  return static_cast<int64_t>(bits << unused) >> unused;
}

void accumulate_partial(const Operation& operation, const segfold_call& raw, void* state,
                        int32_t* counts) {
  Call call;
  read_call(operation.op, operation.signature, raw, call);
  check_memory(operation.op, raw, call, {}, kInputSlots);
  if (counts != nullptr && width_of(call) == 0) std::fill_n(counts, call.segments, 0);
  const Keeper keeper(state, counts, width_of(call));
  take_steps(operation, call, [&](Steps& steps) {
    if (operation.route.by_formula) return accumulate_by_formula(steps, state);
    with_tuned_call(steps, true, false, [&](const Operation& inner, const Call& converted) {
      steps.within(inner, converted, [&](Planner& planner, const auto& when_running) {
        if (!operation.route.converts) planner.sample.reset();  // the ids are the caller's own
        const SegmentReduction reduction(planner, /*counted=*/counts != nullptr);
        when_running([&](const Run& run) { reduction.run(run, keeper); });
      });
    });
  });
}

void merge_partial(const Operation& operation, void* into, const void* from, int64_t count) {
  if (operation.route.by_formula) {
    return take_steps(operation, {}, [&](Steps& steps) {
      const Tensor merged = steps.make(Type::f64, states_shape(operation, count));
      std::vector<Binding> bindings;
      bind_states(dense_like(merged, static_cast<std::byte*>(into)), kOwn, shape_of(count),
                  bindings);
      bind_states(dense_like(merged, static_cast<std::byte*>(const_cast<void*>(from))), kOther,
                  shape_of(count), bindings);
      bind_states(merged, kMerged, shape_of(count), bindings);
      steps.formula(merge_of(operation), bindings);
      steps.when_running([&](const Run& run) { run.read(into, merged.data, 8 * merged.count); });
    });
  }
  const Variant& variant =
      **std::ranges::find(operation.variants, Strategy::gather, &Variant::strategy);
  const Run run{nullptr, {}, nullptr, operation.meaning.mode};
  const StateRows source{
      static_cast<std::byte*>(const_cast<void*>(from)), &variant.state, 0, count, 1, 0};
  const StateRows target{static_cast<std::byte*>(into), &variant.state, 0, count, 1, 0};
  Split(count, kGpuSlab).for_each([&](Part part) {
    merge_rows(run, variant, source.part(0, 1, part.first, part.count),
               target.part(0, 1, part.first, part.count));
  });
}

void finish_partial(const Operation& operation, const segfold_call& raw, const void* state,
                    const int32_t* counts) {
  Call call;
  read_call(operation.op, operation.signature, raw, call);
  check_memory(operation.op, raw, call, {}, ~kInputSlots);
  take_steps(operation, call, [&](Steps& steps) {
    if (operation.route.by_formula) return finish_by_formula(steps, state);
    with_tuned_call(steps, false, true, [&](const Operation& inner, const Call& converted) {
      steps.within(inner, converted, [&](Planner& planner, const auto& when_running) {
        finish_tuned(planner, when_running, state, counts);
      });
    });
  });
}

}  // namespace segfold::core
