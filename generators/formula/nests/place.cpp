// Goes from the results down, so that each value knows how often it would be computed. Costs are in
// additions of one lane of a vector.
#include "generators/formula/nests/place.hpp"

#include <set>

#include "generators/formula/graph/passes.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using Hold = core::Recipe::Hold;
using Kind = Value::Kind;

constexpr double kLanes = 8;    // of a vector; also what a load through an id costs
constexpr double kStore = 36;   // an element, written to memory and read back
constexpr double kKeep = 16;    // the same in cache
constexpr double kPack = 12;    // a bool, written as a bit and read back
constexpr double kRepeats = 6;  // the multiple of the least work at which memory stops mattering
constexpr double kTile = 96;    // the elements of a matrix product that are made together
constexpr double kThreadColumns = 4;  // that a GPU's thread takes
// Halide's time grows faster than a kernel does, so one that has this much takes no more.
constexpr int kMostCode = 4000;

// Of one element.
struct Cost {
  double arithmetic = 0, loads = 0, gathers = 0;

  void add(const Cost& other, double times = 1) {
    *this = {arithmetic + times * other.arithmetic, loads + times * other.loads,
             gathers + times * other.gathers};
  }
};

// A place in a stage's loops.
struct Use {
  int stage;
  double count;      // of the times that it is reached
  Axes intact;       // those that are still the stage's own here
  Axes columns;      // those that vectors run along...
  double width;      // ...and how many elements they have
  bool is_unrolled;  // they are so few that vectors can run across rows instead
  bool is_gathered = false;
  bool is_side = false;  // of a matrix product, which only reads
};

// The extents that calls decide, in order, and the product of the others.
std::pair<std::vector<int>, double> measure(const Program& program, const std::vector<int>& shape) {
  std::vector<int> free;
  double width = 1;
  for (const int extent : shape) {
    const Extent& known = program.extents[extent];
    if (!known.is_constant()) free.push_back(extent);
    width *= known.is_constant() ? static_cast<double>(*known.given) : 1;
  }
  std::ranges::sort(free);
  return {free, width};
}

// Whether some input, result or grouped tensor has these free extents, and at least this width.
bool is_covered(const Program& program, const std::vector<int>& free, double width) {
  for (int number = 0; const Tensor& tensor : program.tensors) {
    const bool is_given =
        contains(program.returned, number++) || (tensor.statement < 0 && tensor.of < 0);
    const bool is_grouped =
        tensor.statement >= 0 &&
        std::ranges::any_of(program.statements[tensor.statement].subscripts, is_read);
    if (!is_given && !is_grouped) continue;
    const auto [own_free, own_width] = measure(program, tensor.shape);
    if (std::ranges::includes(own_free, free) && width <= own_width) return true;
  }
  return false;
}

// A cache line for each row, or no more than a block in all.
bool is_narrow(const Graph& graph, const Axes& axes) {
  const auto [free, width] = measure(graph.program, graph.extents_of(axes));
  if (free.empty()) return width * sizeof(float) <= core::kBlockBytes;
  const auto is_column = [&](int extent) { return graph.program.extents[extent].is_column; };
  return width <= kLine && (free.size() == 1 || (std::ranges::none_of(free, is_column) &&
                                                 is_covered(graph.program, free, 1)));
}

class Placer {
 public:
  Placer(Graph& graph, Device device, Asked asked)
      : graph_(graph), device_(device), asked_(std::move(asked)) {}

  std::vector<Nest> run() && {
    const std::vector<Id> needed = graph_.needed(graph_.roots(), true);
    std::map<Id, int> readers;
    for (const Id id : needed) {
      for (const Id operand : joined({}, graph_[id].operands)) ++readers[operand];
    }
    for (const Id id : needed) {
      costs_[id] = cost_of(id);
      if (readers[id] > 1 && is_narrow(graph_, graph_[id].axes)) shared_.insert(id);
    }
    for (auto at = needed.rbegin(); at != needed.rend(); ++at) decide(*at);
    return in_order();
  }

