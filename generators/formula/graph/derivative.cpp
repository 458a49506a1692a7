// Derivatives, from graph to graph. Both modes take their rules from tables.cpp: reverse mode
// applies them from the results down, and forward mode from the inputs up.
#include "generators/formula/graph/passes.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using Kind = Value::Kind;

// A gradient or a tangent. It is exactly 0 where its mask does not hold, whatever `value` is there.
struct Flow {
  Id value;
  Mask mask = {};
  bool keeps_zero = false;  // a 0 in it may be such a one too, so no NaN may spoil it
};

// Whether a derivative passes between a value and this operand.
bool passes(const Value& value, size_t operand) {
  if (!is_float(value.type)) return false;
  if (value.kind == Kind::call) return !info(value.function).partials.at(operand).rule.empty();
  return operand == 0 ||
         (value.reducer == Reducer::decayed_sum && operand + 1 == value.operands.size());
}

// Of a scan, along its value or its decay.
Partial partial_of(const Value& scan, size_t operand) {
  return operand == 0 ? info(scan.reducer).partial : Partial{"d * before"};
}

class Differentiator {
 public:
  Differentiator(Graph& graph, const Step& step) : graph_(graph), step_(step) {
    std::vector<int> inputs;
    for (const int tensor : step.kind == Step::Kind::gradient ? step.results : step.seeds)
      inputs.push_back(source_of(tensor));
    moved_ = moved_by(graph, inputs);
    for (const Named& result : graph.results) results_[result.tensor] = result;
  }

  void reverse() {
    for (const int seed : step_.seeds) {
      const Named& result = results_.at(source_of(seed));
      if (!moved_[result.value]) continue;
      give(result.value, seed_for(seed, result), result.axes);
    }
    for (Id id = static_cast<Id>(moved_.size()); id-- > 0;) {
      if (flows_.contains(id) && graph_[id].kind != Kind::input) descend(id, total(id));
    }
    graph_.results.clear();
    for (const int tensor : step_.results) finish(tensor, input_of(graph_, source_of(tensor)));
  }

  void forward() {
    for (const int seed : step_.seeds) {
      const Named input = input_of(graph_, source_of(seed));
      flows_[input.value] = {seed_for(seed, input)};
    }
    std::vector<Id> roots;
    for (const int tensor : step_.results) roots.push_back(results_.at(source_of(tensor)).value);
    for (const Id id : passing(roots)) {
      if (graph_[id].kind != Kind::input) ascend(id);
    }
    graph_.results.clear();
    for (const int tensor : step_.results) finish(tensor, results_.at(source_of(tensor)));
  }

 private:
  [[nodiscard]] int source_of(int tensor) const { return graph_.program.tensors[tensor].of; }

  [[nodiscard]] bool flows(const Value& value, size_t operand) const {
    return passes(value, operand) && moved_[value.operands[operand]];
  }

  // The values between the inputs and these, in order.
  [[nodiscard]] std::set<Id> passing(std::vector<Id> open) const {
    std::set<Id> found;
    while (!open.empty()) {
      const Id id = open.back();
      open.pop_back();
      if (!moved_[id] || !found.insert(id).second) continue;
      for (size_t k = 0; k < graph_[id].operands.size(); ++k) {
        if (passes(graph_[id], k)) open.push_back(graph_[id].operands[k]);
      }
    }
    return found;
  }

  Flow seed_for(int tensor, const Named& like) {
    const Named seed = input_of(graph_, tensor);
    Places places;
    for (size_t k = 0; k < seed.axes.size(); ++k) places[seed.axes[k]] = graph_.axis(like.axes[k]);
    return {graph_.convert(graph_.read(seed.value, places), graph_[like.value].type)};
  }

  void finish(int tensor, const Named& like) {
    const core::Type type = graph_.program.tensors[tensor].type;
    const Flow flow =
        flows_.contains(like.value) ? total(like.value) : Flow{graph_.number(int64_t{0}, type)};
    graph_.results.push_back({graph_.masked(flow.value, flow.mask), like.axes, tensor});
  }

