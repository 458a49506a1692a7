// Brings a call to the types and the shape that the tuned kernels take.
#include "runtime/ids/grouping.hpp"
#include "runtime/stock/plan.hpp"
#include "runtime/stock/positions.hpp"

namespace segfold::core {
namespace {

// Makes one reduction of all the slices: an unsorted one, or with indices a CSR one.
void join_slices(Steps& steps, Operator& op, Call& call) {
  const Positions positions(steps);
  call.segments *= positions.slices;
  const Tensor keys = call.tensors[1] = positions.find_ids(steps);
  op.form.inputs[1].role = call.has_indices ? Role::offsets : Role::ids;
  if (!call.has_indices) return;

  const Shape all = keys.shape;
  const Tensor order = steps.make(Type::i32, all);
  call.tensors[1] = steps.make(Type::i32, shape_of(call.segments + 1));
  call.tensors[kIndices] = steps.make(Type::i32, all);
  steps.briefly([&] {
    const IdOperand ids(steps.planner, keys);
    const Sorter sorter(steps.planner, ids, call.segments);
    steps.when_running(
        [&](const Run& run) { sorter.run(run, ids, ints(order), ints(call.tensors[1])); });
    steps.formula("ids.take", Type::i32,
                  {{"data", positions.find_rows(steps), all},
                   {"order", order, all},
                   {"out", call.tensors[kIndices], all}});
  });
}

}  // namespace

void by_tuned_kernels(Steps& steps) {
  const Operation& outer = steps.planner.operation;
  Call call = steps.planner.call;
  Operator joined = outer.op;
  segfold_options options = outer.options;
  options.threads = outer.threads;
  if (outer.op.formula != nullptr) options.skip_nan = 0;  // only integers come here with it
  options.variant = outer.forced != nullptr ? outer.forced->name : nullptr;
  const bool joins = call.axis != 0;
  if (joins) {
    join_slices(steps, joined, call);
    options.validate = 0;  // that is done
  }
  for (int slot = 0; slot <= kIndices && outer.signature.types[slot]; ++slot) {
    Tensor& input = call.tensors[slot];
    const bool is_data = outer.op.tensor(slot).role == Role::values;
    input = is_data ? steps.as_type(input, outer.route.working) : steps.as_index(input);
  }

  const Tensor out = call.output();
  const Type type = outer.op.reduces_segments() ? outer.route.working : out.type;
  if (out.type == Type::u64 && type == Type::i64 && options.empty_value.kind != SEGFOLD_SCALAR_NONE)
    options.empty_value = {SEGFOLD_SCALAR_INT, {.u = outer.meaning.fill}};
  steps.write_as(out, type, [&](const Tensor& target) {
    call.tensors[kInputs] = target;
    Signature signature = outer.signature;
    for (int slot = 0; slot < kTensors; ++slot) {
      if (signature.types[slot]) signature.types[slot] = call.tensors[slot].type;
    }
    Operation inner(outer.catalog, joins ? joined : outer.op, signature, &options,
                    joins ? nullptr : outer.tuning);
    inner.groups = joins ? nullptr : outer.groups;
    inner.refuses_large_ids = !joins && outer.refuses_large_ids;
    inner.peers = outer.peers;
    steps.tuned(inner, call);
  });
}

}  // namespace segfold::core
