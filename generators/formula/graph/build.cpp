// Statements as values, each with the conditions under which it is not absent.
#include "generators/formula/graph/passes.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using core::Type;

struct Term {
  Id value;
  Mask present = {};
  Mask sound = {};  // it comes from no NaN that was cast to an integer
};

class Builder {
 public:
  explicit Builder(const Program& program) : program_(program), graph_(program) { share_axes(); }

  Graph run() && {
    for (const Statement& statement : program_.statements) {
      if (statement.tensor >= 0) define(statement);
    }
    const bool gives_ids = !program_.steps.empty() && program_.steps[0].kind == Step::Kind::ids;
    for (const int result : gives_ids ? program_.steps[0].results : program_.returned) {
      const int tensor = gives_ids ? program_.tensors[result].of : result;
      Term whole = terms_.at(tensor);
      // A running sum is 0 already where its key is padding.
      if (const Value& value = graph_[whole.value]; value.reducer == Reducer::cumsum && !gives_ids)
        whole.present = without(whole.present, graph_.valid_keys(value));
      graph_.results.push_back(
          {graph_.convert(gives_ids ? as_id(whole) : graph_.masked(whole.value, whole.present),
                          program_.tensors[result].type),
           graph_.defined.at(tensor).axes, result});
    }
    return std::move(graph_);
  }

 private:
  // Axes of one extent that never meet in a statement are one axis, so that a name changes nothing.
  void share_axes() {
    std::vector<Axes> meets(program_.axes.size());
    for (const Statement& statement : program_.statements) {
      for (const int axis : statement.axes) meets[axis] = joined(meets[axis], statement.axes);
    }
    for (int axis = 0; axis < std::ssize(meets); ++axis) {
      std::erase_if(meets[axis], [&](int other) { return other >= axis; });
      axes_.push_back(graph_.free_axis(program_.axes[axis].extent, shared(meets[axis])));
      std::string& name = graph_.axes[axes_.back()].name;
      if (name.empty()) name = program_.axes[axis].name;
    }
  }

  [[nodiscard]] Axes shared(Axes written) const {
    for (int& axis : written) axis = axes_[axis];
    return written;
  }

  Id is_number(Id x) { return graph_.call(Function::bit_not, {graph_.call(Function::isnan, {x})}); }

  // What a tensor holds, and its axes.
  std::pair<Term, Axes> whole(int tensor) {
    if (terms_.contains(tensor)) return {terms_.at(tensor), graph_.defined.at(tensor).axes};
    const Named input = input_of(graph_, tensor);
    return {{input.value}, input.axes};
  }

  Term moved(const Term& term, const Places& places) {
    return {graph_.read(term.value, places), graph_.read(term.present, places),
            graph_.read(term.sound, places)};
  }

  // With -1 where it is padding.
  Id as_id(const Term& term) {
    const Mask mask = joined(term.present, term.sound);
    if (mask.empty()) return term.value;
    Id value = term.value;
    if (graph_[value].type == Type::u64) {
      const Id largest = graph_.number(std::numeric_limits<int64_t>::max(), Type::u64);
      value = graph_.call(Function::minimum, {value, largest});
    }
    if (graph_[value].type != Type::i32) value = graph_.cast(value, Type::i64);
    return graph_.call(Function::where,
                       {graph_.all(mask), value, graph_.number(int64_t{-1}, graph_[value].type)});
  }