 private:
  struct Stage {
    Placed placed;
    int nest;
    int code = 0;
    std::set<int> readers = {};
  };

  // A GPU's threads each load for themselves, so an id adds only its own load.
  [[nodiscard]] double memory(const Cost& cost, bool is_gathered) const {
    const double gather = device_ == Device::gpu ? 2 : kLanes;
    return gather * cost.gathers + cost.loads * (is_gathered ? gather : 1);
  }
  [[nodiscard]] bool is_given(Id id) const {
    return graph_[id].operands.empty() || graph_.saved.contains(id);
  }
  [[nodiscard]] bool needs_a_stage(const Value& value) const {
    return value.kind == Kind::id || value.is_grouped() || value.is_ordered() ||
           chunked_axis(graph_, value);
  }
  // Wide bools, such as an extreme's winners, whose bits are narrow and save gathers.
  [[nodiscard]] bool can_pack(Id id) const {
    const Value& value = graph_[id];
    if (device_ != Device::cpu || costs_.at(id).gathers == 0 || value.kind != Kind::call ||
        value.type != core::Type::boolean || value.axes.size() < 2 ||
        graph_.constant_size({value.axes.back()}) < kLine)
      return false;
    const auto [free, width] = measure(graph_.program, graph_.extents_of(value.axes));
    return width > kLine && width <= kLine * kWordBits &&
           is_narrow(graph_, Axes(value.axes.begin(), value.axes.end() - 1));
  }
  [[nodiscard]] bool gathers(const Value& read) const {
    return std::ranges::any_of(std::span(read.operands).subspan(1),
                               [&](Id place) { return !graph_.affine(place); });
  }

  // Whether a value is only a load to one of `size` elements. A dear one will be, if it has
  // fewer or is shared.
  [[nodiscard]] bool is_loaded(Id id, double size) const {
    const Value& value = graph_[id];
    return is_given(id) || needs_a_stage(value) || value.is_tiled ||
           ((graph_.typical_size(value.axes) * 2 < size || shared_.contains(id)) &&
            costs_.at(id).arithmetic > kLanes);
  }

  // What its element adds to that of a value of `size` elements.
  [[nodiscard]] Cost cost_within(Id id, double size) const {
    if (!is_loaded(id, size)) return costs_.at(id);
    return {.loads = graph_[id].kind == Kind::axis || graph_[id].axes.empty() ? 0.0 : 1.0};
  }

  // Of computing it where it is used, with nothing beneath it held for its sake.
  [[nodiscard]] Cost cost_of(Id root) const {
    Cost cost;
    if (is_given(root)) return cost;
    if (graph_[root].is_tiled) return {.arithmetic = graph_.typical_size(graph_[root].over) / 2};
    const double size = graph_.typical_size(graph_[root].axes);
    std::set<Id> seen = {root};
    for (std::vector open = {root}; !open.empty() && cost.arithmetic < kRepeats * kStore;) {
      const Id id = open.back();
      open.pop_back();
      const Value& value = graph_[id];
      if (id != root && is_loaded(id, size)) {
        cost.add(cost_within(id, size));
        continue;
      }
      if (value.kind == Kind::reduce) {
        const double length = graph_.typical_size(value.over);
        cost.arithmetic += length;
        for (const Id operand : value.operands)
          cost.add(cost_within(operand, size * length), length);
        continue;
      }
      if (value.kind == Kind::read) {
        Cost source = cost_within(value.operands[0], size);
        if (gathers(value)) source.gathers += std::exchange(source.loads, 0);
        cost.add(source);
      } else {
        cost.arithmetic += cost_of_call(value);
      }
      for (const Id operand : std::span(value.operands).subspan(value.kind == Kind::read ? 1 : 0)) {
        if (seen.insert(operand).second) open.push_back(operand);
      }
    }
    return cost;
  }

  static int cost_of_call(const Value& value) {
    return value.kind == Kind::call ? info(value.function).cost : 1;
  }

