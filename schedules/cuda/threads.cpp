#include "schedules/cuda/threads.hpp"

#include "generators/algorithms/threads.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

class MultiplyThreads : public ir::IRMutator {
 public:
  explicit MultiplyThreads(int count) : count_(count) {}

 private:
  using IRMutator::visit;

  static constexpr int kWarp = 32;

  ir::Stmt visit(const ir::For* loop) override {
    if (loop->for_type != ir::ForType::GPUThread || count_ == 1) return IRMutator::visit(loop);
    const ir::ScopedValue<Expr> inside(thread_, ir::Variable::make(Halide::Int(32), loop->name));
    return ir::For::make(loop->name, 0, loop->extent * count_, loop->for_type,
                         loop->partition_policy, loop->device_api,
                         mutate(ir::substitute(loop->name, thread_ / count_, loop->body)));
  }

  ir::Stmt visit(const ir::Store* store) override {
    ir::Stmt own = IRMutator::visit(store);
    if (!thread_.defined() || !store->param.defined()) return own;
    return ir::IfThenElse::make(thread_ % count_ == 0, own);
  }

  // Other groups of the warp may be elsewhere, so the mask names only this one.
  [[nodiscard]] Expr shuffled(const Expr& word, const Expr& distance) const {
    const Expr mask = ir::make_const(Halide::UInt(32), UINT32_MAX >> (kWarp - count_))
                      << Halide::cast<uint32_t>(thread_ & (kWarp - count_));
    return ir::Call::make(Halide::UInt(32), "llvm.nvvm.shfl.sync.bfly.i32",
                          {mask, Halide::cast<uint32_t>(word), distance, kWarp - 1},
                          ir::Call::Extern);
  }

  [[nodiscard]] Expr exchanged(const Expr& value, const Expr& distance) const {
    const Halide::Type type = value.type(), bits = Halide::UInt(type.bits());
    const Expr own = reinterpret(bits, value), low = cast(bits, shuffled(own, distance));
    if (type.bits() <= 32) return reinterpret(type, low);
    return reinterpret(type, (cast(bits, shuffled(own >> 32, distance)) << 32) | low);
  }

  Expr visit(const ir::Call* call) override {
    if (call->name == kOwnThread) return thread_ % count_;
    if (call->name == kOfOtherThread) return exchanged(mutate(call->args[0]), call->args[1]);
    return IRMutator::visit(call);
  }

  int count_;
  Expr thread_;
};

}  // namespace

ir::Stmt multiply_threads(const ir::Stmt& body, int count) {
  return MultiplyThreads(count).mutate(body);
}

}  // namespace segfold::gen
