#include "schedules/cuda/scalars.hpp"

#include "generators/algorithms/threads.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

class SplitVectors : public ir::IRMutator {
  using IRMutator::visit;

  static Expr lane_of(const std::string& name, Halide::Type type, int lane) {
    return ir::Variable::make(type.element_of(), name + ".lane" + std::to_string(lane));
  }

  static Expr whole(const std::string& name, Halide::Type type) {
    std::vector<Expr> lanes(type.lanes());
    for (int k = 0; k < type.lanes(); ++k) lanes[k] = lane_of(name, type, k);
    return ir::Shuffle::make_concat(lanes);
  }

  static ir::Stmt with_lanes(const std::string& name, const Expr& value, ir::Stmt body) {
    for (int k = value.type().lanes(); k-- > 0;) {
      body = ir::LetStmt::make(lane_of(name, value.type(), k).as<ir::Variable>()->name,
                               ir::extract_lane(value, k), body);
    }
    return body;
  }

  Expr visit(const ir::Call* call) override {
    if (call->name != kSameInVector) return IRMutator::visit(call);
    Expr value = mutate(call->args[0]);
    if (value.type().is_scalar()) return value;
    return ir::Broadcast::make(ir::extract_lane(value, 0), value.type().lanes());
  }

  ir::Stmt visit(const ir::LetStmt* let) override {
    const Halide::Type type = let->value.type();
    if (type.is_scalar()) return IRMutator::visit(let);
    return with_lanes(let->name, mutate(let->value),
                      mutate(ir::substitute(let->name, whole(let->name, type), let->body)));
  }

  // A lane may read another, so all are computed before any is stored.
  ir::Stmt visit(const ir::Store* store) override {
    const Halide::Type type = store->value.type();
    if (type.is_scalar() || !ir::is_const_one(store->predicate)) return IRMutator::visit(store);
    const std::string name = store->name + ".new";
    const Expr index = mutate(store->index);
    std::vector<ir::Stmt> stores;
    if (store->param.defined()) {
      stores = {ir::Store::make(store->name, whole(name, type), ir::simplify(index), store->param,
                                store->predicate, store->alignment)};
    }
    for (int k = 0; !store->param.defined() && k < type.lanes(); ++k) {
      stores.push_back(ir::Store::make(store->name, lane_of(name, type, k),
                                       ir::extract_lane(index, k), {}, ir::const_true(), {}));
    }
    return with_lanes(name, mutate(store->value), ir::Block::make(stores));
  }
};

}  // namespace

ir::Stmt split_vectors(const ir::Stmt& body) { return SplitVectors().mutate(body); }

}  // namespace segfold::gen