  // The work of computing it at each of these places. What a row's columns share is computed once
  // for them all, but without vectors. Unrolled columns share all that they can. On a GPU only a
  // thread's own columns share.
  [[nodiscard]] double work(Id id, const std::vector<int>& uses, const Cost& cost) const {
    double total = 0;
    std::set<int> unrolled;
    for (const int number : uses) {
      const Use& use = uses_[number];
      if (device_ == Device::gpu) {
        const bool is_shared =
            use.width >= kThreadColumns &&
            (use.columns.empty() || !contains(graph_[id].axes, use.columns.back()));
        total += use.count / (is_shared ? kThreadColumns : 1) *
                 (cost.arithmetic + memory(cost, use.is_gathered));
        continue;
      }
      const bool is_shared = use.width > 1 && !overlap(graph_[id].axes, use.columns);
      const double count = use.count / (is_shared ? use.width : 1);
      if (use.is_unrolled && !use.is_gathered && count == graph_.typical_size(graph_[id].axes) &&
          !unrolled.insert(use.stage).second)
        continue;
      const double slowness = is_shared && !use.is_unrolled ? kLanes : 1;
      total += count * (slowness * cost.arithmetic + memory(cost, use.is_gathered));
    }
    return total;
  }

  // The same of computing it once, holding it at this price, and loading it at those places.
  [[nodiscard]] double work_if_held(Id id, const std::vector<int>& uses, double price) const {
    const Cost& cost = costs_.at(id);
    return graph_.typical_size(graph_[id].axes) * (cost.arithmetic + memory(cost, false) + price) +
           work(id, uses, {.loads = 1});
  }

  [[nodiscard]] bool is_too_much(Id id, const std::vector<int>& uses) const {
    return costs_.at(id).arithmetic > 0 && std::ranges::any_of(uses, [&](int use) {
             return stages_[uses_[use].stage].code > kMostCode;
           });
  }

  // A matrix product has a kernel of its own, which finds its sides in memory.
  [[nodiscard]] bool must_be_held(Id id, const std::vector<int>& uses) const {
    const Value& value = graph_[id];
    const auto is_side = [&](int use) { return uses_[use].is_side; };
    return !uses.empty() &&
           (value.is_tiled || (value.kind != Kind::read && std::ranges::any_of(uses, is_side)));
  }

  // What costs no more than a gather is never worth a kernel.
  [[nodiscard]] bool pays(Id id, const std::vector<int>& uses, double price) const {
    const Cost& cost = costs_.at(id);
    const bool is_gathered =
        std::ranges::any_of(uses, [&](int use) { return uses_[use].is_gathered; });
    double saved = cost.arithmetic + memory(cost, is_gathered) - memory({.loads = 1}, is_gathered);
    // A block's loads come from cache, and matter only in an inner loop.
    if (price == kKeep &&
        work(id, uses, {.loads = 1}) < kLanes * graph_.typical_size(graph_[id].axes))
      saved = cost.arithmetic;
    return is_too_much(id, uses) || must_be_held(id, uses) ||
           (saved > kLanes && work(id, uses, cost) > work_if_held(id, uses, price));
  }

