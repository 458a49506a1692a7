// Gives each placed value its tensor and its loops.
#include "generators/formula/stages.hpp"

#include <bit>

#include "generators/formula/graph/passes.hpp"
#include "generators/formula/nests/place.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using core::Recipe;
using core::Type;
using Kind = Value::Kind;

constexpr int64_t kVector = 8;
constexpr int64_t kLeastVector = 4;
constexpr int64_t kMostInner = 32;       // for each row, in one chain of additions with the rows
constexpr int64_t kProductChunk = 1024;  // terms
constexpr int64_t kFreeTerms = 32;       // a guess at a row's, where calls decide them
constexpr int64_t kSortWork = 32;        // operations on an element
constexpr int64_t kLinesInLaunch = 120;  // a multiple of most tiles' lines

// How many of a tensor's dimensions number its rows: all but the constants at the end, or else all
// but the last.
int leading_axes(const Program& program, const std::vector<int>& shape) {
  const int rank = static_cast<int>(shape.size());
  int first = rank;
  for (int64_t width = 1; first > 0 && program.extents[shape[first - 1]].is_constant(); --first) {
    width *= *program.extents[shape[first - 1]].given;
    if (width > kWidestConstant) break;
  }
  return first == rank && rank > 1 ? rank - 1 : first;
}

// A fold reads an id by its row's number, so that is one column.
Recipe::Tensor tensor_of(const Program& program, const Tensor& tensor) {
  const int rows = tensor.range >= 0 ? static_cast<int>(tensor.shape.size())
                                     : leading_axes(program, tensor.shape);
  return {tensor.name, tensor.type, tensor.shape, tensor.range, rows, tensor.has_parts};
}

bool is_wide(const Graph& graph, const Axes& columns) {
  return graph.constant_size(columns).value_or(kLeastVector) >= kLeastVector;
}

// Whether a reduction's vectors do well along these columns.
bool suits(const Graph& graph, const Axes& columns, const Value& reduction) {
  return is_wide(graph, columns) && std::ranges::any_of(reduction.operands, [&](Id id) {
           return contains(graph[id].along, columns.back());
         });
}

// The values that a derivative computes again to find winners or ties, and needs to the last bit.
std::vector<Id> compared(const Graph& graph) {
  constexpr std::array kOrders = {Reducer::min,    Reducer::max,    Reducer::argmin,
                                  Reducer::argmax, Reducer::cummin, Reducer::cummax,
                                  Reducer::rank,   Reducer::kth};
  std::vector<Id> elements;
  for (const Id id : graph.needed(graph.roots())) {
    const Value& value = graph[id];
    if (std::ranges::count(kOrders, value.reducer) > 0 && is_float(graph[value.operands[0]].type))
      elements.push_back(value.operands[0]);
  }
  return graph.needed(elements);
}

class Cutter {
 public:
  explicit Cutter(const Program& typed) : staged_{graph_of(typed)} {
    recipe_ = outline(graph_.program);
  }

  Staged run(bool on_cpu, const Schedule::Lines& lines) && {
    select_by_ranks(graph_, !on_cpu);
    on_cpu ? tile_products(graph_) : join_softmaxes(graph_, compared(graph_));
    for (const Reach& reach : graph_.reaches) add_reach(reach);
    staged_.on_cpu = on_cpu;
    compared_ = compared(graph_);
    staged_.compares = !compared_.empty();
    staged_.compares_reductions = std::ranges::any_of(compared_, [&](Id id) {
      return graph_[id].kind == Kind::reduce && !graph_[id].is_grouped();
    });
    names_ = names_of_values(graph_);
    const Asked asked = asked_places(names_, lines);
    std::vector<Nest> nests = place(graph_, on_cpu ? Device::cpu : Device::gpu, asked);
    join_finishes(graph_, nests, asked);
    note_places(nests, asked);
    for (int number = 0; const int input : graph_.program.inputs) {
      const Named named = input_of(graph_, input);
      held_[named.value] = stored(number, named);
      for (const auto& [id, saved] : graph_.saved) {
        if (saved.tensor == input) held_[id] = stored(number, saved);
      }
      ++number;
    }
    for (const Named& result : graph_.results) {
      std::erase_if(graph_.names, [&](const auto& named) {
        return named.second == graph_.program.tensors[result.tensor].name &&
               graph_[named.first].kind != Kind::id;
      });
    }
    for (const Nest& nest : nests) {
      for (const Placed& placed : nest.stages) {
        for (const Id reduction : placed.reductions) name({{reduction}});
        name(placed);
      }
    }
    for (const Nest& nest : nests) add_nest(nest);
    return std::move(staged_);
  }

