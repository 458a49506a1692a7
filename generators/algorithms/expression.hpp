// A formula's expressions as Halide's. Whatever the ids hold, every read stays inside its tensor.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "generators/algorithms/fold.hpp"
#include "generators/algorithms/formula_reducers.hpp"
#include "generators/formula/stages.hpp"

namespace segfold::gen {

// What the kernels of a stage can read.
struct Sources {
  const formula::Staged& staged;
  const UserReducers& users;
  bool native_half;
  // Threads run side by side. So they take no branch, and a dense reduction's chunks take rows in
  // turn.
  bool in_step;
  std::map<int, Halide::Func> tensors;  // by their number in the recipe: (column, row), dense
  std::vector<Halide::Expr> extents;
  Halide::Expr first_row{};  // of the block

  [[nodiscard]] const formula::Graph& graph() const { return staged.graph; }
  [[nodiscard]] Halide::Expr product(std::span<const int> some) const;
  // The same size, which no specialisation makes a constant. Halide drops a promise of constant
  // bounds that it can prove, and then cannot infer them.
  [[nodiscard]] Halide::Expr as_bound(const Halide::Expr& size) const;
};

// One place in a loop nest: the axes that have a value there.
class Scope {
 public:
  // Nested reductions get up to `lanes` accumulators, and are listed in `nested`.
  Scope(const Sources& sources, const formula::Stage& stage, int lanes, std::vector<Nested>& nested)
      : sources_(&sources), stage_(&stage), lanes_(lanes), nested_(&nested) {}

  // `index` numbers the positions of these axes, in row-major order.
  void bind(const formula::Axes& axes, const Halide::Expr& index);
  // Takes each id of a grouped reduction to be its axis, so that it is not read.
  void assume(const formula::Value& grouped);
  // Lets so many threads, of which this is one, share the reductions that have a lane for each.
  void share(int threads, const Halide::Expr& own) {
    threads_ = threads;
    own_thread_ = own;
  }
  // Gives a value, until an axis is bound.
  void give(formula::Id id, const Halide::Expr& value) { known_[id] = value; }
  [[nodiscard]] Halide::Expr position(int axis) const;

  // These share their parts, so whoever defines a function with one first takes out what is common.
  [[nodiscard]] Halide::Expr value(formula::Id id) const;
  [[nodiscard]] Halide::Expr holds(const formula::Mask& mask) const;

  // The state of a reduction's elements along `axes`. If there is a `part`, the first of those
  // axes runs only over that, which has at most `longest` positions.
  [[nodiscard]] State reduce(const formula::Value& reduction, const formula::Axes& axes,
                             const std::optional<Range>& part = {}, int longest = 0) const;

 private:
  struct Run {
    formula::Axes axes;
    Halide::Expr index;
  };
  // One of a tensor's subscripts.
  struct Subscript {
    Halide::Expr index;
    int axis = -1;  // if it is just that
  };
  struct Loops;

  [[nodiscard]] const formula::Graph& graph() const { return sources_->graph(); }
  void set(int axis, const Halide::Expr& index);
  [[nodiscard]] Halide::Expr extent_of(int axis) const;
  [[nodiscard]] std::optional<Halide::Expr> affine(formula::Id place) const;
  [[nodiscard]] Subscript subscript(formula::Id place, int axis) const;
  [[nodiscard]] const Run* run_at(std::span<const Subscript> subscripts) const;
  [[nodiscard]] Halide::Expr flatten(std::span<const Subscript> subscripts,
                                     std::span<const int> shape) const;
  [[nodiscard]] Halide::Expr load(int number, std::span<const Subscript> subscripts) const;
  [[nodiscard]] Halide::Expr read(const formula::Value& source,
                                  const formula::Places& places) const;
  [[nodiscard]] Halide::Expr compute(const formula::Value& value) const;

  [[nodiscard]] State lifted(const formula::Value& reduction, const FormulaReducer& reducer) const;
  [[nodiscard]] int lanes_along(int axis, bool is_shared) const;
  [[nodiscard]] bool lies_along(const formula::Value& reduction, int axis) const;
  [[nodiscard]] State loop(const formula::Value& reduction, const FormulaReducer& reducer,
                           Loops loops) const;

  const Sources* sources_;
  const formula::Stage* stage_;
  int lanes_;
  std::vector<Nested>* nested_;
  int threads_ = 1;
  Halide::Expr own_thread_ = 0;
  bool is_within_vector_ = false;
  int64_t copies_ = 1;  // of this place, by unrolling
  std::map<int, Halide::Expr> axes_;
  std::vector<Run> runs_;
  std::map<formula::Id, Halide::Expr> assumed_;
  mutable std::map<formula::Id, Halide::Expr> known_;
};

// For the elements along `axes`, or with `long_chain` for any number of them.
FormulaReducer reducer_of(const Sources& sources, const formula::Value& reduction,
                          const formula::Axes& axes, bool long_chain = false);

// Casts each plane to the type of the other state's.
State cast_like(State state, const State& other);

// The same state. Halide repeats an update only if it names its loop, which a count need not.
State once_for_each(const Halide::Expr& position, State state);

}  // namespace segfold::gen
