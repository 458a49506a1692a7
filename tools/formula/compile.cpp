#include "tools/formula/compile.hpp"

#include <fmt/ranges.h>

#include "runtime/jit/cache.hpp"
#include "runtime/schema/names.hpp"
#include "schedules/table/formula_space.hpp"
#include "tools/common/child.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"

namespace segfold::tools {
namespace {

namespace fs = std::filesystem;

// Halide's name for each core::Backend.
constexpr std::array kTargets = {"x86-64-linux", "x86-64-linux-avx2", "x86-64-linux-avx512_skylake",
                                 "x86-64-linux-cuda", "x86-64-linux-opencl"};

jit::Compiled compile_cached(const FormulaCall& call, const gen::Knobs& knobs) {
  const formula::Program& program = call.source.program;
  jit::Request request{.text = program.text, .backend = backend_for(call.device), .knobs = knobs};
  for (const HostTensor& input : call.inputs) request.types.push_back(input.type());
  request.constants = jit::constants_of(program, call.extents);
  const auto halide = [] {
    const std::string said = output_of({companion("segfold-build"), "--print-halide-root"});
    return fs::path(said.substr(said.rfind('\n') + 1)) / "lib64";  // a shell may warn first
  };
  std::string warning;
  jit::Compiled compiled = call.source.naming_the_file([&] {
    return jit::compile_cached({companion("../libexec/segfold/segfold-formula-compiler"), halide},
                               request, warning);
  });
  if (!warning.empty()) fmt::print(stderr, "segfold: warning: {}\n", warning);
  return compiled;
}

}  // namespace

core::Backend backend_for(DLDevice device) {
  const core::Catalog catalog(core::stock_registry());
  std::ignore = catalog.gpu(device.device_type);  // it says which device is not built
  const auto usable = catalog.variants(device.device_type, core::Family::pack, core::Type::i8);
  if (usable.empty()) fail("no kernel is built for this processor: add baseline to SEGFOLD_CPU");
  return usable.front()->backend;
}

std::vector<std::string> compiler_command(const FormulaCall& call, core::Backend backend,
                                          const gen::Knobs& knobs, const fs::path& output) {
  // The user's file may have been a pipe.
  const formula::Program& program = call.source.program;
  const fs::path text = fs::absolute(output).replace_filename("formula.fold");
  save(text, program.text);
  std::vector<std::string> types = {"float32"};
  for (const auto& input : std::span(call.outline.tensors).first(call.outline.inputs)) {
    types.push_back(fmt::format("{}={}", input.name, core::info(input.type).name));
  }
  std::vector<std::string> command = {
      companion("segfold-build"),
      text,
      "--name=formula",
      fmt::format("--type={}", fmt::join(types, ",")),
      fmt::format("--target={}", kTargets.at(static_cast<size_t>(backend))),
      "--variant=" + gen::formula_text(knobs),
      "--part=" + output.string()};
  for (int i = 0; i < std::ssize(call.extents); ++i) {
    const std::string name = extent_name(program, i);
    if (!program.extents[i].is_column || name.empty()) continue;
    command.push_back(fmt::format("--extents={}={}", name, call.extents[i]));
  }
  for (const auto& [name, file] : call.source.reducers) {
    command.push_back(fmt::format("--reducer={}={}", name, file));
  }
  return command;
}

jit::Compiled compile(const FormulaCall& call, const gen::Knobs& knobs) {
  if (call.source.reducers.empty()) return compile_cached(call, knobs);
  const TemporaryFolder work;
  output_of(compiler_command(call, backend_for(call.device), knobs, work / "kernels"));
  return jit::decode_compiled(load(work / "kernels"));
}

}  // namespace segfold::tools
