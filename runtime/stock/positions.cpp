#include "runtime/stock/positions.hpp"

#include "runtime/ids/grouping.hpp"

namespace segfold::core {
namespace {

// Calls work(run, one batch of a dense tensor of keys or indices, its number).
void for_each_batch(Steps& steps, const Tensor& keys, int64_t batches, const auto& work) {
  steps.when_running([&](const Run& run) {
    for (int64_t batch = 0; batch < batches; ++batch) {
      const Tensor part = slice_of(keys, batch * (keys.count / batches), keys.count / batches);
      work(run, IdOperand(steps.planner, part), batch);  // being dense, it takes no room
    }
  });
}

void check(Steps& steps, const Tensor& keys, Role role, int64_t limit, int64_t batches) {
  for_each_batch(steps, keys, 1, [&](const Run& run, const IdOperand& all, int64_t) {
    all.check(run, role, limit, batches);
  });
}

Tensor narrowed(Steps& steps, const Tensor& values, int64_t limit) {
  const Tensor made = steps.make(Type::i32, values.shape);
  for_each_batch(steps, values, 1, [&](const Run& run, const IdOperand& all, int64_t) {
    all.narrow(run, limit, ints(made));
  });
  return made;
}

}  // namespace

Positions::Positions(Steps& steps) {
  const Call& call = steps.planner.call;
  const Operation& operation = steps.planner.operation;
  const Role role = operation.op.keys();
  const Shape& data = call.input(0).shape;
  batches = data.product(0, call.batch_axes);
  outer = data.product(call.batch_axes, call.axis);
  slices = batches * outer;
  rows = data.product(call.axis, call.row_axes);
  width = data.product(call.row_axes, data.rank);
  count = call.positions;
  segments = call.segments;
  const bool is_whole = call.axis == 0;

  if (const Groups* groups = operation.groups) {
    const auto list = [](const int32_t* values, int64_t length) {
      auto* data = reinterpret_cast<std::byte*>(const_cast<int32_t*>(values));
      return slice_of({.data = data, .type = Type::i32}, 0, length);
    };
    keys = call.input(1);
    offsets = list(groups->offsets, segments + 1);
    if (role == Role::ids) order = list(groups->index, count);
    return;
  }
  if (call.has_indices) {
    const Tensor given = steps.dense(steps.as_index(call.input(kIndices)));
    check_indices = [&steps, given, batches = batches, rows = rows] {
      check(steps, given, Role::indices, rows, batches);
    };
    if (!is_whole || given.type != Type::i32 || steps.planner.on_gpu())
      std::exchange(check_indices, {})();
    indices = given.type == Type::i32 ? given : narrowed(steps, given, rows);
  }

  keys = steps.dense(steps.as_index(call.input(operation.op.key_slot())));
  // On a CPU, finding the offsets checks the order too.
  if (role != Role::sorted_ids || !is_whole || steps.planner.on_gpu())
    check(steps, keys, role, role == Role::offsets ? count : segments, batches);

  if (!is_whole || role == Role::ids) return;
  if (role == Role::offsets) {
    offsets = keys.type == Type::i32 ? keys : narrowed(steps, keys, count);
    return;
  }
  offsets = steps.make(Type::i32, shape_of(segments + 1));
  for_each_batch(steps, keys, 1, [&](const Run& run, const IdOperand& all, int64_t) {
    all.to_offsets(run, segments, ints(*offsets));
    all.check_below(run, segments, ints(*offsets));
  });
}

Tensor Positions::find_ids(Steps& steps) const {
  const bool are_offsets = steps.planner.operation.op.keys() == Role::offsets;
  if (!are_offsets && steps.planner.call.axis == 0)
    return keys.type == Type::i32 ? keys : narrowed(steps, keys, segments);
  Tensor own = keys;
  if (are_offsets) {
    const Tensor bounds = narrowed(steps, keys, count);  // a copy, which no other thread changes
    own = steps.make(Type::i32, shape_of(batches * count));
    for_each_batch(steps, bounds, batches, [&](const Run& run, const IdOperand& some, int64_t at) {
      some.to_ids(run, count, ints(own) + at * count);
    });
  }
  const Tensor ids = steps.make(Type::i32, shape_of(slices * count));
  steps.formula("ids.keys", own.type,
                {{"data", own, shape_of(batches, count)},
                 {"shift", are_offsets ? 1 : 0},
                 {"segments", segments},
                 {"outer", outer},
                 {"out", ids, shape_of(batches, outer, count)}});
  return ids;
}

Tensor Positions::find_rows(Steps& steps) const {
  if (indices && steps.planner.call.axis == 0) return *indices;
  const Tensor all = steps.make(Type::i32, shape_of(slices * count));
  if (!indices) {
    steps.formula("ids.count", Type::i32, {{"out", all, all.shape}});
    return all;
  }
  steps.formula("ids.rows", Type::i32,
                {{"indices", *indices, shape_of(batches, count)},
                 {"rows", rows},
                 {"outer", outer},
                 {"out", all, shape_of(batches, outer, count)}});
  return all;
}

}  // namespace segfold::core
