#include "tools/formula/compile.hpp"

#include "runtime/jit/cache.hpp"
#include "tools/common/child.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"

namespace segfold::tools {
namespace {

namespace fs = std::filesystem;

// What each core::Backend adds to the name of a Halide target.
constexpr std::array kFeatures = {"", "-avx2", "-avx512_skylake", "-cuda", "-opencl"};

jit::Compiled compile_cached(const FormulaCall& call, const jit::Request& request) {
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

std::string target_of(core::Backend backend, std::string_view arch) {
  return fmt::format("{}{}", arch, kFeatures.at(static_cast<size_t>(backend)));
}

std::vector<std::string> compiler_command(const FormulaCall& call, const jit::Request& request,
                                          const fs::path& output) {
  const fs::path file = fs::path(output).replace_extension("request");
  save(file, encode(request));
  std::vector<std::string> command = {companion("segfold-build"), "--request", file, output,
                                      target_of(request.backend)};
  for (const auto& [name, source] : call.source.reducers) command.push_back(name + '=' + source);
  return command;
}

jit::Compiled compile(const FormulaCall& call, const formula::Schedule& schedule) {
  const jit::Request request = call.request(0, backend_for(call.device), schedule);
  if (call.source.reducers.empty()) return compile_cached(call, request);
  const TemporaryFolder work;
  output_of(compiler_command(call, request, work / "kernels"));
  return jit::decode_compiled(load(work / "kernels"));
}

}  // namespace segfold::tools
