#include "generators/formula/graph/graph.hpp"

#include <bit>
#include <set>

#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using core::Type;

constexpr Id kMostValues = 1 << 19;
constexpr int64_t kLongestPiece = 2048;
constexpr int kDeepestAffine = 12;
constexpr double kTypicalEdges = 1 << 20, kTypicalRows = 1 << 16, kTypicalWidth = 1 << 11;

// Each new axis goes before the first that follows it in `more`.
void merge_into(Axes& axes, const Axes& more) {
  for (auto next = more.begin(); next != more.end(); ++next) {
    if (!contains(axes, *next))
      axes.insert(std::find_first_of(axes.begin(), axes.end(), next, more.end()), *next);
  }
}

std::vector<int64_t> identity_of(const Value& value) {
  std::vector<int64_t> key = {static_cast<int>(value.kind),
                              static_cast<int>(value.type),
                              static_cast<int>(value.function),
                              static_cast<int>(value.reducer),
                              value.index,
                              value.ddof,
                              value.is_exclusive,
                              value.is_reversed,
                              value.is_tiled};
  if (const std::optional<Number>& number = value.number) {
    const auto* whole = std::get_if<int64_t>(&*number);
    key.push_back(-2 - static_cast<int64_t>(number->index()));
    key.push_back(whole != nullptr ? *whole : std::bit_cast<int64_t>(to_double(*number)));
  }
  for (const auto* list : {&value.operands, &value.over, &value.into}) {
    key.push_back(-1);
    key.insert(key.end(), list->begin(), list->end());
  }
  return key;
}

}  // namespace

bool is_subset(const std::vector<int>& part, const std::vector<int>& whole) {
  return std::ranges::all_of(part, [&](int item) { return contains(whole, item); });
}