  void decide(Id id) {
    const Value& value = graph_[id];
    std::optional<Named> home = add_results(id);
    std::vector<int> uses(wanted_[id].begin(), wanted_[id].end());
    if (is_given(id) || (uses.empty() && !home)) return;
    const bool is_small = is_narrow(graph_, value.axes);
    const bool is_table =
        std::ranges::any_of(uses, [&](int use) { return uses_[use].is_gathered; });
    const int asked = asked_[id];
    const bool may_store = asked == 0 || asked == kStored;
    if (home || needs_a_stage(value) ||
        (may_store && (is_small || (is_table && fits(graph_, value.axes))) &&
         pays(id, uses, kStore)))
      return store({home.value_or(Named{id, value.axes})}, uses);

    const auto is_side = [&](int use) { return uses_[use].is_side; };
    if (may_store && can_pack(id) && std::ranges::none_of(uses, is_side) && pays(id, uses, kPack))
      return store({.named = {id, value.axes}, .is_packed = true}, uses);
    if (asked == kStored) return store({{id, value.axes}}, uses);

    std::vector<int> left = uses, keepers;
    if (!is_small && asked != kInline) keepers = choose_keepers(id, left, false);
    if (asked == kKept && keepers.empty()) keepers = choose_keepers(id, left, true);
    const double repeated = work(id, left, costs_[id]) +
                            static_cast<double>(keepers.size()) * work_if_held(id, {}, kKeep);
    const auto is_id_axis = [&](int axis) { return graph_.extent_of(axis).is_id_axis; };
    if (must_be_held(id, uses) && fits(graph_, value.axes) &&
        std::ranges::none_of(value.axes, is_id_axis) &&
        (must_be_held(id, left) || (may_store && repeated > work_if_held(id, {}, kStore))))
      return store({{id, value.axes}}, uses);
    if (must_be_held(id, left) ||
        (may_store && !is_small &&
         (is_too_much(id, left) || repeated > kRepeats * work_if_held(id, uses, kStore))))
      return store({{id, value.axes}, Hold::forced}, uses);
    for (const int nest : keepers) {
      const Axes& rows = nests_[nest].rows;
      open({{id, joined(rows, value.axes)}, Hold::kept}, nest);
    }
    for (const int use : left) descend(id, use, false);
  }

  // Returns the result that can be the value's own storage. The others are copies.
  std::optional<Named> add_results(Id id) {
    const Value& value = graph_[id];
    std::optional<Named> home;
    for (const Named& result : graph_.results) {
      if (result.value != id) continue;
      const bool is_rounded = is_half(graph_.program.tensors[result.tensor].type);
      const bool is_alone =
          wanted_[id].empty() && std::ranges::count(graph_.results, id, &Named::value) == 1;
      if (!home && !is_given(id) && is_subset(result.axes, value.axes) &&
          (!is_rounded || is_alone) &&
          (value.is_ordered() ? result.axes == value.axes
                              : keys_of(graph_, value, result.axes).has_value())) {
        home = result;
      } else {
        open({result, Hold::stored, true}, add_nest());
      }
    }
    return home;
  }

  int add_nest() {
    nests_.emplace_back();
    return static_cast<int>(nests_.size()) - 1;
  }

  void store(const Placed& placed, const std::vector<int>& uses) {
    open(placed, add_nest());
    for (const int use : uses) stages_.back().readers.insert(uses_[use].stage);
  }

  int add_use(Use use) {
    uses_.push_back(std::move(use));
    return static_cast<int>(uses_.size()) - 1;
  }

  void open(const Placed& placed, int nest) {
    const Value& value = graph_[placed.named.value];
    const bool is_grouped = value.is_grouped() && !placed.is_copy;
    Axes axes = is_grouped ? without(placed.named.axes, value.into) : placed.named.axes;
    if (value.reducer == Reducer::kth && !placed.is_copy)
      axes = without(axes, graph_.sequence_of(value).extras);
    Axes columns = axes;
    std::erase_if(columns, [&](int axis) {
      return !graph_.extent_of(axis).is_column ||
             (axes.size() > 1 && axis == axes[0] && !is_grouped &&
              !graph_.extent_of(axis).is_constant());
    });
    const double width = graph_.typical_size(columns);
    stages_.push_back({placed, nest});
    const int use = add_use({static_cast<int>(stages_.size()) - 1, graph_.typical_size(axes), axes,
                             columns, width, width < kLanes});
    placed.is_copy ? static_cast<void>(wanted_[placed.named.value].insert(use))
                   : descend(placed.named.value, use, needs_a_stage(value));
  }