 private:
  Id stored(int tensor, const Named& named, bool is_packed = false) {
    return graph_.add({.kind = Kind::stored,
                       .type = graph_[named.value].type,
                       .reducer = is_packed ? Reducer::bits : Reducer::sum,
                       .index = tensor,
                       .over = named.axes});
  }

  void name(const Placed& placed) {
    const auto& [value, axes, tensor, is_whole] = placed.named;
    if (placed.is_copy) return;
    if (tensor >= 0) graph_.names[value] = graph_.program.tensors[tensor].name;
    if (tensor >= 0 || (graph_[value].kind == Kind::id && graph_.names.contains(value))) return;
    graph_.names[value] = names_.at(value);
  }

  // In messages, an id has the name that the user gave it.
  [[nodiscard]] std::string title_of(const Named& named) const {
    return named.tensor >= 0 ? name_of(named) : graph_.names[named.value];
  }

  [[nodiscard]] std::string name_of(const Named& named) const {
    return named.tensor >= 0 ? graph_.program.tensors[named.tensor].name : names_.at(named.value);
  }

  void note_places(const std::vector<Nest>& nests, const Asked& asked) {
    std::set<std::string> written;
    for (const Tensor& tensor : graph_.program.tensors) {
      if (!tensor.is_hidden) written.insert({tensor.name, "d_" + tensor.name});
    }
    for (const Id id : graph_.needed(graph_.roots(), true)) {
      if (!names_.contains(id) || graph_.saved.contains(id)) continue;
      staged_.places[names_[id]] = {kInline, asked.contains(id) || written.contains(names_[id]),
                                    fits(graph_, graph_[id].axes)};
    }
    for (const Nest& nest : nests) {
      for (const Placed& placed : nest.stages) {
        if (!placed.is_copy) staged_.places.erase(names_.at(placed.named.value));
        staged_.places[name_of(placed.named)] = {
            placed.hold == Recipe::Hold::kept ? kKept : kStored, true, true};
      }
    }
  }

  int add_tensor(const std::string& name, const Named& named, Recipe::Hold hold) {
    const Value& value = graph_[named.value];
    recipe_.tensors.push_back(
        tensor_of(graph_.program, {.name = name,
                                   .shape = graph_.extents_of(named.axes),
                                   .range = value.kind == Kind::id ? value.index : -1,
                                   .type = is_half(value.type) ? Type::f32 : value.type}));
    recipe_.tensors.back().hold = hold;
    return static_cast<int>(recipe_.tensors.size()) - 1;
  }

  int add_extent(const Extent& extent) {
    recipe_.extents.push_back({extent.name, extent.given.value_or(-1)});
    graph_.program.extents.push_back(extent);
    return static_cast<int>(recipe_.extents.size()) - 1;
  }

  // Bools, as the words that hold them.
  Named packed(Named bools) {
    const int last = bools.axes.back();
    const int64_t words = (*graph_.constant_size({last}) + kWordBits - 1) / kWordBits;
    bools.axes.back() =
        graph_.free_axis(add_extent({.name = "words", .is_column = true, .given = words}), {});
    bools.value = graph_.add({.kind = Kind::reduce,
                              .type = Type::i32,
                              .reducer = Reducer::bits,
                              .operands = {bools.value},
                              .over = {last}});
    return bools;
  }

  [[nodiscard]] std::vector<Id> grouped_in(const Placed& placed) const {
    const Id id = placed.named.value;
    return graph_[id].is_grouped() && !graph_[id].is_ordered() && !placed.is_copy
               ? std::vector{id}
               : placed.reductions;
  }

