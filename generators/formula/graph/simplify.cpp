// Small rewrites. Overflow aside, none changes which results are finite.
#include "generators/formula/graph/passes.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using core::Type;
using Kind = Value::Kind;

// How far into a product its factors are looked for.
constexpr int kDeepest = 16;
// Of an affine key that is solved for its axis. Only one element in so many counts.
constexpr int64_t kLongestStep = 16;

bool is_whole(Type type) { return !is_float(type); }

// A product, as its factors that vary, times the others, over the others. One that is -1 is 1.
struct Factors {
  Id varying = -1, times = -1, over = -1;
};

class Simplifier {
 public:
  explicit Simplifier(Graph& graph) : graph_(graph) {}

  Id operator()(Id id) {
    const Value& value = graph_[id];
    if (value.is_ordered()) return id;
    if (const std::optional<Id> gathered = solved(value)) return (*this)(*gathered);
    if (is_plain_sum(value)) return sum(value, value.operands[0], value.mask());
    if (value.kind == Kind::reduce) return before_gather(id);
    if (value.is(Function::cast) || value.is(Function::promote))
      return narrowed(value.operands[0], value.type).value_or(id);
    return id;
  }

 private:
  // A reduction by an affine key is one of gathered elements, where the key can be solved for the
  // one axis of it that may be long.
  std::optional<Id> solved(const Value& value) {
    if (value.kind != Kind::reduce || info(value.reducer).gives_position()) return std::nullopt;
    for (const auto& [into, key] : Graph::places_by_key(value)) {
      Affine rest = graph_.affine(key).value_or(Affine());
      const Axes own = graph_[key].axes;
      if (rest.terms.empty()) continue;
      const int axis = std::ranges::max(
          own, {}, [&](int a) { return graph_.constant_size({a}).value_or(INT64_MAX); });
      const int64_t step = rest.terms[axis];
      if (!contains(value.over, axis) || !graph_.constant_size(without(own, {axis})) || step == 0 ||
          std::abs(step) > kLongestStep ||
          contains(graph_.axes_of(without(value.keys(), {key})), axis) ||
          std::ranges::count(value.keys(), key) > 1)
        continue;

      const auto with = [&](Function function, Id a, int64_t b) {
        return graph_.call(function, {a, graph_.number(b, Type::i64)});
      };
      rest.terms.erase(axis);
      const int64_t sign = step < 0 ? -1 : 1;
      Id steps = with(Function::subtract, graph_.axis(into), rest.constant);
      for (const auto& [other, times] : rest.terms)
        steps = graph_.call(Function::subtract,
                            {steps, with(Function::multiply, graph_.axis(other), times)});
      const int extent = graph_.axes[axis].extent;
      const Id place = graph_.inside(
          with(step == sign ? Function::multiply : Function::floor_divide, steps, step), extent);
      Value made = value;
      const auto at = std::ranges::find(value.into, into) - value.into.begin();
      made.operands.erase(made.operands.begin() + 1 + at);
      made.into.erase(made.into.begin() + at);
      std::erase(made.over, axis);
      for (Id& operand : made.operands) operand = graph_.read(operand, {{axis, place}});
      made.operands.push_back(graph_.valid(place, extent));
      if (step != sign)
        made.operands.push_back(
            with(Function::equal, with(Function::remainder, steps, step * sign), 0));
      return graph_.add(made);
    }
    return std::nullopt;
  }

  // Integers wrap, so a narrow result of a wide sum or product is that of narrow elements.
  std::optional<Id> narrowed(Id id, Type type) {
    const Value& value = graph_[id];
    if (!is_whole(type) || type == Type::boolean || !is_whole(value.type) ||
        core::info(value.type).bytes < core::info(type).bytes)
      return std::nullopt;
    const auto narrow = [&](Id each) {
      return narrowed(each, type).value_or(graph_.convert(each, type));
    };
    if ((value.is(Function::promote) || value.is(Function::cast)) &&
        is_whole(graph_[value.operands[0]].type))
      return narrow(value.operands[0]);
    const bool wraps = value.reducer == Reducer::sum || value.reducer == Reducer::prod;
    if (value.kind != Kind::reduce || !wraps || value.number) return std::nullopt;
    return graph_.reduce(value, value.reducer, narrow(value.operands[0]), value.mask());
  }