  // The sum of what a value has been given.
  Flow total(Id id) {
    std::vector<Flow>& terms = flows_.at(id);
    Flow sum = terms[0];
    for (const Flow& term : terms) sum.mask = without(sum.mask, without(sum.mask, term.mask));
    sum.keeps_zero = true;
    for (const Flow& term : terms) {
      const Mask own = without(term.mask, sum.mask);
      const Id value = graph_.masked(term.value, own);
      sum.value = &term == terms.data() ? value : graph_.call(Function::add, {sum.value, value});
      sum.keeps_zero &= term.keeps_zero || !own.empty();
    }
    if (const auto name = graph_.names.find(id);
        name != graph_.names.end() && sum.value >= std::ssize(moved_))
      graph_.names.emplace(sum.value, prefix() + name->second);
    terms = {sum};
    return sum;
  }

  [[nodiscard]] std::string prefix() const {
    const std::string& name = graph_.program.tensors[step_.results[0]].name;
    return name.substr(0, name.find('_') + 1);
  }

  Flow through(Flow flow, const Partial& partial, Meanings meanings) {
    meanings["d"] = flow.value;
    if (!partial.when.empty())
      flow.mask = joined(flow.mask, graph_.conditions(instantiate(graph_, partial.when, meanings)));
    flow.value = instantiate(graph_, partial.rule, meanings, flow.keeps_zero);
    flow.keeps_zero |= partial.rule.starts_with("scale");
    return flow;
  }

  Flow through_call(const Flow& flow, Id id, size_t operand) {
    const Value& call = graph_[id];
    Meanings meanings = {{"r", id}};
    for (size_t k = 0; k < call.operands.size(); ++k)
      meanings[std::string_view("xyz").substr(k, 1)] = call.operands[k];
    return through(flow, info(call.function).partials.at(operand), meanings);
  }

  Flow read(const Flow& flow, const Places& places) {
    return {graph_.read(flow.value, places), graph_.read(flow.mask, places), flow.keeps_zero};
  }

  // `group` has only what says which elements are added up.
  Flow summed(Flow flow, const Value& group) {
    if (group.over.empty() && !group.is_grouped()) return flow;
    const Mask inside = graph_.take_along(flow.mask, group.over);
    return {graph_.reduce(group, Reducer::sum, flow.value, inside), flow.mask, true};
  }

  // Reverse mode. The value is the same along the rest of `axes`, so it gets the sum along them.
  void give(Id id, Flow flow, const Axes& axes) {
    flow = summed(flow, {.over = without(axes, graph_[id].axes)});
    flow.value = graph_.convert(flow.value, graph_[id].type);
    flows_[id].push_back(flow);
  }

  void descend(Id id, Flow flow) {
    const Value& value = graph_[id];
    const Id first = value.operands[0];
    if (value.kind == Kind::read) return flows_[first].push_back(scattered(flow, value));
    if (info(value.reducer).is_scan()) return descend_scan(value, flow);
    if (value.kind == Kind::within) return give(first, of_others(flow, value), value.axes);
    if (value.kind == Kind::call) {
      for (size_t k = 0; k < value.operands.size(); ++k) {
        if (flows(value, k)) give(value.operands[k], through_call(flow, id, k), value.axes);
      }
      return;
    }
    const Meanings meanings = meanings_of(id);
    flow = shared(flow, value, meanings);
    // The winners equal the result, so that tells for them all whether a relu passes anything.
    const bool skips = (value.reducer == Reducer::min || value.reducer == Reducer::max) &&
                       graph_[first].is(Function::relu);
    if (skips) {
      const Flow passed = through({flow.value}, info(Function::relu).partials[0], {{"x", id}});
      flow = {graph_.masked(passed.value, passed.mask), flow.mask, true};
    }
    flow = read(flow, Graph::places_by_key(value));
    flow.mask = joined(joined(flow.mask, graph_.valid_keys(value)), value.mask());
    give(skips ? graph_[first].operands[0] : first,
         through(flow, info(value.reducer).partial, meanings),
         joined(without(value.axes, value.into), value.over));
  }