bool overlap(const std::vector<int>& a, const std::vector<int>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

std::vector<int> without(std::vector<int> items, const std::vector<int>& others) {
  std::erase_if(items, [&](int item) { return contains(others, item); });
  return items;
}

std::vector<int> joined(std::vector<int> items, const std::vector<int>& others) {
  for (const int item : others) {
    if (!contains(items, item)) items.push_back(item);
  }
  return items;
}

Graph::Graph(Program typed) : program(std::move(typed)) {
  std::set<int> widths;
  for (const int input : program.inputs) {
    const Tensor& tensor = program.tensors[input];
    if (tensor.of < 0 && !tensor.shape.empty())
      widths.insert(tensor.shape.begin() + 1, tensor.shape.end());
  }
  for (int number = 0; const Extent& extent : program.extents) {
    const double guess = extent.is_id_axis && !extent.is_range         ? kTypicalEdges
                         : extent.is_column && widths.contains(number) ? kTypicalWidth
                                                                       : kTypicalRows;
    typical_.push_back(extent.given > 0 ? static_cast<double>(*extent.given) : guess);
    ++number;
  }
}

Axes Graph::axes_of(std::span<const Id> values) const {
  Axes all;
  for (const Id value : values) merge_into(all, values_[value].axes);
  std::stable_partition(all.begin(), all.end(), [&](int a) { return !extent_of(a).is_column; });
  return all;
}

Sequence Graph::sequence_of(const Value& ordered) const {
  std::span operands = ordered.operands;
  const bool is_kth = ordered.reducer == Reducer::kth;
  const Axes all = joined(axes_of(operands.first(operands.size() - is_kth)), ordered.over);
  const Axes before = without(
      joined({all.begin(), std::ranges::find_first_of(all, ordered.over)}, axes_of(ordered.keys())),
      ordered.over);
  return {before, ordered.over, without(all, joined(before, ordered.over)),
          is_kth ? without(values_[operands.back()].axes, joined(all, ordered.into)) : Axes()};
}

std::optional<Affine> Graph::affine(Id id, int depth) const {
  const Value& value = values_[id];
  if (value.type != Type::i64 || depth > kDeepestAffine) return std::nullopt;
  Affine sum;
  const auto add = [&](const std::optional<Affine>& part, int64_t times) {
    if (!part) return false;
    sum.constant += times * part->constant;
    for (const auto& [axis, step] : part->terms) sum.terms[axis] += times * step;
    return true;
  };
  const auto operand = [&](int k) { return affine(value.operands[k], depth + 1); };
  bool is_affine = false;
  if (value.kind == Value::Kind::axis) return Affine{0, {{value.index, 1}}};
  if (const auto* whole = value.number ? std::get_if<int64_t>(&*value.number) : nullptr) {
    is_affine = value.kind == Value::Kind::number && add(Affine{*whole}, 1);
  } else if (value.is(Function::add) || value.is(Function::subtract)) {
    is_affine = add(operand(0), 1) && add(operand(1), value.is(Function::add) ? 1 : -1);
  } else if (value.is(Function::inside) || value.is(Function::negate)) {
    is_affine = add(operand(0), value.is(Function::inside) ? 1 : -1);
  } else if (value.is(Function::multiply)) {
    std::array sides = {operand(0), operand(1)};
    if (sides[0] && sides[0]->terms.empty()) std::swap(sides[0], sides[1]);
    is_affine = sides[1] && sides[1]->terms.empty() && add(sides[0], sides[1]->constant);
  }
  const auto fits = [](int64_t number) { return std::in_range<int32_t>(number); };
  is_affine &= fits(sum.constant) &&
               std::ranges::all_of(sum.terms, fits, [](const auto& term) { return term.second; });
  return is_affine ? std::optional(sum) : std::nullopt;
}

void Graph::find_axes(Value& value) const {
  using Kind = Value::Kind;
  const bool is_tensor =
      value.kind == Kind::input || value.kind == Kind::stored || value.kind == Kind::id;
  value.axes = is_tensor ? value.over : value.kind == Kind::axis ? Axes{value.index} : Axes();
  if (value.kind == Kind::read) {
    for (const Id place : std::span(value.operands).subspan(1))
      value.axes = joined(value.axes, values_[place].axes);
  } else if (!is_tensor) {
    value.axes = joined(value.axes, axes_of(value.operands));
  }
  if (value.kind == Kind::within) value.axes = joined(value.axes, value.over);
  if (value.kind == Kind::reduce)
    value.axes = without(joined(joined(axes_of(value.keys()), value.into), value.axes), value.over);
  if (value.is_ordered()) {
    const auto [before, over, after, extras] = sequence_of(value);
    value.axes = joined(
        joined(joined(before, value.kind == Kind::within ? over : value.into), after), extras);
  }
  const bool is_held =
      (is_tensor || value.is_grouped() || value.is_ordered()) && !value.axes.empty();
  value.along = is_held ? Axes{value.axes.back()} : last_axes(value, &Value::along);
  value.ends = !is_held                ? last_axes(value, &Value::ends)
               : value.axes.size() > 1 ? value.along
                                       : Axes();
}

Axes Graph::last_axes(const Value& value, Axes Value::*member) const {
  Axes last;
  if (value.kind != Value::Kind::read) {
    for (const Id operand : value.operands) last = joined(last, values_[operand].*member);
    return value.kind == Value::Kind::reduce ? without(last, value.over) : last;
  }
  for (const auto& [axis, place] : places_of(value)) {
    const Value& subscript = values_[place];
    last = joined(last, subscript.*member);
    if (!contains(values_[value.operands[0]].*member, axis)) continue;
    for (const auto& [own, step] : affine(place).value_or(Affine()).terms) {
      if (std::abs(step) == 1) last = joined(last, {own});
    }
  }
  return last;
}

Id Graph::add(Value value) {
  const auto [entry, is_new] = known_.emplace(identity_of(value), size());
  if (!is_new) return entry->second;
  if (size() == kMostValues) throw Mistake("the formula is past the limit of 2^19 values");
  find_axes(value);
  values_.push_back(std::move(value));
  return entry->second;
}

Id Graph::number(Number number, Type type) {
  if (type == Type::boolean) number = to_double(number) != 0;
  return add({.type = type, .number = number});
}

Id Graph::axis(int axis) {
  return add({.kind = Value::Kind::axis, .type = Type::i64, .index = axis});
}

Id Graph::valid(Id id, int extent) {
  return add({.kind = Value::Kind::valid, .index = extent, .operands = {id}});
}

Id Graph::inside(Id id, int extent) {
  return add({.kind = Value::Kind::call,
              .type = values_[id].type,
              .function = Function::inside,
              .index = extent,
              .operands = {id}});
}

Places Graph::places_of(const Value& read) const {
  Places places;
  for (size_t k = 1; const int axis : values_[read.operands[0]].axes)
    places[axis] = read.operands[k++];
  return places;
}

Places Graph::places_by_key(const Value& group) {
  Places places;
  for (size_t k = 1; const int axis : group.into) places[axis] = group.operands[k++];
  return places;
}

Mask Graph::valid_keys(const Value& group) {
  Mask mask;
  for (const auto& [into, key] : places_by_key(group))
    mask.push_back(valid(key, axes[into].extent));
  return mask;
}

Id Graph::read(Id source, const Places& places) {
  const Value& from = values_[source];
  const auto place_of = [&](int a) { return places.contains(a) ? places.at(a) : axis(a); };
  if (std::ranges::all_of(from.axes, [&](int a) { return place_of(a) == axis(a); })) return source;
  if (from.kind == Value::Kind::axis) return convert(place_of(from.index), Type::i64);
  if (from.kind == Value::Kind::valid) return valid(read(from.operands[0], places), from.index);
  if (from.kind == Value::Kind::call && affine(source)) {
    std::vector<Id> operands = from.operands;
    for (Id& operand : operands) operand = read(operand, places);
    return rebuilt(source, operands);
  }
  if (from.kind == Value::Kind::read) {
    Places inner = places_of(from);
    for (auto& [a, place] : inner) {
      const Value& subscript = values_[place];
      place = subscript.kind == Value::Kind::axis ? place_of(subscript.index) : read(place, places);
    }
    return read(from.operands[0], inner);
  }
  Value value{.kind = Value::Kind::read, .type = from.type, .operands = {source}};
  for (const int a : from.axes) value.operands.push_back(place_of(a));
  return add(std::move(value));
}

Id Graph::call(Function function, std::vector<Id> operands) {
  if (function == Function::where) {
    const Value& condition = values_[operands[0]];
    if (condition.kind == Value::Kind::number)
      return operands[to_double(*condition.number) != 0 ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  }
  const Type type = info(function).gives_bool ? Type::boolean
                    : function == Function::exponent
                        ? Type::i64
                        : values_[operands[function == Function::where]].type;
  return add({.kind = Value::Kind::call,
              .type = type,
              .function = function,
              .operands = std::move(operands)});
}

Id Graph::convert(Id value, Type type) {
  const Value& from = values_[value];
  if (from.type == type) return value;
  if (from.kind == Value::Kind::number && (type == Type::boolean || !is_float(from.type)))
    return number(*from.number, type);
  return add({.kind = Value::Kind::call,
              .type = type,
              .function = Function::promote,
              .operands = {value}});
}

Id Graph::cast(Id value, Type type) {
  if (values_[value].type == type && !is_half(type)) return value;
  return add(
      {.kind = Value::Kind::call, .type = type, .function = Function::cast, .operands = {value}});
}

Id Graph::rebuilt(Id id, std::vector<Id> operands) {
  Value value = values_[id];
  if (operands == value.operands) return id;
  const Id source = operands[0];
  if (value.kind == Value::Kind::read) {
    operands[0] = value.operands[0];
    value.operands = std::move(operands);
    return read(source, places_of(value));
  }
  value.operands = std::move(operands);
  return add(std::move(value));
}

Id Graph::reduce(const Value& group, Reducer reducer, Id value, const Mask& mask, Id second) {
  if (reducer == Reducer::sum && group.over.empty() && group.into.empty())
    return masked(value, mask);
  Value made{.kind = info(reducer).is_within() ? Value::Kind::within : Value::Kind::reduce,
             .type = reducer == Reducer::prod_exponent ? Type::i64
                     : reducer == Reducer::rank        ? Type::i32
                                                       : values_[value].type,
             .reducer = reducer,
             .is_exclusive = info(reducer).is_scan() && group.is_exclusive,
             .is_reversed = info(reducer).is_scan() && group.is_reversed,
             .operands = {value},
             .over = group.over,
             .into = group.into};
  if (group.is_grouped()) std::ranges::copy(group.keys(), std::back_inserter(made.operands));
  std::ranges::copy(without(mask, valid_keys(group)), std::back_inserter(made.operands));
  if (second >= 0) made.operands.push_back(second);
  return add(std::move(made));
}

Id Graph::all(const Mask& mask) {
  if (mask.empty()) return number(true, Type::boolean);
  Id both = mask[0];
  for (const Id next : std::span(mask).subspan(1)) both = call(Function::bit_and, {both, next});
  return both;
}

Id Graph::masked(Id value, const Mask& mask) {
  return call(Function::where, {all(mask), value, number(int64_t{0}, values_[value].type)});
}

Mask Graph::conditions(Id condition) const {
  Mask mask;
  std::set<Id> seen;
  for (std::vector open = {condition}; !open.empty();) {
    const Id id = open.back();
    open.pop_back();
    const Value& value = values_[id];
    const bool is_true = value.kind == Value::Kind::number && value.number == Number(true);
    if (is_true || !seen.insert(id).second) continue;
    if (value.is(Function::bit_and)) {
      open.insert(open.end(), value.operands.rbegin(), value.operands.rend());
    } else {
      mask.push_back(id);
    }
  }
  return mask;
}

// Those that move are joined by their axes, or each gather of a chain could double them.
Mask Graph::read(const Mask& mask, const Places& places) {
  Axes moved;
  for (const auto& [a, place] : places) {
    if (place != axis(a)) moved.push_back(a);
  }
  Mask result = mask;
  std::map<Axes, Mask> alike;
  for (const Id condition : take_along(result, moved))
    alike[values_[condition].axes].push_back(condition);
  for (const auto& [own, some] : alike) result = joined(result, {read(all(some), places)});
  return result;
}

Mask Graph::take_along(Mask& mask, const Axes& along) const {
  const auto stays = [&](Id condition) { return !overlap(values_[condition].axes, along); };
  const auto first = std::stable_partition(mask.begin(), mask.end(), stays);
  Mask taken(first, mask.end());
  mask.erase(first, mask.end());
  return taken;
}

int Graph::free_axis(int extent, const Axes& taken) {
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (axes[axis].extent == extent && !contains(taken, axis)) return axis;
  }
  axes.push_back({"", extent});
  return static_cast<int>(axes.size()) - 1;
}

Axes Graph::axes_for(const std::vector<int>& shape) {
  Axes made;
  for (const int extent : shape) made.push_back(free_axis(extent, made));
  return made;
}

int Graph::pair_axis(const Axes& taken) {
  if (pair_ < 0) {
    pair_ = static_cast<int>(program.extents.size());
    program.extents.push_back({.name = "the neighbours", .is_column = true, .given = 2});
    typical_.push_back(2);
  }
  return free_axis(pair_, taken);
}

std::vector<int> Graph::extents_of(const Axes& some) const {
  std::vector<int> extents;
  for (const int axis : some) extents.push_back(axes[axis].extent);
  return extents;
}

std::optional<int64_t> Graph::constant_size(const Axes& some) const {
  int64_t size = 1;
  for (const int axis : some) {
    if (!extent_of(axis).is_constant()) return std::nullopt;
    size = std::min(size * *extent_of(axis).given, int64_t{1} << 40);
  }
  return size;
}

int64_t Graph::least_size(const Axes& some) const {
  int64_t size = 1;
  for (const int axis : some)
    size = std::min(size * extent_of(axis).given.value_or(extent_of(axis).least), core::kMaxExtent);
  return size;
}

double Graph::typical_size(const Axes& some) const {
  double size = 1;
  for (const int axis : some) size *= typical_[axes[axis].extent];
  return size;
}

std::optional<int> Graph::long_axis(const Axes& reduced) const {
  if (constant_size(reduced).value_or(kLongestPiece + 1) <= kLongestPiece) return std::nullopt;
  return std::ranges::min(reduced, {}, [&](int axis) {
    return std::pair(extent_of(axis).is_column, extent_of(axis).is_constant());
  });
}

std::vector<Id> Graph::needed(const std::vector<Id>& roots, bool heeds_saved) const {
  std::set<Id> seen(roots.begin(), roots.end());
  for (auto at = seen.end(); at != seen.begin();) {
    --at;
    if (heeds_saved && saved.contains(*at)) continue;
    seen.insert(values_[*at].operands.begin(), values_[*at].operands.end());
  }
  return {seen.begin(), seen.end()};
}

std::vector<Id> Graph::roots() const {
  std::vector<Id> values;
  for (const Named& result : results) values.push_back(result.value);
  return values;
}

}  // namespace segfold::formula