  void add_nest(const Nest& nest) {
    const bool keeps = std::ranges::count(nest.stages, Recipe::Hold::kept, &Placed::hold) > 0;
    if (!keeps && nest.stages.size() > 1) {
      for (const Placed& placed : nest.stages) add_nest({.stages = {placed}});
      return;
    }
    for (const Placed& placed : nest.stages) transpose_for(placed);
    Recipe::Nest launched{.stages = static_cast<int>(nest.stages.size())};
    nest_ = {};
    kept_.clear();
    if (const Placed& first = nest.stages[0];
        graph_[first.named.value].is_ordered() && !first.is_copy)
      return add_ordered(first);
    for (const Placed& placed : nest.stages) {
      const std::vector<Id> own = grouped_in(placed);
      if (own.empty()) continue;
      const Value& value = graph_[own[0]];
      launched.key = key_of(keys_of(graph_, value, placed.named.axes).value(), placed.named.axes,
                            graph_.axes_of(value.keys()));
    }
    if (keeps) {
      launched.rows = graph_.extents_of(nest.rows);
      launched.block = add_extent({"the rows of a block"});
      nest_ = {.nest_rows = nest.rows,
               .block = graph_.free_axis(launched.block, {}),
               .is_in_order = launched.key >= 0};
    }
    for (const Placed& placed : nest.stages) add_placed(placed, launched.key);
    recipe_.nests.push_back(launched);
  }

  // A product's left and right sides. Vectors run along the right, which has the last axis.
  [[nodiscard]] std::pair<Id, Id> sides_of(const Value& product, int last) const {
    const std::vector<Id>& sides = graph_[product.operands[0]].operands;
    const bool is_swapped = !contains(graph_[sides[1]].axes, last);
    return {sides[is_swapped], sides[!is_swapped]};
  }

  [[nodiscard]] ProductAxes product_axes(const Value& product, const Axes& axes) const {
    const auto [left, right] = sides_of(product, axes.back());
    ProductAxes found{axes};
    const auto take = [&](Axes& taken, Id lacking) {
      for (Axes& rest = found.others; !rest.empty(); rest.pop_back()) {
        const bool is_block = rest.back() == nest_.block;
        if (overlap(graph_[lacking].axes, is_block ? nest_.nest_rows : Axes{rest.back()})) break;
        if (is_block && &taken == &found.columns) break;
        taken.insert(taken.begin(), rest.back());
      }
    };
    take(found.columns, left);
    take(found.lines, right);
    found.shares = !found.lines.empty();
    if (!found.shares) found.lines.swap(found.others);
    return found;
  }

  // What is stored whole and holds a product's right side, and the axis that should be last in it.
  std::optional<std::pair<Id, int>> side_of(const Placed& placed) {
    const Value& value = graph_[placed.named.value];
    if (!value.is_tiled || placed.is_copy) return std::nullopt;
    const int last = placed.named.axes.back();
    const Id side = sides_of(value, last).second;
    if (held_.contains(side)) return {{side, last}};
    if (graph_[side].kind != Kind::read || !held_.contains(graph_[side].operands[0]))
      return std::nullopt;
    for (const auto& [axis, place] : graph_.places_of(graph_[side])) {
      if (place == graph_.axis(last)) return {{graph_[side].operands[0], axis}};
    }
    return std::nullopt;
  }

  // A copy of that, where its vectors would not lie side by side.
  void transpose_for(const Placed& placed) {
    const auto side = side_of(placed);
    if (!side || transposed_.contains(*side)) return;
    const auto [id, last] = *side;
    const Value& source = graph_[held_[id]];
    if (!contains(source.axes, last) || source.axes.back() == last || !fits(graph_, source.axes))
      return;
    const std::string name = recipe_.tensors[source.index].name + " transposed";
    const Named copy{id, joined(without(source.axes, {last}), {last})};
    transposed_[*side] = stored(add_map(name, {held_[id], copy.axes}, copy.axes.size() - 1), copy);
  }

  // A nest of one map, which the placing has not asked for. Returns its tensor.
  int add_map(const std::string& name, const Named& named, size_t items) {
    const int tensor = add_tensor(name, named, Recipe::Hold::stored);
    const auto first_column = named.axes.begin() + static_cast<int>(items);
    add_stage({.value = named.value,
               .items = {named.axes.begin(), first_column},
               .columns = {first_column, named.axes.end()}},
              {.text = name, .tensor = tensor}, named.axes);
    recipe_.nests.emplace_back();
    return tensor;
  }

