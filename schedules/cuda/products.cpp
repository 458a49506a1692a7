#include "schedules/cuda/products.hpp"

#include "generators/algorithms/threads.hpp"
#include "schedules/cuda/device_mutator.hpp"

namespace segfold::gen {
namespace {

namespace ir = Halide::Internal;

class RoundProducts : public DeviceMutator<Halide::DeviceAPI::CUDA> {
 public:
  explicit RoundProducts(bool fuses_terms) : fuses_terms_(fuses_terms) {}

 private:
  using DeviceMutator::visit;

  // Their sum, if the term is a product, or that or 0. An accumulator is never -0.
  Halide::Expr fused(const Halide::Expr& held, const Halide::Expr& term) {
    const auto* load = held.as<ir::Load>();
    if (load == nullptr || load->param.defined()) return {};
    if (const auto* masked = term.as<ir::Select>()) {
      const Halide::Expr sum =
          ir::is_const_zero(masked->false_value) ? fused(held, masked->true_value) : Halide::Expr();
      return sum.defined() ? select(mutate(masked->condition), sum, held) : sum;
    }
    const auto* product = ir::Call::as_intrinsic(term, {ir::Call::strict_mul});
    if (product == nullptr) return {};
    return ir::Call::make(term.type(), term.type().bits() == 64 ? "llvm.fma.f64" : "llvm.fma.f32",
                          {mutate(product->args[0]), mutate(product->args[1]), held},
                          ir::Call::PureExtern);
  }

  Halide::Expr visit(const ir::Call* call) override {
    if (on_device() && call->name == kPowerOfTwo) {
      return ir::Call::make(call->type, "llvm.nvvm.ex2.approx.f", {mutate(call->args[0])},
                            ir::Call::PureExtern);
    }
    if (on_device() && fuses_terms_ && call->is_intrinsic(ir::Call::strict_add)) {
      if (Halide::Expr sum = fused(call->args[0], call->args[1]); sum.defined()) return sum;
    }
    if (!on_device() || !call->is_intrinsic(ir::Call::strict_mul)) return IRMutator::visit(call);
    return ir::Call::make(call->type,
                          call->type.bits() == 64 ? "llvm.nvvm.mul.rn.d" : "llvm.nvvm.mul.rn.f",
                          {mutate(call->args[0]), mutate(call->args[1])}, ir::Call::PureExtern);
  }

  bool fuses_terms_;
};

}  // namespace

ir::Stmt round_products(const ir::Stmt& body, bool fuses_terms) {
  return RoundProducts(fuses_terms).mutate(body);
}

}  // namespace segfold::gen