  void ascend(Id id) {
    const Value& value = graph_[id];
    std::vector<Flow>& terms = flows_[id];
    if (value.kind == Kind::call) {
      for (size_t k = 0; k < value.operands.size(); ++k) {
        if (!flows(value, k)) continue;
        Flow& term = terms.emplace_back(through_call(total(value.operands[k]), id, k));
        term.value = graph_.convert(term.value, value.type);
      }
      return;
    }
    if (info(value.reducer).is_scan()) return terms.push_back(ascend_scan(value));
    Flow flow = total(value.operands[0]);
    if (value.kind == Kind::read) return terms.push_back(read(flow, graph_.places_of(value)));
    if (value.kind == Kind::within) return terms.push_back(of_others(flow, value));
    const Meanings meanings = meanings_of(id);
    flow.mask = joined(flow.mask, value.mask());
    flow = through(flow, info(value.reducer).partial, meanings);
    terms.push_back(shared(summed(flow, value), value, meanings));
  }

  // What a scan's rules name, and its "decay" if it has one.
  Meanings meanings_of_scan(Value scan) {
    Meanings meanings = {{"x", scan.operands[0]}, {"y", scan.operands.back()}};
    for (const char* name : {"before", "r"}) {
      scan.is_exclusive = name[0] == 'b';
      meanings[name] = graph_.add(scan);
    }
    if (scan.reducer == Reducer::cummin || scan.reducer == Reducer::cummax) {
      meanings["ties"] = carried(
          scan, instantiate(graph_, "where((x == r) | isnan(x), 1, 0)", meanings),
          {{"decay", instantiate(graph_, "where((before == r) | isnan(before), 1, 0)", meanings)}});
    }
    if (const std::string_view decay = info(scan.reducer).decay; !decay.empty())
      meanings["decay"] = instantiate(graph_, decay, meanings);
    return meanings;
  }

  Id carried(const Value& scan, Id each, const Meanings& meanings) {
    if (!meanings.contains("decay")) return graph_.reduce(scan, Reducer::cumsum, each, scan.mask());
    return graph_.reduce(scan, Reducer::decayed_sum, each, scan.mask(), meanings.at("decay"));
  }

  // Each state gets what it gives as a result, and what the next one passes back.
  void descend_scan(const Value& scan, const Flow& flow) {
    const Meanings meanings = meanings_of_scan(scan);
    const Id own = graph_.masked(flow.value, flow.mask);
    const bool adds_own = meanings.contains("decay") && !scan.is_exclusive;
    Value back = scan;
    back.is_reversed = !scan.is_reversed;
    back.is_exclusive |= adds_own;
    Id each = carried(
        back, adds_own ? through({own, {}, true}, {"d * decay"}, meanings).value : own, meanings);
    if (adds_own) each = graph_.call(Function::add, {own, each});
    const Flow states{each, joined(graph_.valid_keys(scan), scan.mask()), true};
    for (size_t k = 0; k < scan.operands.size(); ++k) {
      if (flows(scan, k))
        give(scan.operands[k], through(states, partial_of(scan, k), meanings), scan.axes);
    }
  }

  Flow ascend_scan(const Value& scan) {
    const Meanings meanings = meanings_of_scan(scan);
    Id each = -1;
    for (size_t k = 0; k < scan.operands.size(); ++k) {
      if (!flows(scan, k)) continue;
      const Flow term = through(total(scan.operands[k]), partial_of(scan, k), meanings);
      const Id value = graph_.masked(term.value, term.mask);
      each = each < 0 ? value : graph_.call(Function::add, {each, value});
    }
    return {carried(scan, each, meanings), {}, true};
  }

  // What the elements that a read names get. No integer, and no axis twice, can say where a sum
  // goes, so for those it goes everywhere, under a condition.
  Flow scattered(const Flow& flow, const Value& read) {
    const Value& source = graph_[read.operands[0]];
    const Places places = graph_.places_of(read);
    Value group{.operands = {-1}, .over = read.axes};
    Places back;
    Mask there;
    for (const int axis : source.axes) {
      const Id place = places.at(axis);
      const Value& subscript = graph_[place];
      const Id here = graph_.axis(axis);
      if (subscript.kind == Kind::number) {
        there.push_back(graph_.call(Function::equal, {here, place}));
      } else if (subscript.kind != Kind::axis) {
        group.operands.push_back(place);
        group.into.push_back(
            graph_.free_axis(graph_.axes[axis].extent, joined(read.axes, group.into)));
        back[group.into.back()] = here;
      } else if (const auto [first, is_new] = back.emplace(subscript.index, here); is_new) {
        std::erase(group.over, subscript.index);
      } else {
        there.push_back(graph_.call(Function::equal, {here, first->second}));
      }
    }
    Flow result = this->read(summed(flow, group), back);
    result.mask = joined(result.mask, there);
    return result;
  }

