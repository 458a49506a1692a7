#include "tools/formula/compile.hpp"

#include <fmt/ranges.h>

#include "runtime/jit/cache.hpp"
#include "runtime/schema/names.hpp"
#include "tools/common/child.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"

namespace segfold::tools {
namespace {

namespace fs = std::filesystem;

// What each core::Backend adds to the name of a Halide target.
constexpr std::array kFeatures = {"", "-avx2", "-avx512_skylake", "-cuda", "-opencl"};

jit::Compiled compile_cached(const FormulaCall& call, const gen::Knobs& knobs) {
  const formula::Program& program = call.source.program;
  jit::Request request{.text = program.text,
                       .steps = program.derivation,
                       .backend = backend_for(call.device),
                       .knobs = knobs};
  for (const HostTensor& input : call.inputs) request.types.push_back(input.type());
  request.constants = jit::constants_of(program, call.extents);
  const auto halide = [] { return halide_root() / "lib64"; };
  std::string warning;
  jit::Compiled compiled = call.source.naming_the_file([&] {
    return jit::compile_cached({companion("../libexec/segfold/segfold-kernels"), halide}, request,
                               warning);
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

fs::path halide_root() {
  const std::string said = output_of({companion("segfold-build"), "--print-halide-root"});
  return said.substr(said.rfind('\n') + 1);  // a shell may warn first
}

std::vector<std::string> build_flags(const FormulaCall& call, const fs::path& folder) {
  // The user's file may have been a pipe.
  const formula::Program& program = call.source.program;
  const fs::path text = folder / "formula.fold";
  save(text, program.text);
  std::vector<std::string> types = {"float32"};
  for (const auto& input : std::span(call.outline.tensors).first(call.outline.inputs)) {
    types.push_back(fmt::format("{}={}", input.name, core::info(input.type).name));
  }
  std::vector<std::string> flags = {text, fmt::format("--type={}", fmt::join(types, ","))};
  for (int i = 0; i < std::ssize(call.extents); ++i) {
    const std::string name = extent_name(program, i);
    if (!program.extents[i].is_column || name.empty()) continue;
    flags.push_back(fmt::format("--extents={}={}", name, call.extents[i]));
  }
  for (const auto& [name, file] : call.source.reducers) {
    flags.push_back(fmt::format("--reducer={}={}", name, file));
  }
  return flags;
}

std::vector<std::string> compiler_command(std::vector<std::string> flags,
                                          const gen::VariantSpec& schedule, const fs::path& output,
                                          std::string_view arch) {
  flags.insert(
      flags.begin(),
      {companion("segfold-build"), "--name=part", "--part=" + output.string(),
       fmt::format("--target={}{}", arch, kFeatures.at(static_cast<size_t>(schedule.backend))),
       fmt::format("--variant={}:{}", core::name_of(schedule.strategy),
                   to_string(schedule.knobs))});
  return flags;
}

jit::Compiled compile(const FormulaCall& call, const gen::Knobs& knobs) {
  if (call.source.reducers.empty()) return compile_cached(call, knobs);
  const TemporaryFolder work;
  const gen::VariantSpec schedule{
      .backend = backend_for(call.device), .strategy = core::Strategy::formula, .knobs = knobs};
  output_of(compiler_command(build_flags(call, work / "."), schedule, work / "kernels"));
  return jit::decode_compiled(load(work / "kernels"));
}

}  // namespace segfold::tools
