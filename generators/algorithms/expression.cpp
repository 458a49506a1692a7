#include "generators/algorithms/expression.hpp"

#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/functions.hpp"

namespace segfold::gen {
namespace {

using formula::Id;
using formula::Value;
using Halide::cast;
using Halide::Expr;
namespace ir = Halide::Internal;

constexpr int64_t kLongestChain = 2048;  // of float32 additions

// As unsigned numbers, negative ones are large.
Expr as_unsigned(const Expr& id) { return cast(Halide::UInt(std::max(32, id.type().bits())), id); }

// The coordinates of the element that `index` numbers.
std::vector<Expr> unflatten(const Sources& sources, std::span<const int> shape, Expr index) {
  std::vector<Expr> coordinates(shape.size());
  for (size_t k = shape.size(); k-- > 1;) {
    const Expr& extent = sources.extents[shape[k]];
    // Unsigned division is cheaper, but the simplifier sees less through it.
    const Expr outer =
        ir::is_const(extent)
            ? index / extent
            : unsafe_promise_clamped(cast<int32_t>(cast<uint32_t>(index) / cast<uint32_t>(extent)),
                                     0, index);
    coordinates[k] = ir::is_const(extent)
                         ? index % extent
                         : unsafe_promise_clamped(index - outer * extent, 0, extent - 1);
    index = outer;
  }
  if (!shape.empty()) coordinates[0] = index;
  return coordinates;
}

}  // namespace

Expr Sources::product(std::span<const int> some) const {
  Expr product = 1;
  for (const int extent : some) product *= extents[extent];
  return ir::simplify(product);
}

Expr Sources::as_bound(const Expr& size) const { return size + min(first_row, 0); }

FormulaReducer reducer_of(const Sources& sources, const Value& reduction, const formula::Axes& axes,
                          bool long_chain) {
  const formula::Graph& graph = sources.graph();
  formula::Reduction keywords{
      .reducer = reduction.reducer, .empty = reduction.number, .ddof = reduction.ddof};
  if (reduction.index >= 0)
    keywords.user_name = graph.program.statements[reduction.index].reduction->user_name;
  long_chain |= reduction.is_ordered() ||
                graph.constant_size(axes).value_or(kLongestChain + 1) > kLongestChain;
  return formula_reducer(keywords, graph[reduction.operands[0]].type, reduction.type, long_chain,
                         sources.users);
}

State cast_like(State state, const State& other) {
  for (size_t i = 0; i < state.size(); ++i) state[i] = cast(other[i].type(), state[i]);
  return state;
}

State once_for_each(const Expr& position, State state) {
  state[0] = select(position >= 0, state[0], state[0]);
  return state;
}

void Scope::set(int axis, const Expr& index) {
  axes_[axis] = index;
  known_.clear();
  std::erase_if(runs_, [&](const Run& run) { return formula::contains(run.axes, axis); });
  std::erase_if(assumed_,
                [&](const auto& id) { return formula::contains(graph()[id.first].axes, axis); });
}

void Scope::bind(const formula::Axes& axes, const Expr& index) {
  const std::vector<Expr> coordinates = unflatten(*sources_, graph().extents_of(axes), index);
  for (size_t k = 0; k < axes.size(); ++k) set(axes[k], coordinates[k]);
  if (axes.size() > 1) runs_.push_back({axes, index});
}

void Scope::assume(const Value& grouped) {
  for (const auto& [into, key] : formula::Graph::places_by_key(grouped))
    assumed_[key] = axes_.at(into);
}

// A block's own axis follows its nest's row, wherever that is bound.
Expr Scope::position(int axis) const {
  if (axis != stage_->block || axes_.contains(axis)) return axes_.at(axis);
  return unsafe_promise_clamped(axes_.at(stage_->nest_rows[0]) - sources_->first_row, 0,
                                extent_of(axis) - 1);
}

Expr Scope::extent_of(int axis) const { return sources_->extents[graph().axes[axis].extent]; }

Expr Scope::holds(const formula::Mask& mask) const {
  Expr all = ir::const_true();
  for (const Id condition : mask) all = all && value(condition);
  return all;
}

// The call has been checked, so that this cannot overflow.
std::optional<Expr> Scope::affine(Id place) const {
  const auto found =
      graph()[place].is(formula::Function::inside) ? graph().affine(place) : std::nullopt;
  if (!found) return std::nullopt;
  Expr index = static_cast<int32_t>(found->constant);
  for (const auto& [axis, step] : found->terms)
    index += position(axis) * static_cast<int32_t>(step);
  return index;
}

Scope::Subscript Scope::subscript(Id place, int axis) const {
  const Value& given = graph()[place];
  if (given.kind == Value::Kind::axis) return {position(given.index), given.index};
  if (given.kind == Value::Kind::number)
    return {static_cast<int32_t>(std::get<int64_t>(*given.number))};
  if (assumed_.contains(place)) return {assumed_.at(place)};
  if (const std::optional<Expr> index = affine(place))
    return {max(min(*index, extent_of(axis) - 1), 0)};
  return {inside(value(place), sources_->as_bound(extent_of(axis)))};
}

// Axes that were bound together, if the subscripts start with them.
const Scope::Run* Scope::run_at(std::span<const Subscript> subscripts) const {
  for (const Run& run : runs_) {
    if (run.axes.size() <= subscripts.size() &&
        std::ranges::equal(subscripts.first(run.axes.size()), run.axes, {}, &Subscript::axis))
      return &run;
  }
  return nullptr;
}

Expr Scope::flatten(std::span<const Subscript> subscripts, std::span<const int> shape) const {
  Expr index = 0;
  for (size_t k = 0; k < subscripts.size();) {
    const Run* run = run_at(subscripts.subspan(k));
    const size_t count = run != nullptr ? run->axes.size() : 1;
    const Expr part = run != nullptr ? run->index : subscripts[k].index;
    index = k == 0 ? part : index * sources_->product(shape.subspan(k, count)) + part;
    k += count;
  }
  return index;
}

Expr Scope::load(int number, std::span<const Subscript> subscripts) const {
  const core::Recipe::Tensor& tensor = sources_->staged.recipe.tensors.at(number);
  const std::span<const int> shape = tensor.shape;
  // The tensor is dense, so a run of columns may pass the end of its row.
  const size_t rows = tensor.row_axes;
  size_t split = rows;
  for (size_t k = 0; k < rows && rows < shape.size(); ++k) {
    const Run* run = run_at(subscripts.subspan(k));
    if (run != nullptr && k + run->axes.size() == shape.size()) split = k;
  }
  Expr row = flatten(subscripts.first(split), shape) *
             sources_->product(shape.subspan(split, rows - split));
  const Expr column = flatten(subscripts.subspan(split), shape.subspan(split));
  // Halide writes out whatever has no variable wherever it is used, which doubles with each level.
  if (ir::is_const(ir::simplify(row + column))) row += min(sources_->first_row, 0);
  const Expr bits = sources_->tensors.at(number)(column, row);
  if (tensor.type == core::Type::boolean) return bits != 0;
  return Elements(tensor.type, Expr(), sources_->native_half).to_value(bits);
}

// What is not stored is computed in a scope of its own, whose axes are the subscripts.
Expr Scope::read(const Value& source, const formula::Places& places) const {
  std::vector<Subscript> subscripts;
  for (const int axis : source.axes)
    subscripts.push_back(places.empty() ? Subscript{position(axis), axis}
                                        : subscript(places.at(axis), axis));
  if (source.kind == Value::Kind::stored) {
    if (source.reducer != formula::Reducer::bits) return load(source.index, subscripts);
    const Expr column = subscripts.back().index;
    subscripts.back() = {column / formula::kWordBits};
    return (load(source.index, subscripts) & bit_at(column)) != 0;
  }
  Scope own(*sources_, *stage_, lanes_, *nested_);
  own.is_within_vector_ = is_within_vector_;
  own.copies_ = copies_;
  own.share(threads_, own_thread_);
  std::map<int, int> renamed;
  for (size_t k = 0; k < subscripts.size(); ++k) {
    own.axes_[source.axes[k]] = subscripts[k].index;
    renamed[subscripts[k].axis] = source.axes[k];
  }
  for (Run run : runs_) {
    if (!std::ranges::all_of(run.axes, [&](int axis) { return renamed.contains(axis); })) continue;
    for (int& axis : run.axes) axis = renamed[axis];
    own.runs_.push_back(run);
  }
  return own.compute(source);
}

Expr Scope::compute(const Value& value) const {
  const std::vector<Id>& operands = value.operands;
  switch (value.kind) {
    case Value::Kind::number: return constant(*value.number, value.type);
    case Value::Kind::axis: return cast<int64_t>(position(value.index));
    case Value::Kind::extent: return cast<int64_t>(sources_->extents[value.index]);
    case Value::Kind::stored: return read(value, {});
    case Value::Kind::read: return read(graph()[operands[0]], graph().places_of(value));
    case Value::Kind::reduce:
      return reducer_of(*sources_, value, value.over).finish(reduce(value, value.over));
    case Value::Kind::valid: {
      if (assumed_.contains(operands[0])) return ir::const_true();
      const Expr id = as_unsigned(affine(operands[0]).value_or(this->value(operands[0])));
      return id < cast(id.type(), sources_->extents[value.index]);
    }
    case Value::Kind::call: break;
    default: throw std::logic_error("a stage has a value that only a graph may");
  }
  std::vector<Expr> arguments;
  for (const Id operand : operands) arguments.push_back(this->value(operand));
  return apply(value.function, arguments, value.type);
}

Expr Scope::value(Id id) const {
  if (!known_.contains(id)) known_.emplace(id, compute(graph()[id]));
  return known_.at(id);
}

}  // namespace segfold::gen