  // A tensor that holds the value with just these axes, and not in a half type.
  int tensor_for(const std::string& name, Id id, const Axes& axes) {
    cut_.clear();
    id = cut(id, false);
    const int own = whole_tensor(id, axes);
    if (own >= 0 && !is_half(recipe_.tensors[own].type)) return own;
    const auto [entry, is_new] = made_.try_emplace({id, axes});
    if (is_new)
      entry->second =
          add_map(name, {id, axes}, leading_axes(graph_.program, graph_.extents_of(axes)));
    return entry->second;
  }

  // The tensor that a value is all of, with its axes in this order, or -1.
  [[nodiscard]] int whole_tensor(Id id, const Axes& axes) const {
    const Value& value = graph_[id];
    const Value& source = value.kind == Kind::read ? graph_[value.operands[0]] : value;
    const auto is_axis = [&](Id place) {
      return place == value.operands[0] || graph_[place].kind == Kind::axis;
    };
    const bool is_whole = source.kind == Kind::stored && source.reducer != Reducer::bits &&
                          value.axes == axes && source.axes.size() == axes.size() &&
                          std::ranges::all_of(value.operands, is_axis);
    return is_whole ? source.index : -1;
  }

  // A sort takes floats, int32 and int64.
  Id sortable(Id id) {
    const Type type = graph_[id].type;
    if (is_float(type)) return id;
    if (type != Type::u64)
      return graph_.convert(
          id, core::info(type).bytes < 4 || type == Type::i32 ? Type::i32 : Type::i64);
    return graph_.call(Function::bit_xor,
                       {graph_.convert(id, Type::i64), graph_.number(INT64_MIN, Type::i64)});
  }

  void add_ordered(const Placed& placed) {
    const Named& named = placed.named;
    const Value& value = graph_[named.value];
    const auto [before, over, after, extras] = graph_.sequence_of(value);
    const Axes rows = joined(before, over), elements = joined(rows, after);
    const std::string name = title_of(named);
    Recipe::Stage launched{.text = describe(graph_, name, named),
                           .kind = value.is_sort() ? Recipe::Kind::sort : Recipe::Kind::scan,
                           .is_exclusive = value.is_exclusive,
                           .is_reversed = value.is_reversed};
    Stage stage{.items = joined(before, value.into),
                .columns = after,
                .rows = rows,
                .name = name_of(named)};
    if (value.is_grouped()) {
      std::vector<Id> keys;
      for (const int axis : before) keys.push_back(graph_.axis(axis));
      std::ranges::copy(value.keys(), std::back_inserter(keys));
      launched.reads = {launched.key = key_of(keys, stage.items, rows)};
    }
    if (value.is_sort()) {
      const auto take = [&](const char* what, Id id, const Axes& axes) {
        return launched.reads.emplace_back(tensor_for(name + what, id, axes));
      };
      launched.sorted = take("'s elements", sortable(value.operands[0]), elements);
      if (!value.mask().empty())
        launched.counted = take("'s condition", graph_.all(value.mask()), elements);
      if (value.has_second()) launched.wanted = take("'s ranks", value.operands.back(), named.axes);
      stage.value = graph_.number(int64_t{0}, Type::i32);  // its kernels evaluate nothing
      launched.work = {{kSortWork, graph_.extents_of(elements)}};
    } else {
      cut_.clear();
      stage.reductions = {stage.value = beneath(named.value, true)};
    }
    launched.tensor = tensor_of_stage(name, placed);
    const int key =
        value.is_sort() && !staged_.on_cpu ? -1 : launched.key;  // a GPU sorts by that too
    add_stage(stage, launched, elements);
    recipe_.nests.push_back({.key = key});
    held_[named.value] = stored(launched.tensor, named);
  }

  int tensor_of_stage(const std::string& name, const Placed& placed) {
    if (placed.named.tensor < 0) return add_tensor(name, placed.named, placed.hold);
    const std::vector<int>& results = graph_.program.results();
    return recipe_.inputs +
           static_cast<int>(std::ranges::find(results, placed.named.tensor) - results.begin());
  }