  // An id that is not simply an input is a value of its own. It is stored if its range is checked.
  Term read(const Node& node) {
    auto [source, axes] = whole(node.index);
    Places constants, places;
    Mask present;
    for (size_t k = 0; k < axes.size(); ++k) {
      const Term place = subscript(node.operands[k]);
      (formula::is_number(node.operands[k]) ? constants : places)[axes[k]] = place.value;
      present = joined(present, place.present);
    }
    const Tensor& tensor = program_.tensors[node.index];
    const std::optional<Affine> affine =
        node.range >= 0 && tensor.is_hidden ? graph_.affine(source.value) : std::nullopt;
    if (tensor.pads || affine) {
      source = {graph_.inside(as_id(source), node.range)};
      if (!tensor.pads)
        graph_.reaches.push_back(
            {"the subscript " +
                 print(program_, {.value = program_.statements[tensor.statement].value}),
             node.range, *affine});
    } else if (node.range >= 0 && (tensor.statement >= 0 || tensor.has_parts)) {
      const Id value = as_id(moved(source, constants));
      std::erase_if(axes, [&](int axis) { return constants.contains(axis); });
      source = {graph_.add({.kind = Value::Kind::id,
                            .type = graph_[value].type,
                            .index = node.range,
                            .operands = {value},
                            .over = axes})};
      std::string name = tensor.name;
      for (const auto& [axis, constant] : constants) name += "_" + print(*graph_[constant].number);
      graph_.names.emplace(source.value, name);
    }
    places.merge(constants);
    Term result = moved(source, places);
    result.present = joined(present, result.present);
    return result;
  }

  Term subscript(const Node& node) {
    if (!is_read(node)) return term(node);
    const Term id = read(node);
    return {id.value, joined(id.present, {graph_.valid(id.value, node.range)})};
  }

  // Of where(): what its condition needs, and what the branch that it takes does. Conditions along
  // different axes stay apart, as a reducer may pass one on and not the other.
  Mask either(Id condition, const Mask& own, const Mask& yes, const Mask& no) {
    Mask both = joined(own, without(yes, without(yes, no)));
    std::map<std::set<int>, std::array<Mask, 2>> rests;
    for (const int side : {0, 1}) {
      for (const Id id : without(side == 0 ? yes : no, both)) {
        const Axes axes = joined(graph_[id].axes, graph_[condition].axes);
        rests[{axes.begin(), axes.end()}][side].push_back(id);
      }
    }
    for (const auto& [axes, rest] : rests) {
      both = joined(both,
                    graph_.conditions(graph_.call(
                        Function::where, {condition, graph_.all(rest[0]), graph_.all(rest[1])})));
    }
    return both;
  }

  Term choice(const Term& condition, const Term& yes, const Term& no) {
    return {graph_.call(Function::where, {condition.value, yes.value, no.value}),
            either(condition.value, condition.present, yes.present, no.present),
            either(condition.value, condition.sound, yes.sound, no.sound)};
  }

  Term term(const Node& node) {
    if (formula::is_number(node)) return {graph_.number(node.number, node.type)};
    if (is_axis(node)) return {graph_.axis(axes_[node.index])};
    if (is_read(node)) return read(node);
    std::vector<Term> terms;
    for (const Node& operand : node.operands) terms.push_back(term(operand));
    if (node.function == Function::where) return choice(terms[0], terms[1], terms[2]);
    if (node.function == Function::choose) {
      Term rest = terms.back();
      for (int64_t k = std::ssize(terms) - 2; k > 0; --k) {
        const Id is_it =
            graph_.call(Function::equal, {terms[0].value, graph_.number(k - 1, Type::i64)});
        rest = choice({is_it}, terms[k], rest);
      }
      return rest;
    }
    if (node.function == Function::fill)
      return choice({graph_.all(terms[0].present)}, {terms[0].value, {}, terms[0].sound}, terms[1]);
    Term result = terms[0];
    const Id first = result.value;
    std::vector<Id> operands;
    for (const Term& each : terms) {
      operands.push_back(each.value);
      result = {first, joined(result.present, each.present), joined(result.sound, each.sound)};
    }
    result.value = node.function == Function::promote ? graph_.convert(first, node.type)
                   : node.function == Function::cast  ? graph_.cast(first, node.type)
                                                      : graph_.call(node.function, operands);
    if (node.function == Function::cast && is_float(graph_[first].type) && !is_float(node.type) &&
        node.type != Type::boolean)
      result.sound = joined(result.sound, {is_number(first)});
    if (node.function == Function::floor_divide || node.function == Function::remainder)
      result.present = joined(result.present, has_quotient(result.value));
    return result;
  }

