// The checks of check.hpp that concern shapes and memory.
#include "runtime/dispatch/check.hpp"
#include "runtime/exec/error.hpp"

namespace segfold::core {
namespace {

// `what` is the parts of its name.
void check_limit(int64_t value, auto... what) {
  if (value <= kMaxExtent) return;
  fail(SEGFOLD_LIMIT_EXCEEDED, what..., " is ", value, "; the limit is ", kMaxExtent);
}

Shape vector_of(int64_t length) { return {1, {length}}; }

// Axes `from` to `to` - 1.
Shape part_of(const Shape& shape, int from, int to) {
  Shape part{};
  for (int axis = from; axis < std::min(to, shape.rank); ++axis)
    part.extents[part.rank++] = shape[axis];
  return part;
}

Shape joined(Shape shape, const Shape& more) {
  if (shape.rank + more.rank > SEGFOLD_MAX_RANK) {
    fail(SEGFOLD_LIMIT_EXCEEDED, "out would have rank ", shape.rank + more.rank, "; the limit is ",
         SEGFOLD_MAX_RANK);
  }
  for (int axis = 0; axis < more.rank; ++axis) shape.extents[shape.rank++] = more[axis];
  return shape;
}

Shape batches_of(const Call& call) { return part_of(call.input(0).shape, 0, call.batch_axes); }

// Of one batch.
Shape positions_of(const Operator& op, const Call& call) {
  if (op.keys() != Role::ids) return vector_of(call.positions);
  return part_of(call.input(op.key_slot()).shape, call.batch_axes, SEGFOLD_MAX_RANK);
}

// The first input's shape, with `middle` in place of its rows.
Shape with_rows(const Call& call, const Shape& middle) {
  const Shape& data = call.input(0).shape;
  return joined(joined(part_of(data, 0, call.axis), middle),
                part_of(data, call.row_axes, data.rank));
}

void read_row_axis(const Operator& op, const segfold_call& raw, Call& call) {
  const int rank = call.input(0).shape.rank;
  const char* name = op.tensor(0).name;
  if (raw.batch_dims < 0 || raw.batch_dims > rank) {
    fail(SEGFOLD_INVALID_ARGUMENT, "batch_dims must be from 0 to the rank of ", name, ", ", rank,
         ", but is ", raw.batch_dims);
  }
  if (raw.axis != 0 && (raw.axis < -rank || raw.axis >= rank)) {
    fail(SEGFOLD_INVALID_ARGUMENT, "axis ", raw.axis, " is out of range for ", name, " of rank ",
         rank);
  }
  call.batch_axes = static_cast<int>(raw.batch_dims);
  call.axis = raw.axis == 0 ? call.batch_axes : static_cast<int>((raw.axis + rank) % rank);
  call.row_axes = call.axis + 1;
  if (call.axis < call.batch_axes) {
    fail(SEGFOLD_INVALID_ARGUMENT, "axis ", raw.axis, " is one of the ", call.batch_axes,
         " batch_dims");
  }
}

// Rows, positions and segments are counted over all batches and outer indices.
void check_row_limits(const Operator& op, const Call& call) {
  const Shape& data = call.input(0).shape;
  const char* name = op.tensor(0).name;
  check_limit(data.product(0, call.row_axes), "the number of rows of ", name);
  check_limit(data.product(call.row_axes, data.rank), "the row width of ", name);
  check_limit(call.positions, "the number of ", op.tensor(op.key_slot()).name);
  if (call.axis == 0) return;
  const int64_t slices = data.product(0, call.axis);
  check_limit(slices, "the product of the axes before axis");
  check_limit(slices * call.positions, "the number of positions in all");
  check_limit(slices * call.segments, "the number of segments in all");
}

uint32_t read_axes(const segfold_call& raw, int rank) {
  if (raw.num_axes < 0) {
    fail(SEGFOLD_INVALID_ARGUMENT, "num_axes must not be negative, but is ", raw.num_axes);
  }
  if (raw.num_axes == 0) return (1U << rank) - 1;
  if (raw.axes == nullptr)
    fail(SEGFOLD_INVALID_ARGUMENT, "axes is null, but num_axes is ", raw.num_axes);
  uint32_t axes = 0;
  for (int i = 0; i < raw.num_axes; ++i) {
    const int32_t axis = raw.axes[i];
    if (axis < -rank || axis >= rank) {
      fail(SEGFOLD_INVALID_ARGUMENT, "axis ", axis, " in axes is out of range for x of rank ",
           rank);
    }
    const uint32_t bit = 1U << (axis < 0 ? axis + rank : axis);
    if ((axes & bit) != 0) fail(SEGFOLD_INVALID_ARGUMENT, "axis ", axis, " is repeated in axes");
    axes |= bit;
  }
  return axes;
}

Shape reduced_shape(const Shape& x, uint32_t axes, bool keep_dims) {
  Shape shape{};
  for (int axis = 0; axis < x.rank; ++axis) {
    const bool reduced = (axes >> axis & 1U) != 0;
    if (!reduced || keep_dims) shape.extents[shape.rank++] = reduced ? 1 : x[axis];
  }
  return shape;
}

void check_rank(const Argument& input, const Shape& shape, const Call& call) {
  if (input.shape == Rule::rows && shape.rank <= call.axis) {
    fail(SEGFOLD_INVALID_ARGUMENT, input.name, " must have rank ", call.axis + 1,
         " or more, but has shape ", shape);
  }
  if (input.is_vector() && shape.rank != call.batch_axes + 1) {
    fail(SEGFOLD_INVALID_ARGUMENT, input.name, " must have rank ", call.batch_axes + 1,
         ", but has shape ", shape);
  }
  if (input.shape == Rule::table && shape.rank != 1 && shape.rank != 2)
    fail(SEGFOLD_INVALID_ARGUMENT, input.name, " must have rank 1 or 2, but has shape ", shape);
  if (input.role != Role::values && !shape.starts_with(call.input(0).shape, call.batch_axes)) {
    fail(SEGFOLD_INVALID_ARGUMENT, "the shape of ", input.name, " must start with the batches, ",
         batches_of(call), ", but is ", shape);
  }
}

// Of the first three inputs, from which all other shapes follow.
void check_extents(const Operator& op, int slot, Call& call) {
  const char* name = op.tensor(slot).name;
  const char* of_first = op.tensor(0).name;
  const Shape& shape = call.input(slot).shape;
  const Shape& first = call.input(0).shape;
  const int batch = call.batch_axes;
  switch (op.tensor(slot).shape) {
    case Rule::vector: return check_limit(shape[batch], "the length of ", name);
    case Rule::positions:
      call.positions = call.has_indices ? call.input(kIndices).shape[batch] : first[call.axis];
      if (shape[batch] == call.positions) return;
      fail(SEGFOLD_INVALID_ARGUMENT, name, " must have shape ",
           joined(batches_of(call), vector_of(call.positions)), ", one for each ",
           call.has_indices ? "of indices" : "row of data", ", but has shape ", shape);
    case Rule::bounds:
      if (shape[batch] == 0) {
        fail(SEGFOLD_INVALID_ARGUMENT, name, " must have at least 1 entry, but has shape ", shape);
      }
      call.positions = call.has_indices ? call.input(kIndices).shape[batch] : first[call.axis];
      call.segments = shape[batch] - 1;
      return check_limit(call.segments, "the number of segments in ", name);
    case Rule::labels:
      call.positions = shape.product(batch, shape.rank);
      call.segments = first[call.axis];
      return;
    case Rule::prefix: {
      call.positions = shape.product(batch, shape.rank);
      call.row_axes = call.axis + shape.rank - batch;
      bool fits = call.row_axes <= first.rank;
      for (int axis = batch; fits && axis < shape.rank; ++axis)
        fits = shape[axis] == first[call.axis + axis - batch];
      if (fits) return;
      fail(SEGFOLD_INVALID_ARGUMENT, "the shape of ", name, " must be a prefix of that of ",
           of_first,
           call.axis > batch ? concat(" without its outer axes before axis ", call.axis) : "", ", ",
           joined(batches_of(call), part_of(first, call.axis, first.rank)), ", but is ", shape);
    }
    case Rule::table:
      check_limit(shape[0], "the number of ", name);
      return check_limit(shape.product(1, shape.rank), "the row width of ", name);
    case Rule::first:
      if (shape == first) return;
      fail(SEGFOLD_INVALID_ARGUMENT, name, " must have the shape of ", of_first, ", ", first,
           ", but has ", shape);
    case Rule::queries:
      if (first.rank > 1 &&
          (shape.rank != first.rank || !shape.starts_with(first, first.rank - 1))) {
        fail(SEGFOLD_INVALID_ARGUMENT, name, " must match all but the last axis of ", of_first,
             ", ", first, ", but has shape ", shape);
      }
      return check_limit(first[first.rank - 1], "the length of ", of_first);
    default: return;
  }
}

Shape wanted_shape(const Operator& op, int slot, const segfold_call& raw, const Call& call) {
  const Tensor& first = call.input(0);
  switch (op.tensor(slot).shape) {
    case Rule::segments: return with_rows(call, vector_of(call.segments));
    case Rule::gathered: return with_rows(call, positions_of(op, call));
    case Rule::weights: return joined(batches_of(call), positions_of(op, call));
    case Rule::entries: return vector_of(first.shape[0]);
    case Rule::bounds: return vector_of(call.segments + 1);
    case Rule::elements:
      check_limit(first.count, "the number of ", op.tensor(0).name);
      return vector_of(first.count);
    case Rule::reduced: return reduced_shape(first.shape, call.axes, raw.keep_dims != 0);
    case Rule::one:
    case Rule::total: return vector_of(1);
    case Rule::second: return call.input(1).shape;
    default: return first.shape;
  }
}

void check_shape(const char* name, const Shape& given, const Shape& wanted) {
  if (given == wanted) return;
  fail(SEGFOLD_INVALID_ARGUMENT, name, " must have shape ", wanted, ", but has ", given);
}

}  // namespace

OutputShapes read_inputs(const Operator& op, const Signature& signature, const segfold_call& raw,
                         Call& call) {
  for (int slot = 0; slot < kInputs; ++slot) {
    if (!signature.types[slot]) continue;
    read_tensor(*tensor_at(raw, slot), *signature.types[slot], op.tensor(slot).name,
                call.tensors[slot]);
  }
  call.has_indices = signature.types[kIndices].has_value();
  call.stream = raw.stream;
  read_mode(op, raw);
  if (raw.axis != 0 || raw.batch_dims != 0) read_row_axis(op, raw, call);
  for (int slot = 0; slot <= kIndices && signature.types[slot]; ++slot)
    check_rank(op.tensor(slot), call.input(slot).shape, call);
  for (int slot = kIndices; slot >= 0; --slot) {
    if (signature.types[slot]) check_extents(op, slot, call);
  }
  if (op.takes("num_segments")) {
    call.segments = raw.num_segments;
    if (call.segments < 0) {
      fail(SEGFOLD_INVALID_ARGUMENT, "num_segments must not be negative, but is ", call.segments);
    }
    check_limit(call.segments, "num_segments");
  }
  if (op.takes("axes")) call.axes = read_axes(raw, call.input(0).shape.rank);
  if (op.takes("batch_dims")) check_row_limits(op, call);
  for (int slot = kWeights; slot < kInputs; ++slot) {
    if (signature.types[slot])
      check_shape(op.tensor(slot).name, call.input(slot).shape, wanted_shape(op, slot, raw, call));
  }
  OutputShapes shapes;
  for (int slot = kInputs; slot < kTensors && op.has(slot); ++slot)
    shapes[slot - kInputs] = wanted_shape(op, slot, raw, call);
  return shapes;
}

void read_call(const Operator& op, const Signature& signature, const segfold_call& raw,
               Call& call) {
  const OutputShapes shapes = read_inputs(op, signature, raw, call);
  for (int slot = kInputs; slot < kTensors; ++slot) {
    if (!signature.types[slot]) continue;
    const char* name = op.tensor(slot).name;
    read_tensor(*tensor_at(raw, slot), *signature.types[slot], name, call.tensors[slot]);
    check_shape(name, call.tensors[slot].shape, shapes[slot - kInputs]);
  }
  if (op.tensor(kInputs).shape == Rule::total && call.output().type == Type::i32 &&
      call.input(0).count > kMaxExtent) {
    fail(SEGFOLD_LIMIT_EXCEEDED, "a count of ", call.input(0).count,
         " elements could overflow an int32 out; make it int64");
  }
}

void check_own_memory(const Tensor& tensor, const char* name, bool is_null, bool is_written,
                      Span workspace) {
  if (is_null) {
    fail(SEGFOLD_INVALID_ARGUMENT, name, " has a null data pointer, but ", tensor.count,
         " elements");
  }
  if (workspace.overlaps(tensor.span))
    fail(SEGFOLD_INVALID_ARGUMENT, "the workspace overlaps ", name);
  if (is_written && tensor.may_overlap_itself()) {
    fail(SEGFOLD_INVALID_ARGUMENT, "the strides of ", name,
         " make its elements overlap each other");
  }
}

void check_memory(const Operator& op, const segfold_call& raw, const Call& call, Span workspace) {
  for (int slot = 0; slot < kTensors; ++slot) {
    const Tensor& tensor = call.tensors[slot];
    if (tensor.count == 0) continue;
    const char* name = op.tensor(slot).name;
    check_own_memory(tensor, name, tensor_at(raw, slot)->data == nullptr, slot >= kInputs,
                     workspace);
    if (slot < kInputs) continue;
    for (int other = 0; other < slot; ++other) {
      if (!tensor.span.overlaps(call.tensors[other].span)) continue;
      fail(SEGFOLD_INVALID_ARGUMENT, name, " overlaps ", op.tensor(other).name);
    }
  }
}

}  // namespace segfold::core