  // Of an element: its group's value of `each`.
  Id around(const Value& group, Reducer reducer, Id each) {
    return graph_.read(graph_.reduce(group, reducer, each, group.mask()),
                       Graph::places_by_key(group));
  }

  // What a reducer's rules name, for each element.
  Meanings meanings_of(Id id) {
    const Value& value = graph_[id];
    const Id x = value.operands[0];
    Meanings meanings = {{"x", x}, {"r", graph_.read(id, Graph::places_by_key(value))}};
    if (value.reducer == Reducer::user) {
      throw Mistake("the reducer " + graph_.program.statements[value.index].reduction->user_name +
                    " is your own, and has no gradient");
    }
    if (value.reducer == Reducer::prod)
      meanings["others"] = graph_.reduce(value, Reducer::prod_others, x, value.mask());
    if (value.reducer == Reducer::kth) {
      meanings["rank"] = graph_.reduce(value, Reducer::rank, x, value.mask());
      meanings["y"] = graph_.read(value.operands.back(), Graph::places_by_key(value));
    }
    if (value.reducer == Reducer::var || value.reducer == Reducer::std)
      meanings["centre"] = around(value, Reducer::mean, graph_.cast(x, core::Type::f64));
    if (value.reducer == Reducer::logsumexp)
      meanings["top"] = graph_.call(Function::stop_gradient, {around(value, Reducer::max, x)});
    return meanings;
  }

  Flow shared(const Flow& flow, const Value& reduction, const Meanings& meanings) {
    const ReducerInfo& row = info(reduction.reducer);
    if (row.share.empty()) return flow;
    Mask mask = reduction.mask();
    if (!row.partial.when.empty()) mask.push_back(instantiate(graph_, row.partial.when, meanings));
    const Id tally =
        graph_.reduce(reduction, Reducer::sum, instantiate(graph_, row.tally, meanings), mask);
    return through(flow, {row.share},
                   {{"tally", tally}, {"ddof", graph_.number(reduction.ddof, core::Type::i64)}});
  }

  // In either mode, element k gets the sum over the others, i, of d[i] times the product without
  // both. That is right with zeros, but its own derivative would not be.
  Flow of_others(const Flow& flow, const Value& within) {
    if (within.ddof != 0) throw Mistake("a product has gradients only to the second order");
    Meanings meanings = {{"x", within.operands[0]}, {"d", graph_.masked(flow.value, flow.mask)}};
    Value rest = within;
    rest.operands[0] = instantiate(graph_, "where(x == 0, 1, x)", meanings);
    rest.ddof = 1;
    meanings["rest"] = graph_.add(rest);
    for (const auto& [name, rule] : {std::pair("zeros", "int32(x == 0)"),
                                     {"at_zeros", "where(x == 0, d, 0)"},
                                     {"ratios", "where(x == 0, 0, d / x)"}}) {
      const Id own = instantiate(graph_, rule, meanings, true);
      meanings[name] = graph_.call(Function::subtract, {around(within, Reducer::sum, own), own});
    }
    return through({meanings["d"], joined(graph_.valid_keys(within), within.mask())},
                   {"scale(where(zeros == 0, ratios, at_zeros), rest)", "zeros <= 1"}, meanings);
  }

  Graph& graph_;
  const Step& step_;
  std::vector<bool> moved_;
  std::map<int, Named> results_;  // those that are differentiated, by their tensors
  std::map<Id, std::vector<Flow>> flows_;
};

}  // namespace

std::vector<bool> moved_by(Graph& graph, const std::vector<int>& inputs) {
  std::set<Id> given;
  for (const int input : inputs) given.insert(input_of(graph, input).value);
  std::vector<bool> moved(graph.size());
  for (Id id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    moved[id] = given.contains(id);
    for (size_t k = 0; k < value.operands.size(); ++k)
      moved[id] = moved[id] || (moved[value.operands[k]] && passes(value, k));
  }
  return moved;
}

void differentiate(Graph& graph, const Step& step) {
  Differentiator differentiator(graph, step);
  step.kind == Step::Kind::gradient ? differentiator.reverse() : differentiator.forward();
}

}  // namespace segfold::formula
