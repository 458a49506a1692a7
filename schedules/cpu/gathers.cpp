#include "schedules/cpu/gathers.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

constexpr int kMostIndexNodes = 40;

// Whether an index is a little arithmetic on integers, some of which are loaded.
class IsCheap : public ir::IRGraphVisitor {
 public:
  explicit IsCheap(const Expr& index) { IsCheap::include(index); }
  explicit operator bool() const { return nodes_ <= kMostIndexNodes; }

 private:
  using IRGraphVisitor::include;
  void include(const Expr& e) override {
    if (e.type().is_scalar() || nodes_ > kMostIndexNodes) return;
    const auto* load = e.as<ir::Load>();
    const bool is_dear = e.type().is_float() || e.as<ir::Variable>() != nullptr ||
                         e.as<ir::Reinterpret>() != nullptr ||
                         e.as<ir::VectorReduce>() != nullptr ||
                         (load != nullptr && !ir::is_const_one(load->predicate));
    nodes_ += is_dear ? kMostIndexNodes + 1 : 1;
    IRGraphVisitor::include(e);
  }

  int nodes_ = 0;
};

// Puts the cheap vectors in place of their names.
class Expand : public ir::IRMutator {
 public:
  explicit Expand(const ir::Scope<Expr>& vectors) : vectors_(vectors) {}

 private:
  using IRMutator::visit;
  Expr visit(const ir::Variable* variable) override {
    const Expr* value = vectors_.find(variable->name);
    return value != nullptr && IsCheap(*value) ? *value : variable;
  }

  const ir::Scope<Expr>& vectors_;
};

// One lane of a cheap vector. Halide's own extract_lane() fails on some vectors of vectors.
class Lane : public ir::IRMutator {
 public:
  explicit Lane(int lane) : lane_(lane) {}
  using IRMutator::mutate;
  Expr mutate(const Expr& e) override { return e.type().is_scalar() ? e : IRMutator::mutate(e); }

 private:
  using IRMutator::visit;
  [[nodiscard]] Expr repeated(const Expr& part) const {
    return Lane(lane_ % part.type().lanes()).mutate(part);
  }
  Expr visit(const ir::Broadcast* op) override { return repeated(op->value); }
  Expr visit(const ir::Ramp* op) override {
    return repeated(op->base) + repeated(op->stride) * (lane_ / op->base.type().lanes());
  }
  Expr visit(const ir::Shuffle* op) override {
    int lane = op->indices[lane_];
    const Expr* part = op->vectors.data();
    while (lane >= part->type().lanes()) lane -= part++->type().lanes();
    return Lane(lane).mutate(*part);
  }
  Expr visit(const ir::Cast* op) override { return cast(op->type.element_of(), mutate(op->value)); }
  Expr visit(const ir::Load* op) override {
    return ir::Load::make(op->type.element_of(), op->name, mutate(op->index), op->image, op->param,
                          ir::const_true(), {});
  }
  Expr visit(const ir::Call* op) override {
    return ir::Call::make(op->type.element_of(), op->name, mutate_with_changes(op->args).first,
                          op->call_type);
  }

  int lane_;
};

// Takes the clamps off each ramp, and notes when they change no lane.
class Unclamp : public ir::IRMutator {
 public:
  Expr changes_nothing = ir::const_true();

 private:
  using IRMutator::visit;

  template <class Op>
  Expr visit_bound(const Op* op, bool is_upper) {
    Expr a = ir::simplify(mutate(op->a));
    const auto* ramp = a.as<ir::Ramp>();
    const auto* bound = op->b.template as<ir::Broadcast>();
    if (ramp == nullptr || bound == nullptr || !ir::is_const_one(ramp->stride) ||
        !bound->value.type().is_scalar())
      return op;
    changes_nothing = changes_nothing && (is_upper ? ramp->base <= bound->value - (ramp->lanes - 1)
                                                   : ramp->base >= bound->value);
    return a;
  }
  Expr visit(const ir::Min* op) override { return visit_bound(op, true); }
  Expr visit(const ir::Max* op) override { return visit_bound(op, false); }
  Expr visit(const ir::Load* load) override { return load; }
};

class SplitGathers : public ir::IRMutator {
  using IRMutator::visit;

  template <class Let>
  auto visit_let(const Let* let) {
    const bool is_index = let->value.type().is_vector() && !let->value.type().is_float();
    const ir::ScopedBinding<Expr> bound(is_index, vectors_, let->name,
                                        is_index ? expanded(let->value) : Expr());
    return IRMutator::visit(let);
  }
  Expr visit(const ir::Let* let) override { return visit_let(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return visit_let(let); }

  [[nodiscard]] Expr expanded(const Expr& e) const { return Expand(vectors_).mutate(e); }

  Expr visit(const ir::Load* load) override {
    if (load->type.is_scalar() || !load->param.defined() || !ir::is_const_one(load->predicate))
      return IRMutator::visit(load);
    Expr index = expanded(load->index);
    if (index.as<ir::Ramp>() != nullptr && index.as<ir::Ramp>()->base.type().is_scalar())
      return load;
    if (!IsCheap(index)) return IRMutator::visit(load);
    index = ir::substitute_in_all_lets(index);
    Unclamp clamps;
    const Expr dense = ir::simplify(clamps.mutate(index));
    if (ir::is_const_one(clamps.changes_nothing) || dense.as<ir::Ramp>() == nullptr)
      return in_runs(load, index);
    const Expr whole = ir::Load::make(load->type, load->name, dense, load->image, load->param,
                                      load->predicate, {});
    return ir::Call::make(load->type, ir::Call::if_then_else,
                          {clamps.changes_nothing, whole, in_runs(load, index)},
                          ir::Call::PureIntrinsic);
  }

  static Expr in_runs(const ir::Load* load, const Expr& index) {
    std::vector<std::pair<Expr, int>> runs;
    for (int lane = 0; lane < load->type.lanes(); ++lane) {
      const Expr at = ir::simplify(Lane(lane).mutate(index));
      if (lane > 0 && ir::is_const(ir::simplify(at - runs.back().first), runs.back().second)) {
        ++runs.back().second;
      } else {
        runs.emplace_back(at, 1);
      }
    }
    std::vector<Expr> parts;
    for (const auto& [first, count] : runs) {
      const Expr at = count == 1 ? first : ir::Ramp::make(first, ir::make_one(first.type()), count);
      parts.push_back(ir::Load::make(load->type.with_lanes(count), load->name, at, load->image,
                                     load->param, ir::const_true(count), {}));
    }
    return ir::Shuffle::make_concat(parts);
  }

  ir::Scope<Expr> vectors_;
};

}  // namespace

ir::Stmt split_gathers(const ir::Stmt& body) { return SplitGathers().mutate(body); }

}  // namespace segfold::gen