  void add_reach(const Reach& reach) {
    Recipe::Reach made{reach.name, reach.range, reach.id.constant};
    for (const auto& [axis, step] : reach.id.terms)
      made.terms.push_back({graph_.axes[axis].extent, step});
    if (!contains(recipe_.reaches, made)) recipe_.reaches.push_back(made);
  }

  // A kernel works out an affine subscript in int32, and reads through any before it knows that it
  // may.
  void note_subscripts(const Value& value) {
    if (value.is(Function::inside)) recipe_.extents[value.index].is_read_anyway = true;
    if (value.kind != Kind::read && value.kind != Kind::valid) return;
    for (const Id place : value.operands) {
      if (!graph_[place].is(Function::inside)) continue;
      if (const auto affine = graph_.affine(place)) add_reach({"a subscript", -1, *affine});
    }
  }

  Id cut_product(const Placed& placed) {
    const auto side = side_of(placed);
    if (!side || !transposed_.contains(*side)) return beneath(placed.named.value, true);
    const Id whole = std::exchange(held_[side->first], transposed_[*side]);
    const Id product = beneath(placed.named.value, true);
    held_[side->first] = whole;
    return product;
  }

  // With what has a tensor read from it. What a nest keeps is there only for the nest's own rows.
  Id cut(Id id, bool has_own_rows) {
    if (has_own_rows && kept_.contains(id)) return kept_[id];
    if (held_.contains(id)) return held_[id];
    const std::pair key(id, has_own_rows && !kept_.empty());
    if (!cut_.contains(key)) {
      const Value& value = graph_[id];
      cut_[key] = beneath(
          id, key.second && !(value.kind == Kind::reduce && overlap(value.over, nest_.nest_rows)));
    }
    return cut_[key];
  }

  Id beneath(Id id, bool has_own_rows) {
    const Value& value = graph_[id];
    std::vector<Id> operands;
    for (const Id operand : value.operands) {
      bool is_same_row = has_own_rows;
      if (value.kind == Kind::read && operands.empty()) {
        const Places places = graph_.places_of(value);
        for (const int row : nest_.nest_rows)
          is_same_row &= places.contains(row) && places.at(row) == graph_.axis(row);
      }
      operands.push_back(cut(operand, is_same_row));
    }
    return value.kind == Kind::id ? operands[0] : graph_.rebuilt(id, operands);
  }

  // The tensor that has each row's segment. An id that has each of the rows' axes once is that.
  int key_of(std::vector<Id> keys, const Axes& segments, const Axes& rows) {
    cut_.clear();
    for (Id& key : keys) key = cut(key, false);
    const Type type = graph_[keys[0]].type;
    if (const int own = whole_tensor(keys[0], rows);
        own >= 0 && keys.size() == 1 && (type == Type::i32 || type == Type::i64))
      return own;

    Mask valid;
    Id segment = graph_.convert(keys[0], Type::i32);
    for (size_t k = 0; k < keys.size(); ++k) {
      const int extent = graph_.axes[segments[k]].extent;
      if (graph_[keys[k]].kind != Kind::axis) valid.push_back(graph_.valid(keys[k], extent));
      if (k == 0) continue;
      const Id size = graph_.convert(
          graph_.add({.kind = Kind::extent, .type = Type::i64, .index = extent}), Type::i32);
      segment = graph_.call(Function::add, {graph_.call(Function::multiply, {segment, size}),
                                            graph_.convert(keys[k], Type::i32)});
    }
    segment = graph_.call(Function::where,
                          {graph_.all(valid), segment, graph_.number(int64_t{-1}, Type::i32)});
    const auto [entry, is_new] = made_.try_emplace({segment, rows});
    if (!is_new) return entry->second;
    entry->second = add_map("each row's segment", {segment, rows}, rows.size());
    recipe_.tensors.back().row_axes = static_cast<int>(rows.size());
    return entry->second;
  }

