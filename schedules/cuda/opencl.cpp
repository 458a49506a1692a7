#include "schedules/cuda/opencl.hpp"

#include <bit>

#include "schedules/cuda/device_mutator.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

class ExactFloats : public DeviceMutator<Halide::DeviceAPI::OpenCL> {
  using DeviceMutator::visit;

  Expr visit(const ir::FloatImm* constant) override {
    if (!on_device() || constant->type.bits() != 64) return constant;
    return Halide::reinterpret<double>(Expr(std::bit_cast<uint64_t>(constant->value)));
  }

  Expr visit(const ir::Call* call) override {
    if (!on_device() || !call->is_strict_float_intrinsic()) return IRMutator::visit(call);
    return mutate(ir::unstrictify_float(call));
  }
};

}  // namespace

ir::Stmt exact_floats_for_opencl(const ir::Stmt& body) { return ExactFloats().mutate(body); }

}  // namespace segfold::gen