  [[nodiscard]] bool is_zero_or_one(Id id) const {
    const Value& value = graph_[id];
    if (value.kind == Kind::number) return to_double(*value.number) == 1;
    return value.type == Type::boolean ||
           ((value.is(Function::promote) || value.is(Function::cast)) &&
            is_zero_or_one(value.operands[0]));
  }

  // One axis, or one grouping, has no more rows than an int32 can count.
  Id reduced(const Value& group, Id value, const Mask& mask) {
    const Type type = graph_[value].type;
    if (graph_[value].kind == Kind::number && type == Type::i64 && mask.empty() &&
        !group.is_grouped()) {
      for (const int axis : group.over)
        value = graph_.call(Function::multiply, {value, extent(axis)});
      return value;
    }
    if (type == Type::i64 && is_zero_or_one(value))
      value = narrowed(value, Type::i32).value_or(graph_.convert(value, Type::i32));
    return graph_.convert(before_gather(graph_.reduce(group, Reducer::sum, value, mask)), type);
  }

  Id extent(int axis) {
    return graph_.add({.kind = Kind::extent, .type = Type::i64, .index = graph_.axes[axis].extent});
  }

  Id times(Id a, Id b) { return a < 0 ? b : b < 0 ? a : graph_.call(Function::multiply, {a, b}); }
  Id over(Id a, Id b) {
    if (b < 0) return a;
    return graph_.call(Function::divide,
                       {a < 0 ? graph_.number(int64_t{1}, graph_[b].type) : a, b});
  }

  // `constant` gives a factor as it stands outside the sum, if it can.
  using Constant = std::function<std::optional<Id>(Id)>;
  Factors factors(Id id, const Constant& constant, int depth = 0) {
    if (const std::optional<Id> outside = constant(id)) return {.times = *outside};
    const Value& value = graph_[id];
    if (depth == kDeepest || !(value.is(Function::multiply) || value.is(Function::divide)))
      return {id};
    const Factors a = factors(value.operands[0], constant, depth + 1);
    if (value.is(Function::multiply)) {
      const Factors b = value.operands[1] == value.operands[0]
                            ? a
                            : factors(value.operands[1], constant, depth + 1);
      return {times(a.varying, b.varying), times(a.times, b.times), times(a.over, b.over)};
    }
    const std::optional<Id> divisor = constant(value.operands[1]);
    if (divisor) return {a.varying, a.times, times(a.over, *divisor)};
    return {over(a.varying, value.operands[1]), a.times, a.over};
  }

  Factors factors_along(Id id, const Axes& axes) {
    if (graph_[id].kind == Kind::number) return {id};
    Factors found = factors(id, [&](Id each) {
      return overlap(graph_[each].axes, axes) ? std::nullopt : std::optional(each);
    });
    if (found.varying < 0) found.varying = graph_.number(int64_t{1}, graph_[id].type);
    return found;
  }

  // The axes that a sum along these would run over, without what is constant in it.
  Axes span(Id value, Mask mask, const Axes& along) {
    Mask inside = graph_.take_along(mask, along);
    inside.push_back(factors_along(value, along).varying);
    return joined(graph_.axes_of(inside), along);
  }

  // Where a sum has any element. A factor that is taken out of it must not spoil its 0 elsewhere.
  Mask has_elements(const Value& group, const Mask& mask) {
    if (group.is_grouped() || !mask.empty())
      return {graph_.reduce(group, Reducer::any, graph_.number(true, Type::boolean), mask)};
    Mask all;
    for (const int axis : group.over) {
      if (may_be_empty(axis))
        all.push_back(
            graph_.call(Function::greater, {extent(axis), graph_.number(int64_t{0}, Type::i64)}));
    }
    return all;
  }

  [[nodiscard]] bool may_be_empty(int axis) const {
    const Extent& extent = graph_.extent_of(axis);
    return extent.given.value_or(extent.least) == 0;
  }

