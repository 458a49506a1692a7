#include "schedules/cuda/products.hpp"

namespace segfold::gen {
namespace {

namespace ir = Halide::Internal;

class RoundProducts : public ir::IRMutator {
  using IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    const ir::ScopedValue<bool> device(on_cuda_,
                                       on_cuda_ || loop->device_api == Halide::DeviceAPI::CUDA);
    return IRMutator::visit(loop);
  }

  Halide::Expr visit(const ir::Call* call) override {
    if (!on_cuda_ || !call->is_intrinsic(ir::Call::strict_mul)) return IRMutator::visit(call);
    return ir::Call::make(call->type,
                          call->type.bits() == 64 ? "llvm.nvvm.mul.rn.d" : "llvm.nvvm.mul.rn.f",
                          {mutate(call->args[0]), mutate(call->args[1])}, ir::Call::PureExtern);
  }

  bool on_cuda_ = false;
};

}  // namespace

ir::Stmt round_products(const ir::Stmt& body) { return RoundProducts().mutate(body); }

}  // namespace segfold::gen
