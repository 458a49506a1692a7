#include "schedules/cuda/products.hpp"

#include "schedules/cuda/device_mutator.hpp"

namespace segfold::gen {
namespace {

namespace ir = Halide::Internal;

class RoundProducts : public DeviceMutator<Halide::DeviceAPI::CUDA> {
  using DeviceMutator::visit;

  Halide::Expr visit(const ir::Call* call) override {
    if (!on_device() || !call->is_intrinsic(ir::Call::strict_mul)) return IRMutator::visit(call);
    return ir::Call::make(call->type,
                          call->type.bits() == 64 ? "llvm.nvvm.mul.rn.d" : "llvm.nvvm.mul.rn.f",
                          {mutate(call->args[0]), mutate(call->args[1])}, ir::Call::PureExtern);
  }
};

}  // namespace

ir::Stmt round_products(const ir::Stmt& body) { return RoundProducts().mutate(body); }

}  // namespace segfold::gen