  // A sum runs along one long axis, or a few short ones, or the rows of its ids. One along more is
  // a chain of those, which starts with the cheapest.
  Id sum(Value group, Id value, Mask mask) {
    while (graph_[value].is(Function::where)) {
      const std::vector<Id>& operands = graph_[value].operands;
      const Value& other = graph_[operands[2]];
      if (other.kind != Kind::number || to_double(*other.number) != 0) break;
      mask = joined(mask, graph_.conditions(operands[0]));
      value = operands[1];
    }
    const Axes dense =
        without(group.over, group.is_grouped() ? graph_.axes_of(group.keys()) : Axes());
    if (const std::optional<Id> outside = by_segment(group, value, mask, dense)) return *outside;
    if (dense.empty()) return reduced(group, value, mask);
    if (reorder(group, value, mask, dense)) return sum(group, value, mask);

    const Value first{.over = cheapest(value, mask, dense)};
    const bool shrinks = !is_subset(graph_[value].axes, span(value, mask, first.over));
    const Mask inside = graph_.take_along(mask, first.over);
    Factors found = factors_along(value, first.over);
    const bool is_short = !graph_.long_axis(first.over);
    const bool saves =
        found.over >= 0 || (is_short && found.times >= 0 && !graph_[found.times].axes.empty());
    if (!shrinks && !(saves && inside.empty()) && overlap(graph_[value].axes, first.over))
      found = {value};
    if (found.varying != value) mask = joined(mask, has_elements(first, inside));
    group.over = without(group.over, first.over);
    return sum(group, over(times(reduced(first, found.varying, inside), found.times), found.over),
               mask);
  }

  // The axes to sum along first. Of equals, the long one is left for last.
  Axes cheapest(Id value, const Mask& mask, const Axes& dense) {
    const int longest = graph_.long_axis(dense).value_or(-1);
    const auto cost = [&](int axis) {
      return std::pair(graph_.typical_size(span(value, mask, {axis})), axis == longest);
    };
    const int best = std::ranges::min(dense, {}, cost);
    const Id varying = factors_along(value, {best}).varying;
    Axes alike = dense;
    std::erase_if(alike, [&](int axis) {
      return axis != best &&
             (!graph_.extent_of(axis).is_constant() || cost(axis).first > cost(best).first ||
              factors_along(value, {axis}).varying != varying);
    });
    return graph_.long_axis(alike) ? Axes{best} : alike;
  }

  // Opens a sum that is a factor, where the chain of both is shorter in another order at any sizes.
  bool reorder(Value& group, Id& value, const Mask& mask, const Axes& dense) {
    const Value& product = graph_[value];
    if (!product.is(Function::multiply)) return false;
    for (const size_t k : {0, 1}) {
      const Value& inner = graph_[product.operands[k]];
      const Id other = product.operands[1 - k];
      const Axes whole = joined(inner.axes, inner.over);
      const Axes taken =
          joined(joined(joined(group.over, group.into), product.axes), graph_.axes_of(mask));
      if (!is_plain_sum(inner) || inner.operands.size() > 1 || overlap(inner.over, taken) ||
          !is_subset(product.axes, whole) ||
          std::ranges::any_of(inner.over, [&](int a) { return may_be_empty(a); }))
        continue;
      const Id opened = graph_.call(Function::multiply, {inner.operands[0], other});
      const Axes first = cheapest(opened, mask, joined(dense, inner.over));
      if (overlap(first, inner.over) || is_subset(whole, span(opened, mask, first))) continue;
      group.over = joined(group.over, inner.over);
      value = opened;
      return true;
    }
    return false;
  }

  // Whether the table has fewer rows than its id. That the answer matters is noted.
  bool is_fewer(int table, const Axes& rows) {
    const int range = graph_.axes[table].extent;
    graph_.program.tables.emplace(range, graph_.extents_of(rows));
    return graph_.program.extents[range].is_fewer;
  }