  void add_placed(const Placed& placed, int key) {
    Named named = placed.named;
    const Id id = named.value;
    const std::vector<Id> grouped = grouped_in(placed);
    const Value& value = graph_[grouped.empty() ? id : grouped[0]];
    const bool is_kept = placed.hold == Recipe::Hold::kept;
    const std::string name = title_of(named);
    Recipe::Stage launched;
    for (const Id own : placed.reductions)
      launched.text += describe(graph_, graph_.names[own], {own, graph_[own].axes}) + "; ";
    launched.text += describe(graph_, name, named);
    Axes domain = named.axes;
    if (placed.is_packed) {
      named = packed(named);
      domain.pop_back();
      launched.text += ", as bits";
    }
    if (is_kept) named.axes = joined({nest_.block}, without(named.axes, nest_.nest_rows));
    launched.tensor = tensor_of_stage(name, {named, placed.hold});
    Stage stage = nest_;
    stage.name = name_of(placed.named);
    stage.is_compared = overlap(joined(grouped, {id}), compared_);
    cut_.clear();
    const bool is_product = value.is_tiled && !placed.is_copy;
    stage.value = placed.is_copy ? cut(id, true)
                  : is_product   ? cut_product(placed)
                                 : beneath(named.value, true);
    int items = leading_axes(graph_.program, graph_.extents_of(named.axes));
    const std::optional<int> chunked = placed.is_copy ? std::nullopt : chunked_axis(graph_, value);
    if (!grouped.empty()) {
      launched.kind = Recipe::Kind::segments;
      launched.key = key;
      for (const Id own : placed.reductions)
        stage.reductions = joined(stage.reductions, {cut(own, true)});
      stage.may_scatter = stage.block < 0 && !overlap(grouped, compared_);
      stage.rows = graph_.axes_of(value.keys());
      items = static_cast<int>(keys_of(graph_, value, named.axes).value().size());
    } else if (chunked) {
      launched.kind = Recipe::Kind::dense;
      stage.rows = {*chunked};
      launched.spans_blocks = stage.rows == nest_.nest_rows;
      if (is_one_row(value)) items = 0;
      if (is_summed_along_rows(value, *chunked)) stage.along = Along::rows;
    }
    if (is_product) {
      stage.product = product_axes(value, named.axes);
      const int64_t each =
          graph_.constant_size(without(value.over, stage.rows)).value_or(kFreeTerms);
      items = chunked ? 0 : static_cast<int>(named.axes.size() - stage.product->columns.size());
      stage.product->chunk = static_cast<int>(
          chunked ? std::bit_floor<uint64_t>(kProductChunk / each) : kLinesInLaunch);
      stage.along = Along::columns;
      launched.text += ", a matrix product";
    }
    if (stage.block >= 0 && launched.kind != Recipe::Kind::segments && !launched.spans_blocks)
      items = std::max(items, 1);
    stage.items.assign(named.axes.begin(), named.axes.begin() + items);
    stage.columns.assign(named.axes.begin() + items, named.axes.end());
    if (launched.kind != Recipe::Kind::map) {
      if (stage.reductions.empty()) stage.reductions = {stage.value};
      stage.inner = without(value.over, stage.rows);
      domain = joined(without(domain, value.into), stage.rows);
    }
    add_stage(stage, launched, domain);
    if (placed.is_copy) return;
    (is_kept ? kept_ : held_)[id] =
        stored(launched.tensor, placed.is_packed ? placed.named : named, placed.is_packed);
  }

  // Whether its one axis is better taken as columns than as items.
  static bool is_one_row(const Value& reduction) {
    return reduction.axes.size() == 1 && reduction.ends == reduction.axes;
  }

  // Its lanes then take the rows in turn. That orders them, so it depends on nothing but the value.
  [[nodiscard]] bool is_summed_along_rows(const Value& reduction, int rows) const {
    const Axes inner = without(reduction.over, {rows});
    if (graph_.constant_size(inner).value_or(kMostInner + 1) > kMostInner ||
        contiguous_axis(graph_, reduction, inner))
      return false;
    const int leading = leading_axes(graph_.program, graph_.extents_of(reduction.axes));
    const Axes columns(reduction.axes.begin() + (is_one_row(reduction) ? 0 : leading),
                       reduction.axes.end());
    return !suits(graph_, columns, reduction) &&
           (!is_wide(graph_, columns) || contains(graph_[reduction.operands[0]].along, rows));
  }

