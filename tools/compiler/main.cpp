// segfold-kernels. With no arguments it compiles one formula, as runtime/jit/compiler.hpp says.
// Given flags, it is Halide's own generator command line: see docs/architecture.md. Otherwise it is
// the build's step for one backend and family of the stock library:
//
//   segfold-kernels TABLE BACKEND FAMILY TYPES all|few STORE DIRECTORY [TARGET]
//
// The family `formula` takes a list of operators for TABLE. A cross build names its Halide TARGET.
// generators/compiler/store.hpp says what it writes.
#include <sys/prctl.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <sstream>

#include "generators/compiler/stock.hpp"
#include "generators/compiler/store.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/jit/file.hpp"
#include "runtime/schema/names.hpp"
#include "schedules/table/text.hpp"

namespace {

using namespace segfold;

void compile_formula() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const jit::Request request = jit::decode_request(jit::File(STDIN_FILENO, "stdin").read());
  const gen::FormulaJob job{"formula", jit::program_of(request), request.backend,
                            gen::stock_target(request.backend), request.schedule};
  gen::DistinctKernels kernels;
  core::Recipe recipe = gen::lower_formula(job, kernels);
  const jit::File object = jit::File::in_memory();
  gen::module_for(recipe, kernels, job.target)
      .compile({{Halide::OutputFileType::object,
                 "/proc/self/fd/" + std::to_string(object.descriptor())}});
  jit::File(STDOUT_FILENO, "stdout").write(jit::encode({recipe, object.read()}));
}

gen::LoweredTable lower_family(const std::vector<std::string>& arguments) {
  const auto backend = core::find_name<core::Backend>(arguments.at(1)).value();
  const auto family = core::find_name<core::Family>(arguments.at(2)).value();
  const gen::Selection selection{backend, family, gen::parse_types(arguments.at(3)),
                                 arguments.at(4) == "few"};
  const std::string symbol = "sgf_" + arguments[1] + "_" + arguments[2];
  const Halide::Target target =
      arguments.size() > 7 ? Halide::Target(arguments[7]) : gen::stock_target(backend);
  if (family != core::Family::formula) {
    std::ostringstream table;
    table << std::ifstream(arguments[0]).rdbuf();
    return gen::lower(gen::Job{symbol, gen::read_table(table.str(), selection), {target, {}}});
  }
  gen::StockJob job{.symbol = symbol,
                    .backend = backend,
                    .target = target,
                    .types = selection.types,
                    .few = selection.few};
  for (const core::Operator& op : core::kOperators) {
    if (arguments[0] == "all" || std::ranges::count(gen::split_list(arguments[0]), op.name) > 0)
      job.operators.push_back(&op);
  }
  return gen::lower(job);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (argc > 1 && argv[1][0] == '-') return gen::generator_main(argc, argv);
  arguments.empty()
      ? compile_formula()
      : gen::write_through_store(lower_family(arguments), arguments.at(5), arguments.at(6));
  return EXIT_SUCCESS;
} catch (const formula::Mistake& mistake) {
  std::cerr << mistake.what();
  return jit::kMistakeStatus;
} catch (const Halide::Error& error) {
  std::cerr << error.what();
  return EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what();
  return EXIT_FAILURE;
}
