#include "generators/lowering/code.hpp"

#include <cstdlib>
#include <map>
#include <stdexcept>

#include "schedules/cuda/rewrite.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;
using Halide::Target;
namespace ir = Halide::Internal;

// LLVM would turn a minimum with a loaded value into a branch, which the data makes unpredictable.
// In PTX it would fuse products into sums even under strict floats, and let ptxas do so, and then
// two kernels could differ on one value, such as a maximum and its gradient's test for it. Halide
// reads this once, before it first generates code.
void configure_llvm() { setenv("HL_LLVM_ARGS", "-x86-cmov-converter=false -nvptx-fma-level=0", 1); }

class ReplaceRuntime : public ir::IRMutator {
 public:
  std::set<std::string> entries;  // those that were launched

 private:
  using IRMutator::visit;

  Expr visit(const ir::Call* call) override {
    const std::string& name = call->name;
    if (name == "halide_cuda_run" || name == "halide_opencl_run") {
      std::vector<Expr> arguments = call->args;
      arguments[0] = ir::Variable::make(Halide::Handle(), "__user_context");
      entries.insert(arguments[1].as<ir::StringImm>()->value);
      return ir::Call::make(call->type, "sgf_launch_grid", arguments, ir::Call::Extern);
    }
    if (name == "halide_copy_to_device" || call->is_intrinsic(ir::Call::register_destructor) ||
        name == ir::Call::buffer_set_device_dirty) {
      return 0;
    }
    if (call->call_type == ir::Call::Extern && name.starts_with("halide_")) {
      throw std::logic_error("a schedule needs " + name + " from Halide's runtime");
    }
    return IRMutator::visit(call);
  }
};

// Compiles the GPU loops of kernels that have one target, into one source.
class Offload : public ir::IRVisitor {
 public:
  explicit Offload(const std::vector<const Lowered*>& kernels) {
    std::vector<ir::Stmt> marked;
    marked.reserve(kernels.size());
    for (const Lowered* kernel : kernels)
      marked.push_back(ir::ProducerConsumer::make_produce("kernel", kernel->function.body));
    const Target& target = kernels.front()->target;
    const ir::Stmt all = ir::Block::make(marked);
    (target.has_gpu_feature() ? ir::inject_gpu_offload(all, target) : all).accept(this);
  }

  std::vector<ir::Stmt> hosts;  // what is left of each kernel
  std::string source;

 private:
  using IRVisitor::visit;

  void visit(const ir::ProducerConsumer* mark) override { hosts.push_back(mark->body); }

  void visit(const ir::Variable* variable) override {
    const Halide::Buffer<>& text = variable->image;
    if (!text.defined() || !text.name().ends_with("_gpu_source_kernels")) return;
    source.assign(static_cast<const char*>(text.data()), text.size_in_bytes());
    source.resize(std::min(source.find('\0'), source.size()));
  }
};

// The PTX, without its other entries.
std::string with_entries(const std::string& ptx, const std::set<std::string>& entries) {
  const std::string_view begin = "\t// .globl\t", end = "// -- End function\n}\n";
  std::string kept;
  size_t at = 0;
  for (size_t start = 0; (start = ptx.find(begin, at)) != std::string::npos;) {
    const size_t name = start + begin.size(), last = ptx.find(end, name);
    if (last == std::string::npos) throw std::logic_error("a function in PTX has no end");
    const bool is_own = entries.contains(ptx.substr(name, ptx.find_first_of(" \n", name) - name));
    kept += ptx.substr(at, (is_own ? last + end.size() : start) - at);
    at = last + end.size();
  }
  return kept + ptx.substr(at);
}

Code finish(const Lowered& kernel, const ir::Stmt& host, std::string source) {
  ReplaceRuntime replace;
  ir::LoweredFunc function = kernel.function;
  function.body = replace.mutate(host);

  const bool cuda = kernel.target.has_feature(Target::CUDA);
  const Directives& directives = kernel.directives;
  if (cuda) source = with_entries(source, replace.entries);
  if (const int bytes = directives.shared_atomic_bytes) source = shared_as_elements(source, bytes);
  if (const int minima = directives.atomic_minima) source = addition_as_minimum(source, minima);
  if (directives.in_place) source = without_constant_loads(source);
  return {function, cuda ? declare_shared(rare_loops_rolled(source)) : source};
}

}  // namespace

std::vector<Code> generate_code(std::span<const Lowered> kernels) {
  configure_llvm();
  // For each PTX module Halide reads and optimises a library, which takes longer than a
  // kernel. But with each kernel it checks the whole module again.
  constexpr size_t kTogether = 32;
  std::map<std::string, std::vector<std::vector<const Lowered*>>> batches;
  for (const Lowered& kernel : kernels) {
    auto& alike = batches[kernel.target.to_string()];
    if (alike.empty() || alike.back().size() == kTogether ||
        !kernel.target.has_feature(Target::CUDA))
      alike.emplace_back();
    alike.back().push_back(&kernel);
  }
  std::map<const Lowered*, Code> made;
  for (const auto& [target, alike] : batches) {
    for (const std::vector<const Lowered*>& batch : alike) {
      const Offload offload(batch);
      for (size_t i = 0; i < batch.size(); ++i)
        made.emplace(batch[i], finish(*batch[i], offload.hosts.at(i), offload.source));
    }
  }
  std::vector<Code> code;
  code.reserve(made.size());
  for (auto& [kernel, each] : made) code.push_back(std::move(each));
  return code;
}

Halide::Module module_of(std::span<const Code> kernels, const std::string& name, Target target) {
  target.set_features({Target::CUDA, Target::OpenCL}, false);  // what is left is plain host code
  // Without strict floats, LLVM takes every cast and select for finite.
  target.set_features({Target::NoRuntime, Target::NoAsserts, Target::NoBoundsQuery,
                       Target::LargeBuffers, Target::UserContext, Target::StrictFloat});
  Halide::Module module(name, target);
  module.set_any_strict_float(true);
  for (const Code& kernel : kernels) module.append(kernel.host);
  return module;
}

void run_here(const Lowered& kernel, std::vector<const void*> arguments) {
  const void* const context = nullptr;
  arguments.insert(arguments.begin(), static_cast<const void*>(&context));
  const Halide::Module module = module_of(generate_code({&kernel, 1}), "here", kernel.target);
  ir::JITModule(module, module.functions().back()).argv_function()(arguments.data());
}

}  // namespace segfold::gen