  // What its reductions take from each row: their operands, but for the keys.
  [[nodiscard]] std::vector<Id> lifted_by(const Stage& stage) const {
    std::vector<Id> lifted;
    for (const Id id : stage.reductions) {
      lifted = joined(joined(lifted, {graph_[id].operands[0]}), graph_[id].mask());
      if (graph_[id].has_second()) lifted = joined(lifted, {graph_[id].operands.back()});
    }
    return lifted;
  }

  void choose_loops(Stage& stage, Recipe::Kind kind) const {
    if (stage.product || stage.along == Along::rows || kind == Recipe::Kind::sort) return;
    const bool is_map = kind == Recipe::Kind::map;
    stage.along =
        direction(graph_, is_map ? std::vector{stage.value} : lifted_by(stage), stage.columns);
    if (kind == Recipe::Kind::scan) return;
    for (const Id id : stage.reductions) {
      if (contiguous_axis(graph_, graph_[id], stage.inner) &&
          !suits(graph_, stage.columns, graph_[id]))
        stage.along = Along::nested;
    }
    if (kind == Recipe::Kind::segments && staged_.on_cpu) {
      const core::Type type = graph_[graph_[stage.reductions[0]].operands[0]].type;
      stage.lifts_first = graph_.constant_size(stage.columns).value_or(kVector) <
                          (core::info(type).bytes < 8 ? kVector : kLeastVector);
    }
    if (stage.along == Along::items && !is_map && !stage.lifts_first) stage.along = Along::columns;
    stage.may_scatter &= stage.along != Along::nested && stage.inner.empty();
  }

  // What a stage needs, of which the keys of its reductions are no part.
  [[nodiscard]] std::vector<Id> needed_by(const Stage& stage, std::vector<Id> all) const {
    all = joined(all, {stage.value});
    std::set<Id> seen(all.begin(), all.end());
    for (auto at = seen.end(); at != seen.begin();) {
      if (!contains(stage.reductions, *--at))
        seen.insert(graph_[*at].operands.begin(), graph_[*at].operands.end());
    }
    return {seen.begin(), seen.end()};
  }

  // Counts the loads, functions and steps of reducers that one element of these takes.
  void count(std::vector<Id> open, const Recipe::Product& times,
             std::vector<Recipe::Work>& work) const {
    const size_t own = work.size();
    work.push_back({1, times});
    std::set<Id> seen;
    while (!open.empty()) {
      const Id id = open.back();
      open.pop_back();
      if (!seen.insert(id).second) continue;
      const Value& value = graph_[id];
      std::span operands = value.operands;
      if (value.kind == Kind::reduce) {
        Recipe::Product more = graph_.extents_of(value.over);
        more.insert(more.end(), times.begin(), times.end());
        count(value.operands, more, work);
        continue;
      }
      if (value.kind == Kind::read) {
        if (graph_[operands[0]].kind != Kind::stored) count({operands[0]}, times, work);
        operands = operands.subspan(1);
      }
      work[own].operations +=
          value.kind == Kind::stored || (!value.operands.empty() && !value.is(Function::promote));
      open.insert(open.end(), operands.begin(), operands.end());
    }
  }

  void add_stage(Stage stage, Recipe::Stage launched, const Axes& domain) {
    launched.items = graph_.extents_of(stage.items);
    launched.reads = joined({}, launched.reads);
    launched.columns = graph_.extents_of(stage.columns);
    launched.rows = graph_.extents_of(stage.rows);
    for (const Id id : needed_by(stage, lifted_by(stage))) {
      if (graph_[id].kind == Kind::stored)
        launched.reads = joined(launched.reads, {graph_[id].index});
      note_subscripts(graph_[id]);
    }
    launched.finishes_flat = std::ranges::none_of(needed_by(stage, {}), [&](Id id) {
      return graph_[id].operands.empty() && !graph_[id].axes.empty();
    });
    if (stage.product) {
      const Axes& over = graph_[stage.value].over;
      launched.work = {{0, graph_.extents_of(domain)},
                       {1, graph_.extents_of(joined(domain, over))}};
    } else if (launched.kind == Recipe::Kind::map) {
      count({stage.value}, graph_.extents_of(domain), launched.work);
    } else if (launched.kind != Recipe::Kind::sort) {
      launched.work = {{0, graph_.extents_of(domain)}};
      count(joined(lifted_by(stage), graph_[stage.reductions[0]].operands),
            graph_.extents_of(joined(domain, stage.inner)), launched.work);
    }
    choose_loops(stage, launched.kind);
    recipe_.stages.push_back(std::move(launched));
    staged_.stages.push_back(std::move(stage));
  }

