#include "generators/lowering/lower.hpp"

#include "generators/lowering/tuples.hpp"
#include "schedules/cpu/gathers.hpp"
#include "schedules/cpu/prefetch.hpp"
#include "schedules/cuda/accesses.hpp"
#include "schedules/cuda/products.hpp"
#include "schedules/cuda/rewrite.hpp"
#include "schedules/cuda/scalars.hpp"
#include "schedules/cuda/threads.hpp"

namespace segfold::gen {
namespace {

using Halide::Target;
namespace ir = Halide::Internal;

// Halide refuses to generate a division by what it has found to be 0. A product gives the same.
class DivideByZero : public ir::IRMutator {
  using IRMutator::visit;

  Halide::Expr visit(const ir::Call* call) override {
    if (!call->is_intrinsic(ir::Call::strict_div) || !ir::is_const_zero(call->args[1]))
      return IRMutator::visit(call);
    return ir::Call::make(call->type, ir::Call::strict_mul,
                          {mutate(call->args[0]), call->type.max()}, ir::Call::PureIntrinsic);
  }
};

// As a lowering pass, it sees GPU kernels before they are compiled.
class ApplyDirectives : public ir::IRMutator {
 public:
  ApplyDirectives(Directives directives, bool gpu)
      : directives_(std::move(directives)), gpu_(gpu) {}
  using IRMutator::mutate;

  ir::Stmt mutate(const ir::Stmt& lowered) override {
    ir::Stmt body = DivideByZero().mutate(remove_tuple_markers(lowered));
    if (directives_.splits_vectors) body = split_vectors(body);
    if (gpu_) body = widen_accesses(atomics_as_additions(body), directives_.aligned);
    if (directives_.rounds_products) body = round_products(body, directives_.fuses_terms);
    for (const Unroll& unroll : directives_.unrolls) body = unroll_steps(body, unroll);
    if (gpu_) body = multiply_threads(body, directives_.threads);
    if (directives_.splits_gathers) body = split_gathers(body);
    for (const Prefetch& prefetch : directives_.prefetches) body = add_prefetch(body, prefetch);
    return body;
  }

 private:
  Directives directives_;
  bool gpu_;
};

// As the last pass, it ends the lowering by throwing the loops. Halide would go on to compile them
// for a GPU, and takes longer to start on that than all its passes do.
class ThrowLoops : public ir::IRMutator {
 public:
  struct Loops : std::exception {
    ir::Stmt body;
  };
  using IRMutator::mutate;

  ir::Stmt mutate(const ir::Stmt& lowered) override {
    Loops loops;
    loops.body = lowered;
    throw std::move(loops);
  }
};

ir::Stmt loops_of(Halide::Pipeline pipeline, const std::vector<Halide::Argument>& arguments,
                  const std::string& name, const Target& target) try {
  pipeline.add_custom_lowering_pass(new ThrowLoops);
  pipeline.compile_to_module(arguments, name, target);
  throw std::logic_error("Halide ran no custom pass");
} catch (const ThrowLoops::Loops& loops) {
  return loops.body;
}

}  // namespace

void direct(Halide::Pipeline pipeline, const Directives& directives, bool gpu) {
  mark_tuple_updates(pipeline);
  pipeline.add_custom_lowering_pass(new ApplyDirectives(directives, gpu));
}

Lowered lower_kernel(const Halide::Pipeline& pipeline,
                     const std::vector<Halide::Argument>& arguments, const std::string& name,
                     const Target& target, const Directives& directives) {
  Halide::Pipeline own(pipeline.outputs());
  direct(own, directives, target.has_gpu_feature());
  Target exact = target;
  exact.set_features({Target::NoRuntime, Target::NoAsserts, Target::NoBoundsQuery,
                      Target::LargeBuffers, Target::UserContext});
  exact.set_feature(Target::StrictFloat, directives.strict_floats);

  using Halide::Argument;
  std::vector<Argument> all = {
      {"__user_context", Argument::InputScalar, Halide::type_of<const void*>(), 0, {}}};
  all.insert(all.end(), arguments.begin(), arguments.end());
  for (const Halide::Func& output : own.outputs()) {
    for (const Halide::OutputImageParam& buffer : output.output_buffers())
      all.push_back({buffer.name(),
                     Argument::OutputBuffer,
                     buffer.type(),
                     static_cast<uint8_t>(buffer.dimensions()),
                     {}});
  }
  const ir::Stmt body = loops_of(own, arguments, name, exact);
  return {{name, all, body, Halide::LinkageType::ExternalPlusArgv}, exact, directives};
}

bool has_native_half(const Target& target) {
  if (target.has_gpu_feature()) return target.has_feature(Target::CUDA);
  return target.has_feature(Target::F16C) || target.has_feature(Target::ARMFp16);
}

}  // namespace segfold::gen