  // The value is computed there, so its operands are wanted.
  void descend(Id id, int number, bool is_own_loop) {
    const Value& value = graph_[id];
    Use inner = uses_[number];
    stages_[inner.stage].code += std::max(cost_of_call(value), 1);
    std::span operands = value.operands;
    if (value.kind == Kind::reduce) {
      inner.count *= graph_.typical_size(value.over) / (value.is_tiled ? kTile / kLanes : 1);
      inner.intact =
          is_own_loop ? joined(inner.intact, value.over) : without(inner.intact, value.over);
      inner.columns = without(inner.columns, value.over);
      number = add_use(inner);
      if (value.is_tiled) {
        inner.is_side = true;
        for (const Id side : graph_[operands[0]].operands) wanted_[side].insert(add_use(inner));
        operands = operands.subspan(1);
      }
    } else if (value.kind == Kind::read) {
      const Use outer = std::exchange(inner, {inner.stage,
                                              inner.count,
                                              {},
                                              {},
                                              inner.width,
                                              inner.is_unrolled,
                                              inner.is_gathered || gathers(value),
                                              inner.is_side});
      for (const auto& [axis, place] : graph_.places_of(value)) {
        if (place == graph_.axis(axis) && contains(outer.intact, axis))
          inner.intact.push_back(axis);
        if (overlap(graph_[place].axes, outer.columns)) inner.columns.push_back(axis);
      }
      wanted_[operands[0]].insert(add_use(inner));
      if (outer.is_side) uses_[number = add_use(outer)].is_side = false;
      operands = operands.subspan(1);
    }
    for (const Id operand : operands) wanted_[operand].insert(number);
  }

  // The rows of a nest that could keep the value for this use.
  std::optional<Nest> nest_for(Id id, const Use& use) {
    const Stage& stage = stages_[use.stage];
    const Named& made = stage.placed.named;
    const Value& value = graph_[made.value];
    std::vector<Nest> choices;
    if (value.is_ordered() && !stage.placed.is_copy) return std::nullopt;
    if (!nests_[stage.nest].rows.empty()) {
      choices = {nests_[stage.nest]};
    } else if (value.is_grouped() && !stage.placed.is_copy) {
      choices = {{graph_.axes_of(value.keys()), keys_of(graph_, value, made.axes).value()}};
    } else {
      const std::optional<int> reduced =
          stage.placed.is_copy ? std::nullopt : chunked_axis(graph_, value);
      if (!made.axes.empty() && !(reduced && value.is_tiled)) choices.push_back({{made.axes[0]}});
      if (reduced) choices.push_back({{*reduced}});
    }
    std::erase_if(choices, [&](const Nest& nest) {
      return nest.rows.empty() || !is_subset(nest.rows, graph_[id].axes) ||
             !is_subset(nest.rows, use.intact);
    });
    if (choices.empty()) return std::nullopt;
    return std::ranges::max(choices, {},
                            [&](const Nest& nest) { return graph_.typical_size(nest.rows); });
  }

  // The nests that wait for this one.
  [[nodiscard]] std::set<int> after(int nest) const {
    std::set<int> found;
    for (std::vector open = {nest}; !open.empty();) {
      const int next = open.back();
      open.pop_back();
      for (const Stage& stage : stages_) {
        if (stage.nest != next) continue;
        for (const int reader : stage.readers) {
          if (found.insert(stages_[reader].nest).second) open.push_back(stages_[reader].nest);
        }
      }
    }
    return found;
  }

  // Joins the nests that can share the value, where keeping it pays. Takes their uses from `left`.
  std::vector<int> choose_keepers(Id id, std::vector<int>& left, bool always) {
    std::vector<int> keepers;
    for (std::vector<int> open = left; !open.empty() && (always || pays(id, open, kKeep));) {
      const std::optional<Nest> shape = nest_for(id, uses_[open[0]]);
      std::vector<int> members, served = {open[0]};
      for (const int use : shape ? open : std::vector<int>()) {
        const std::optional<Nest> own = nest_for(id, uses_[use]);
        const int nest = stages_[uses_[use].stage].nest;
        const auto is_tied = [&](int member) {
          return after(member).contains(nest) || after(nest).contains(member);
        };
        if (!own || own->rows != shape->rows || own->keys != shape->keys) continue;
        if (!contains(members, nest) && std::ranges::any_of(members, is_tied)) continue;
        members = joined(members, {nest});
        served = joined(served, {use});
      }
      open = without(open, served);
      if (!shape || !(always || pays(id, served, kKeep))) continue;
      for (Stage& stage : stages_)
        stage.nest = contains(members, stage.nest) ? members[0] : stage.nest;
      nests_[members[0]] = *shape;
      keepers = joined(without(keepers, members), {members[0]});
      left = without(left, served);
    }
    return keepers;
  }

