#include "runtime/python/stock_twin.hpp"

#include "generators/formula/nodes.hpp"
#include "generators/formula/tables.hpp"
#include "runtime/schema/operators.hpp"

namespace segfold::python {
namespace {

using formula::Node;
using Axes = std::vector<int>;

// From this width on, rows that come grouped are gathered faster than they are scattered.
constexpr int64_t kWideRow = 16;

// Nothing, unless each is another axis.
std::optional<Axes> axes_of(std::span<const Node> subscripts) {
  Axes axes;
  for (const Node& node : subscripts) {
    if (!formula::is_axis(node) || formula::contains(axes, node.index)) return std::nullopt;
    axes.push_back(node.index);
  }
  return axes;
}

std::optional<Axes> axes_of_read(const Node& node) {
  return formula::is_read(node) ? axes_of(node.operands) : std::nullopt;
}

segfold_scalar scalar_of(const formula::Number& number) {
  if (const auto* whole = std::get_if<int64_t>(&number)) return {SEGFOLD_SCALAR_INT, {.i = *whole}};
  return {SEGFOLD_SCALAR_FLOAT, {.f = formula::to_double(number)}};
}

int32_t number_named(const std::string& name) {
  return core::number_of(*core::find_operator(name));
}

}  // namespace

std::optional<StockTwin> StockTwin::of(const formula::Program& program) {
  using enum formula::Reducer;
  const formula::Statement& statement = program.statements[0];
  if (program.statements.size() != 1 || !program.derivation.empty() || !statement.reduction ||
      statement.reduction->where) {
    return std::nullopt;
  }
  const formula::Reduction& reduction = *statement.reduction;
  const std::string name(info(reduction.reducer).name);
  const std::span left = statement.subscripts;
  const Node& value = statement.value;
  const std::optional<Axes> all_axes = axes_of_read(value);
  StockTwin twin;

  if (!left.empty() && formula::is_read(left[0])) {
    std::vector<Node> joined = left[0].operands;
    joined.insert(joined.end(), left.begin() + 1, left.end());
    const bool has_operator =
        formula::contains(std::array{sum, prod, min, max, mean}, reduction.reducer);
    if (!has_operator || !all_axes || axes_of(joined) != all_axes || program.inputs.size() != 2) {
      return std::nullopt;
    }
    twin.op_ = number_named("unsorted_segment_" + name);
    twin.csr_op_ = number_named("csr_segment_" + name);
    twin.skip_nan_ = reduction.skip_nan;
    if (reduction.empty) twin.empty_ = scalar_of(*reduction.empty);
    return twin;
  }
  if (reduction.empty || reduction.skip_nan) return std::nullopt;

  if (all_axes && (reduction.reducer == any || reduction.reducer == all)) {
    const Axes reduced = formula::reduced_axes(statement);
    Axes kept;
    for (int32_t place = 0; const int axis : *all_axes) {
      formula::contains(reduced, axis) ? twin.axes_.push_back(place) : kept.push_back(axis);
      ++place;
    }
    if (twin.axes_.empty() || axes_of(left) != kept) return std::nullopt;
    twin.kind_ = Kind::truth;
    twin.op_ = number_named("reduce_" + name);
    return twin;
  }
  if (reduction.reducer != sum || !left.empty() || program.inputs.size() != 2 ||
      !formula::is_call(value, formula::Function::equal) || !axes_of_read(value.operands[0]) ||
      axes_of_read(value.operands[0]) != axes_of_read(value.operands[1])) {
    return std::nullopt;
  }
  twin.kind_ = Kind::equal;
  twin.op_ = number_named("equal_count");
  return twin;
}

template <class Use>
bool StockTwin::with_call(const Invocation& call, segfold_options options, const Use& use) const {
  DLTensor result = *call.results[0];
  int64_t one = 1;
  segfold_call raw{.size = sizeof raw,
                   .op = op_,
                   .inputs = {call.arrays[0]},
                   .outputs = {&result},
                   .stream = call.stream};
  if (kind_ != Kind::segments) options.drop_large_ids = 0;
  if (kind_ == Kind::truth) {
    raw.axes = axes_.data();
    raw.num_axes = static_cast<int32_t>(axes_.size());
  } else if (kind_ == Kind::equal) {
    raw.inputs[1] = call.arrays[1];
    result.ndim = 1;
    result.shape = result.strides = &one;
  } else {
    const DLTensor *ids = call.arrays[0], *order = call.arrays[2], *offsets = call.arrays[3];
    if (order != nullptr && result.ndim > 1 && result.shape[result.ndim - 1] >= kWideRow) {
      return false;
    }
    const bool is_csr = offsets != nullptr && order == nullptr && ids->ndim == 1;
    raw.op = is_csr ? csr_op_ : op_;
    raw.inputs[0] = call.arrays[1];
    raw.inputs[1] = is_csr ? offsets : ids;
    raw.num_segments = is_csr ? 0 : result.shape[0];
    options.empty_value = empty_;
    options.skip_nan = static_cast<int32_t>(skip_nan_);
    // Ids that come grouped have been checked.
    if (offsets != nullptr) options.drop_large_ids = is_csr ? 0 : 1;
  }
  return use(raw, options) == SEGFOLD_OK;
}

bool StockTwin::run(const Invocation& call, const segfold_options& options) const {
  return with_call(call, options,
                   [](const auto& raw, const auto& all) { return segfold_run(&raw, &all); });
}

const char* StockTwin::name(const Invocation& call, const segfold_options& options) const {
  int32_t op = 0;
  const bool serves = with_call(call, options, [&](const auto& raw, const auto& all) {
    op = raw.op;
    segfold_prepared* prepared = nullptr;
    const segfold_status status = segfold_prepare(&raw, &all, &prepared);
    segfold_prepared_free(prepared);
    return status;
  });
  return serves ? segfold_operator_name(op) : nullptr;
}

}  // namespace segfold::python