  // The value with an axis in the place of each of these ids, if it then has none of `rows`.
  std::optional<Id> lifted(Id id, const Places& ids, const Axes& rows,
                           std::map<Id, std::optional<Id>>& known, int depth = 0) {
    const Value& value = graph_[id];
    if (!overlap(value.axes, rows)) return id;
    if (depth == kDeepest || (value.kind != Kind::read && value.kind != Kind::call))
      return std::nullopt;
    if (known.contains(id)) return known[id];
    std::vector<Id> operands = value.operands;
    for (Id& operand : std::span(operands).subspan(value.kind == Kind::read ? 1 : 0)) {
      const auto table = std::ranges::find(ids, operand, &Places::value_type::second);
      const bool is_id = value.kind == Kind::read && table != ids.end();
      const std::optional<Id> own =
          is_id ? graph_.axis(table->first) : lifted(operand, ids, rows, known, depth + 1);
      if (!own) return known[id] = std::nullopt;
      operand = *own;
    }
    return known[id] = graph_.rebuilt(id, operands);
  }

  // A reduction of one gathered row is a gather of the table's reductions.
  Id before_gather(Id id) {
    const Value& value = graph_[id];
    if (value.kind != Kind::reduce || value.is_grouped()) return id;
    std::vector<Id> open = value.operands;
    for (size_t k = 0; k < open.size() && k < size_t{4} * kDeepest; ++k) {
      const Value& part = graph_[open[k]];
      if (part.kind == Kind::call) open = joined(open, part.operands);
      if (part.kind != Kind::read) continue;
      for (const auto& [axis, place] : graph_.places_of(part)) {
        const Axes& rows = graph_[place].axes;
        if (graph_[place].kind == Kind::axis || rows.empty() || overlap(rows, value.over)) continue;
        const int table =
            graph_.free_axis(graph_.axes[axis].extent, joined(value.axes, value.over));
        std::map<Id, std::optional<Id>> known;
        std::vector<Id> operands;
        for (const Id operand : value.operands)
          operands.push_back(lifted(operand, {{table, place}}, rows, known).value_or(-1));
        if (contains(operands, -1) || !is_fewer(table, rows)) continue;
        return graph_.read(graph_.rebuilt(id, operands), {{table, place}});
      }
    }
    return id;
  }

  // Takes what is constant in a segment out of its sum. That needs a pass over the result, which is
  // repaid if the sum then has fewer axes, or no division for each element.
  std::optional<Id> by_segment(const Value& group, Id value, Mask mask, const Axes& dense) {
    if (!group.is_grouped()) return std::nullopt;
    Value first = group;
    first.over = without(group.over, dense);
    std::map<Id, std::optional<Id>> known;
    const Factors found = factors(
        value, [&](Id id) { return lifted(id, Graph::places_by_key(group), first.over, known); });
    if (found.varying < 0 || found.varying == value) return std::nullopt;
    const Mask inside = graph_.take_along(mask, first.over);
    const Axes columns = without(graph_[value].axes, graph_.axes_of(group.keys()));
    const bool shrinks = graph_.typical_size(without(
                             columns, graph_.axes_of(joined(inside, {found.varying})))) >= kLine;
    const bool divides =
        found.over >= 0 && graph_.typical_size(columns) >= kLine &&
        is_subset(graph_.axes_of(inside), first.over) &&
        (graph_[value].is(Function::divide) || is_subset(columns, graph_[found.over].axes));
    if (dense.empty() ? !shrinks && !divides
                      : !shrinks || group.into.size() > 1 || !is_fewer(group.into[0], first.over))
      return std::nullopt;
    const Id total = sum(first, found.varying, inside);
    return sum({.over = dense}, over(times(total, found.times), found.over),
               joined(mask, has_elements(first, inside)));
  }

  Graph& graph_;
};

