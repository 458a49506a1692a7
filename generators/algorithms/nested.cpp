// The part of Scope that reduces: a few elements as one expression, and more in a loop.
#include <set>

#include "generators/algorithms/expression.hpp"
#include "generators/algorithms/threads.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;
using Halide::RDom;
namespace ir = Halide::Internal;

constexpr int64_t kMostUnrolled = 8;
constexpr int64_t kMostCopies = 32;

// The loop variables that expressions use.
class Variables : public ir::IRGraphVisitor {
 public:
  std::map<std::string, Expr> found;

 private:
  using IRGraphVisitor::visit;
  void visit(const ir::Variable* variable) override {
    if (!variable->param.defined() && !bound_.contains(variable->name))
      found[variable->name] = variable;
  }
  void visit(const ir::Let* let) override {
    bound_.insert(let->name);
    IRGraphVisitor::visit(let);
  }

  std::set<std::string> bound_;
};

}  // namespace

struct Scope::Loops {
  std::vector<int> axes;
  std::optional<Range> part;  // of the first
  Expr longest;               // of the first
  int lanes = 1;              // along the first
  int pack = 1;               // as in formula::GpuLanes
  bool is_shared = false;     // each lane is a thread
};

State Scope::lifted(const formula::Value& reduction, const FormulaReducer& reducer) const {
  const formula::Axes& reduced = reduction.over;
  State state = reducer.lift(value(reduction.operands[0]),
                             reduction.has_second() ? value(reduction.operands.back())
                             : reduced.empty()      ? Expr(0)
                                                    : position(reduced[0]));
  const Expr counts = holds(reduction.mask());
  for (size_t i = 0; i < state.size(); ++i) {
    state[i] = ir::common_subexpression_elimination(select(counts, state[i], reducer.identity[i]));
  }
  return state;
}

// The accumulators along an axis. They depend on its extent alone, so a sum has the same bits in
// every stage that computes it.
int Scope::lanes_along(int axis, bool is_shared) const {
  if (sources_->in_step) return lanes_ > 1 || is_shared ? gpu_lanes(graph(), axis).count : 1;
  const std::optional<int64_t> length = ir::as_const_int(extent_of(axis));
  if (!length) return lanes_;
  if (*length < lanes_) return 1;
  return *length % lanes_ > *length / 4 ? lanes_ / 2 : lanes_;
}

// Vectors go to the innermost reduction that runs along memory.
bool Scope::lies_along(const formula::Value& reduction, int axis) const {
  const auto is_deeper = [&](formula::Id id) {
    const formula::Value& inner = graph()[id];
    return inner.kind == formula::Value::Kind::reduce &&
           contiguous_axis(graph(), inner, inner.over);
  };
  return !is_within_vector_ && contiguous_axis(graph(), reduction, {axis}) &&
         std::ranges::none_of(graph().needed(reduction.operands), is_deeper);
}

State Scope::reduce(const formula::Value& reduction, const formula::Axes& axes,
                    const std::optional<Range>& part, int longest) const {
  const FormulaReducer reducer = reducer_of(*sources_, reduction, part ? formula::Axes() : axes);
  if (axes.empty()) return lifted(reduction, reducer);
  if (part)
    return loop(reduction, reducer,
                {axes, part, longest, (longest > formula::kWordBits ? 2 : 1) * lanes_});

  // Unrolled or not, the last axis runs fastest.
  const formula::Axes reversed(axes.rbegin(), axes.rend());
  int first = axes.back();
  for (const int axis : axes) first = lanes_along(axis, threads_ > 1) > 1 ? axis : first;
  const bool is_shared = threads_ > 1 && threads_for(graph(), reduction) == threads_ &&
                         lanes_along(first, true) == threads_ && lies_along(reduction, first);
  const int lanes = lanes_along(first, is_shared);
  const int pack = sources_->in_step ? gpu_lanes(graph(), first).pack : 1;
  const int64_t size = graph().constant_size(axes).value_or(kMostUnrolled + 1);
  if (lanes > 1 || size > kMostUnrolled || size * copies_ > kMostCopies)
    return loop(reduction, reducer,
                {formula::joined({first}, reversed), {}, extent_of(first), lanes, pack, is_shared});
  State state = reducer.identity;
  for (int index = 0; index < size; ++index) {
    Scope each = *this;
    each.copies_ *= size;
    each.bind(axes, index);
    state = reducer.combine(state, each.lifted(reduction, reducer));
  }
  return state;
}