  // Of integers, by 0, a kernel makes 0. A printed text must be right for floats too.
  Mask has_quotient(Id quotient) {
    const Id divisor = graph_[quotient].operands[1];
    const bool is_whole = !is_float(graph_[divisor].type);
    const bool is_known = graph_[divisor].kind == Value::Kind::number;
    if ((is_known && to_double(*graph_[divisor].number) != 0) ||
        !(is_whole || program_.has_assumed_types))
      return {};
    return {instantiate(graph_, is_whole ? "x != 0" : "x // x != 0", {{"x", divisor}})};
  }

  void define(const Statement& statement) {
    Axes left;
    for (const Node& subscript : statement.subscripts)
      left.push_back(is_axis(subscript) ? axes_[subscript.index] : -1);
    const Term made = statement.reduction ? reduction(statement, left) : term(statement.value);
    terms_.emplace(statement.tensor, made);
    graph_.defined[statement.tensor] = {made.value, left, statement.tensor, made.present.empty()};
    if (!graph_[made.value].operands.empty())
      graph_.names.emplace(made.value, program_.tensors[statement.tensor].name);
  }

  // Gives each id on the `left` an axis.
  Term reduction(const Statement& statement, Axes& left) {
    const Reduction& written = *statement.reduction;
    const ReducerInfo& row = info(written.reducer);
    const bool is_within = row.is_within(), is_others = written.reducer == Reducer::prod_others;
    const Tensor& tensor = program_.tensors[statement.tensor];
    Term x = term(statement.value);
    const Term second = written.second ? term(*written.second) : Term{-1};
    x.present = joined(x.present, second.present);
    const Axes all = shared(statement.axes);
    Value group{.kind = is_within ? Value::Kind::within : Value::Kind::reduce,
                .type = tensor.type,
                .reducer = written.second && is_within ? Reducer::decayed_sum : written.reducer,
                .index = written.reducer == Reducer::user ? tensor.statement : -1,
                .number = written.empty,
                .ddof = written.ddof,
                .is_exclusive = written.is_exclusive,
                .is_reversed = written.is_reversed,
                .operands = {x.value},
                .over = is_within && !is_others ? Axes() : all};
    for (const Node& axis : is_within ? written.along : std::vector<Node>())
      group.over.push_back(axes_[axis.index]);
    Mask keyed, asked;
    for (const Node& node : is_within ? written.keys : statement.subscripts) {
      if (is_axis(node)) {
        std::erase(group.over, axes_[node.index]);
        continue;
      }
      const Term key = subscript(node);
      keyed = joined(keyed, key.present);
      group.operands.push_back(key.value);
      group.into.push_back(graph_.free_axis(node.range, joined(all, group.into)));
      if (!is_within) *std::ranges::find(left, -1) = group.into.back();
    }
    if (written.where) {
      const Term condition = term(*written.where);
      x.present = joined(x.present, condition.present);
      asked = graph_.conditions(condition.value);
      if (is_within && !is_others) x.present = joined(x.present, {condition.value});
    }
    if (written.skip_nan && is_float(graph_[x.value].type)) {
      asked = joined(asked, {is_number(x.value)});
      if (!group.number && info(written.reducer).skips_to_nan)
        group.number = std::numeric_limits<double>::quiet_NaN();
    }
    const Mask absences = is_within ? x.present : graph_.take_along(x.present, group.over);
    const Mask counts = without(joined(joined(keyed, absences), asked), graph_.valid_keys(group));
    group.operands.insert(group.operands.end(), counts.begin(), counts.end());
    if (group.has_second()) group.operands.push_back(second.value);
    if (is_others) return {graph_.masked(graph_.add(group), asked), joined(x.present, keyed)};
    if (is_within) {
      Mask sound = row.is_scan() ? x.sound : Mask();
      if (!sound.empty())
        sound = {graph_.reduce(group, Reducer::cummin, graph_.all(sound), counts)};
      return {graph_.add(group), joined(x.present, keyed), sound};
    }
    if (written.reducer == Reducer::median || written.reducer == Reducer::quantile)
      return {quantile(group, written.second ? second.value : graph_.number(0.5, Type::f64)),
              x.present};
    const bool is_spread = written.reducer == Reducer::var || written.reducer == Reducer::std;
    const Id value = is_spread ? variance(group) : graph_.add(group);

    if (!contains(std::array{Reducer::sum, Reducer::prod, Reducer::min, Reducer::max},
                  written.reducer))
      return {value, x.present};
    if (const Mask each = graph_.take_along(x.sound, group.over); !each.empty())
      x.sound.push_back(graph_.reduce(group, Reducer::all, graph_.all(each), counts));
    return {value, x.present, x.sound};
  }