// prod_others is a division of the whole product. That is kept as a mantissa and an exponent, and
// zeros, infinities and NaNs are counted beside it, so nothing is lost.
Id others(Graph& graph, const Value& within) {
  Meanings meanings = {{"x", within.operands[0]}};
  meanings["ordinary"] = instantiate(
      graph,
      "where((x == 0) | (abs(x) == inf()) | isnan(x), where((x < 0) | (1 / x < 0), -1, 1), x)",
      meanings);
  for (const auto& [name, reducer, rule] :
       {std::tuple("mantissas", Reducer::prod_mantissa, "ordinary"),
        {"exponents", Reducer::prod_exponent, "ordinary"},
        {"zeros", Reducer::sum, "int32(x == 0)"},
        {"infinities", Reducer::sum, "int32(abs(x) == inf())"},
        {"nans", Reducer::sum, "int32(isnan(x))"}}) {
    const Id whole =
        graph.reduce(within, reducer, instantiate(graph, rule, meanings), within.mask());
    meanings[name] = graph.read(whole, Graph::places_by_key(within));
  }
  return instantiate(graph,
                     "where(nans > isnan(x), nan(), ldexp(mantissas / mantissa(ordinary)"
                     " * where(zeros > (x == 0), 0, 1)"
                     " * where(infinities > (abs(x) == inf()), ordinary * 0 + inf(), 1),"
                     " exponents - exponent(ordinary)))",
                     meanings);
}

// Each product adds half a unit of error, so only small powers are multiplied out.
Id multiplied_out(Graph& graph, Id id) {
  constexpr std::array kPowers = {"1", "x", "x * x", "x * x * x", "(x * x) * (x * x)"};
  const Value& exponent = graph[graph[id].operands[1]];
  const double power = exponent.kind == Kind::number ? to_double(*exponent.number) : NAN;
  if (power != std::floor(power) || std::abs(power) >= kPowers.size()) return id;
  Meanings meanings = {{"x", graph[id].operands[0]}};
  if (power < 0) meanings["x"] = instantiate(graph, "1 / x", meanings);
  return instantiate(graph, kPowers.at(static_cast<size_t>(std::abs(power))), meanings);
}

}  // namespace

void rewrite(Graph& graph, const std::set<Id>& done, const std::function<Id(Id)>& rule) {
  std::map<Id, Id> made;
  for (const Id id : graph.needed(graph.roots())) {
    std::vector<Id> operands = graph[id].operands;
    for (Id& operand : operands) operand = made.at(operand);
    made[id] = done.contains(id) ? id : rule(graph.rebuilt(id, operands));
    if (graph.names.contains(id) && !graph[made[id]].operands.empty())
      graph.names.emplace(made[id], graph.names[id]);
  }
  const auto follow = [&](Named& named) {
    if (made.contains(named.value)) named.value = made[named.value];
  };
  std::ranges::for_each(graph.results, follow);
  for (auto& [tensor, named] : graph.defined) follow(named);
  for (auto [id, named] : std::exchange(graph.saved, {})) {
    follow(named);
    graph.saved[named.value] = named;
  }
}

void simplify(Graph& graph, std::set<Id>& done) {
  rewrite(graph, done, Simplifier(graph));
  for (const Id id : graph.needed(graph.roots())) done.insert(id);
}

void expand(Graph& graph) {
  rewrite(graph, {}, [&](Id id) {
    if (graph[id].is(Function::scale_gradient)) return graph[id].operands[0];
    if (graph[id].is(Function::power)) return multiplied_out(graph, id);
    return graph[id].reducer == Reducer::prod_others ? others(graph, graph[id]) : id;
  });
}

void select_by_ranks(Graph& graph, bool always) {
  const std::vector<Id> needed = graph.needed(graph.roots(), true);
  std::set<Id> seen(needed.begin(), needed.end());
  rewrite(graph, {}, [&](Id id) {
    const Value& kth = graph[id];
    if (kth.reducer != Reducer::kth) return id;
    const Id rank = graph.reduce(kth, Reducer::rank, kth.operands[0], kth.mask());
    if (!always && !seen.contains(rank)) return id;
    const Id wanted = graph.read(kth.operands.back(), Graph::places_by_key(kth));
    return graph.reduce(kth, Reducer::sum, kth.operands[0],
                        joined(kth.mask(), {graph.call(Function::equal, {rank, wanted})}));
  });
}

}  // namespace segfold::formula