  // Of those that can run, the one whose last value comes first.
  std::vector<Nest> in_order() {
    std::map<int, int> waits;
    for (auto at = stages_.rbegin(); at != stages_.rend(); ++at) {
      std::vector<Placed>& stages = nests_[at->nest].stages;
      const auto same = [&](const Placed& other) {
        return other.hold == Hold::kept && other.named.value == at->placed.named.value;
      };
      if (at->placed.hold != Hold::kept || std::ranges::none_of(stages, same))
        stages.push_back(at->placed);
      waits[at->nest] += 0;
      for (const int reader : at->readers) ++waits[stages_[reader].nest];
    }
    std::set<std::pair<Id, int>> ready;
    const auto offer = [&](int nest) {
      if (waits[nest] == 0) ready.emplace(nests_[nest].stages.back().named.value, nest);
    };
    for (const auto& [nest, count] : waits) offer(nest);
    std::vector<Nest> ordered;
    while (!ready.empty()) {
      const int nest = ready.extract(ready.begin()).value().second;
      ordered.push_back(nests_[nest]);
      for (const Stage& stage : stages_) {
        if (stage.nest != nest) continue;
        for (const int reader : stage.readers) {
          --waits[stages_[reader].nest];
          offer(stages_[reader].nest);
        }
      }
    }
    return ordered;
  }

  Graph& graph_;
  Device device_;
  Asked asked_;
  std::map<Id, Cost> costs_;
  std::set<Id> shared_;                 // by several values, and small enough to store
  std::map<Id, std::set<int>> wanted_;  // the uses at which each value is needed
  std::vector<Use> uses_;
  std::vector<Stage> stages_;
  std::vector<Nest> nests_;
};

}  // namespace

// Narrow, or else like a tensor that there is anyway, and not for each of an id's rows.
bool fits(const Graph& graph, const Axes& axes) {
  const Program& program = graph.program;
  const std::vector<int> shape = graph.extents_of(axes);
  const auto is_for_each = [&](const std::vector<int>& rows) {
    return is_subset(rows, shape) &&
           std::ranges::any_of(rows, [&](int extent) { return !program.extents[extent].is_range; });
  };
  const auto [free, width] = measure(program, shape);
  return is_narrow(graph, axes) || (std::ranges::none_of(program.rows_of_ids, is_for_each) &&
                                    is_covered(program, free, width));
}

std::optional<int> chunked_axis(const Graph& graph, const Value& value) {
  if (value.kind != Kind::reduce || value.is_grouped() || value.is_ordered()) return std::nullopt;
  if (value.is_tiled)
    return is_weight_like(graph, value) ? std::optional(value.over[0]) : std::nullopt;
  const std::optional<int> axis = graph.long_axis(value.over);
  return axis && fits(graph, value.axes) ? axis : std::nullopt;
}

std::optional<std::vector<Id>> keys_of(Graph& graph, const Value& grouped, const Axes& axes) {
  std::vector<Id> keys;
  if (!grouped.is_grouped()) return keys;
  const Axes numbering = without(joined(graph.axes_of(grouped.keys()), grouped.into), grouped.over);
  const Places places = Graph::places_by_key(grouped);
  for (const int axis : std::span(axes).first(numbering.size())) {
    if (!contains(numbering, axis)) return std::nullopt;
    keys.push_back(places.contains(axis) ? places.at(axis) : graph.axis(axis));
  }
  return keys;
}

std::vector<Nest> place(Graph& graph, Device device, const Asked& asked) {
  return Placer(graph, device, asked).run();
}

}  // namespace segfold::formula