State Scope::loop(const formula::Value& reduction, const FormulaReducer& reducer,
                  Loops loops) const {
  // The variables around the reduction become its arguments.
  Scope own = *this;
  Variables around;
  std::vector<Expr*> known;
  for (auto& [axis, index] : own.axes_) known.push_back(&index);
  for (Run& run : own.runs_) known.push_back(&run.index);
  for (auto& [id, index] : own.assumed_) known.push_back(&index);
  known.push_back(&own.own_thread_);
  if (loops.part) known.insert(known.end(), {&loops.part->first, &loops.part->count});
  for (const Expr* index : known) index->accept(&around);
  const Halide::Var lane;
  std::vector<Expr> inner = {lane};
  std::vector<Expr> outer = {0};
  for (const auto& [name, variable] : around.found) {
    outer.push_back(variable);
    inner.push_back(Halide::Var());
    for (Expr* index : known) *index = ir::graph_substitute(name, inner.back(), *index);
  }

  Nested made{Halide::Func("nested")};
  const auto at = [&](const Expr& which) {
    inner[0] = which;
    return made.partial(inner);
  };
  define(at(lane), reducer.identity);
  made.is_along_memory = loops.lanes > 1 && (loops.part || lies_along(reduction, loops.axes[0]));
  own.is_within_vector_ |= made.is_along_memory;
  const Range whole = loops.part.value_or(Range{0, loops.longest});
  // `most` bounds `count`, which may differ from item to item.
  const auto update = [&](const Expr& first, const Expr& count, const Expr& most, bool is_rest) {
    const int lanes = is_rest ? 1 : loops.lanes, pack = is_rest ? 1 : loops.pack;
    Halide::Region region = {{0, ir::simplify(loops.part ? most : count)}};
    if (ir::is_const_zero(region[0].extent)) return;
    if (pack > 1) region.insert(region.begin(), {0, pack});
    const int step = pack > 1 ? 1 : 0;
    for (const int axis : std::span(loops.axes).subspan(1)) region.emplace_back(0, extent_of(axis));
    RDom domain(region);
    if (loops.part) domain.where(domain[step] < count);
    if (loops.is_shared && is_rest) domain.where(own.own_thread_ == 0);
    const Expr which = lanes == loops.lanes && !loops.is_shared ? Expr(lane) : Expr(0);
    const Expr place = lanes == 1 ? 0 : loops.is_shared ? own.own_thread_ : which;
    Scope each = own;
    each.set(loops.axes[0],
             first + (domain[step] * lanes + place) * pack + (pack > 1 ? Expr(domain[0]) : 0));
    for (size_t k = 1; k < loops.axes.size(); ++k)
      each.set(loops.axes[k], domain[step + static_cast<int>(k)]);
    State offered = each.lifted(reduction, reducer);
    for (int k = 0; k < domain.dimensions(); ++k) offered = once_for_each(domain[k], offered);
    define(at(which), reducer.combine(values(at(which)), offered));
    if (made.step) return;
    made.step = domain[step];
    made.step_count = ir::as_const_int(region[step].extent);
    if (pack > 1) made.pack = domain[0];
  };
  const int taken = loops.lanes * loops.pack;
  const Expr rest = whole.count % taken;
  update(whole.first, whole.count / taken, loops.longest / taken, false);
  update(whole.first + whole.count - rest, rest, taken - 1, true);
  for (int half = loops.lanes / 2; half > 0; half /= 2) {
    if (loops.is_shared) {
      const State held = values(at(0));
      define(at(0), reducer.combine(held, of_other_thread(held, half)));
      continue;
    }
    const RDom pair(0, half);
    const State upper = values(at(pair + half));
    define(at(pair), reducer.combine(values(at(pair)), upper));
    made.halvings.push_back(pair.x);
    made.lane = lane;
  }
  nested_->push_back(made);
  return values(made.partial(outer));
}

}  // namespace segfold::gen