  // Between two neighbours by rank. `count` is NaN if any element is. NaNs rank last, so the
  // sort need not skip them.
  Id quantile(const Value& group, Id share) {
    const Id x = group.operands[0];
    const Id each = instantiate(graph_, "where(isnan(x), float64(nan()), float64(1))", {{"x", x}});
    const Id count = graph_.reduce(group, Reducer::sum, each, group.mask());
    const int pair = graph_.pair_axis({});
    Meanings meanings = {{"x", count}, {"q", share}, {"c", graph_.axis(pair)}};
    meanings["at"] = instantiate(graph_, "q * (x - 1)", meanings);
    const Id ends =
        group.over.empty()
            ? graph_.reduce(group, Reducer::sum, x, group.mask())
            : graph_.reduce(
                  group, Reducer::kth, x, without(group.mask(), {is_number(x)}),
                  instantiate(graph_, "int32(floor(at) + (ceil(at) - floor(at)) * c)", meanings));
    for (const auto& [name, side] : {std::pair("low", int64_t{0}), {"high", 1}})
      meanings[name] =
          graph_.convert(graph_.read(ends, {{pair, graph_.number(side, Type::i64)}}), Type::f64);
    meanings["t"] = instantiate(graph_, "at - floor(at)", meanings);
    meanings["empty"] = graph_.number(to_double(group.number.value_or(NAN)), Type::f64);
    const char* const rule =
        "where(x == 0, empty, where((x > 0) & (q >= 0) & (q <= 1), where(t == 0, low, where("
        "abs(high - low) < inf(), low + t * (high - low), (1 - t) * low + t * high)), nan()))";
    return graph_.convert(instantiate(graph_, rule, meanings), group.type);
  }

  // A float could round integers by more than they differ, so their least is first taken from each.
  Id variance(Value group) {
    const Value& x = graph_[group.operands[0]];
    if (!x.is(Function::promote) || is_float(graph_[x.operands[0]].type)) return graph_.add(group);
    Id whole = x.operands[0];
    if (core::info(graph_[whole].type).bytes == 8) {
      const Id least = graph_.read(graph_.reduce(group, Reducer::min, whole, group.mask()),
                                   Graph::places_by_key(group));
      whole = graph_.cast(graph_.call(Function::subtract, {whole, least}), Type::u64);
    }
    group.operands[0] = graph_.cast(whole, Type::f64);
    const Type result = std::exchange(group.type, Type::f64);
    return graph_.convert(graph_.add(group), result);
  }

  const Program& program_;
  Graph graph_;
  Axes axes_;                  // the graph's, for each of the program's
  std::map<int, Term> terms_;  // of the defined tensors
};

}  // namespace

Named input_of(Graph& graph, int tensor) {
  const Tensor& input = graph.program.tensors[tensor];
  const Axes axes = graph.axes_for(input.shape);
  return {
      graph.add({.kind = Value::Kind::input, .type = input.type, .index = tensor, .over = axes}),
      axes, tensor};
}

Graph build(const Program& typed) { return Builder(typed).run(); }

}  // namespace segfold::formula