  Staged staged_;
  Graph& graph_ = staged_.graph;
  Recipe& recipe_ = staged_.recipe;
  std::map<Id, Id> held_, kept_;  // the `stored` that stands for each
  std::map<std::pair<Id, bool>, Id> cut_;
  std::map<std::pair<Id, Axes>, int> made_;  // the tensors of add_map()
  std::map<std::pair<Id, int>, Id> transposed_;
  std::vector<Id> compared_;
  Stage nest_;  // what the stages of this nest share
  std::map<Id, std::string> names_;
};

}  // namespace

Staged cut_into_stages(const Program& typed, bool on_cpu, const Schedule::Lines& lines) {
  return Cutter(typed).run(on_cpu, lines);
}

// Lanes across items fetch a row's columns one by one, but do what those share in vectors too.
Along direction(const Graph& graph, const std::vector<Id>& values, const Axes& columns) {
  const int64_t width = graph.constant_size(columns).value_or(kVector);
  int64_t saved = -width;
  for (const Id id : graph.needed(values)) {
    const Value& value = graph[id];
    if (value.kind == Kind::reduce &&
        (value.reducer == Reducer::bits ||
         (contiguous_axis(graph, value, value.over) && !suits(graph, columns, value))))
      return Along::nested;
    if (overlap(value.axes, columns)) {
      saved -= value.kind == Kind::stored ? width : 0;
    } else if (value.kind == Kind::call && !value.axes.empty()) {
      saved += info(value.function).cost;
    }
  }
  return width < kLeastVector || (width < kVector && saved > 0) ? Along::items : Along::columns;
}

std::optional<int> contiguous_axis(const Graph& graph, const Value& reduction, const Axes& axes) {
  std::optional<int> found;
  for (const Id operand : reduction.operands) {
    for (const int axis : graph[operand].along) {
      if (contains(axes, axis) && graph.constant_size({axis}).value_or(kVector) >= kVector)
        found = axis;
    }
  }
  return found;
}

GpuLanes gpu_lanes(const Graph& graph, int axis) {
  const std::optional<int64_t> length = graph.constant_size({axis});
  if (!length) return {kNestedLanes, 1};
  const int64_t lanes = std::clamp<int64_t>(*length / kLeastVector, 1, kNestedLanes);
  return {static_cast<int>(std::bit_floor<uint64_t>(lanes)),
          *length % kLeastVector == 0 ? static_cast<int>(kLeastVector) : 1};
}

// All the threads must come to the same bits, whichever way round they combine.
int threads_for(const Graph& graph, const Value& reduction) {
  constexpr std::array kSymmetric = {Reducer::sum, Reducer::mean, Reducer::norm, Reducer::min,
                                     Reducer::max};
  const auto axis = contiguous_axis(graph, reduction, reduction.over);
  const bool is_shared = reduction.kind == Kind::reduce && axis &&
                         std::ranges::count(kSymmetric, reduction.reducer) > 0;
  return is_shared ? gpu_lanes(graph, *axis).count : 1;
}

Recipe outline(const Program& program) {
  Recipe recipe{.inputs = static_cast<int>(program.inputs.size()),
                .results = static_cast<int>(program.results().size())};
  for (const Extent& extent : program.extents)
    recipe.extents.push_back({extent.name, extent.given.value_or(-1), extent.least});
  for (const int input : program.inputs)
    recipe.tensors.push_back(tensor_of(program, program.tensors[input]));
  for (const int result : program.results()) {
    Tensor tensor = program.tensors[result];
    tensor.range = -1;  // where it serves as an id, that is a value of its own
    recipe.tensors.push_back(tensor_of(program, tensor));
  }
  return recipe;
}

}  // namespace segfold::formula
