#include "generators/compiler/detach.hpp"

#include <stdexcept>

namespace segfold::gen {
namespace {

using Halide::Expr;
namespace ir = Halide::Internal;

class ReplaceRuntime : public ir::IRMutator {
  using IRMutator::visit;

  // These name the module's state and source, which the runtime keeps in their place.
  ir::Stmt visit(const ir::LetStmt* let) override {
    if (let->name == "cuda" || let->name == "opencl") return mutate(let->body);
    return IRMutator::visit(let);
  }

  Expr visit(const ir::Call* call) override {
    const std::string& name = call->name;
    if (name == "halide_cuda_run" || name == "halide_opencl_run") {
      std::vector<Expr> arguments = call->args;
      arguments[0] = ir::Variable::make(Halide::Handle(), "__user_context");
      return ir::Call::make(call->type, "sgf_launch_grid", arguments, ir::Call::Extern);
    }
    if (name == "halide_copy_to_device" || name.ends_with("_initialize_kernels") ||
        call->is_intrinsic(ir::Call::register_destructor) ||
        name == ir::Call::buffer_set_device_dirty) {
      return 0;
    }
    if (call->call_type == ir::Call::Extern && name.starts_with("halide_")) {
      throw std::logic_error("a schedule needs " + name + " from Halide's runtime");
    }
    return IRMutator::visit(call);
  }
};

}  // namespace

Detached detach(const Halide::Module& module) {
  Detached detached{module.functions().back(), ""};
  detached.host.body = ReplaceRuntime().mutate(detached.host.body);
  for (const Halide::Buffer<>& buffer : module.buffers()) {
    if (!buffer.name().ends_with("_gpu_source_kernels")) continue;
    const std::string text(static_cast<const char*>(buffer.data()), buffer.size_in_bytes());
    detached.source = text.substr(0, text.find('\0'));
  }
  return detached;
}

}  // namespace segfold::gen
