// The build's step for one backend and family of the stock library:
//
//   segfold-kernels TABLE BACKEND FAMILY TYPES all|few STORE DIRECTORY [TARGET]
//
// store.hpp says what it writes. A cross build names its Halide TARGET. Given flags
// instead, it is Halide's own generator command line: see docs/architecture.md.
#include <fstream>
#include <iostream>
#include <sstream>

#include "generators/compiler/store.hpp"
#include "runtime/schema/names.hpp"

namespace {

using namespace segfold;

void run(const std::vector<std::string>& arguments) {
  const auto backend = core::find_name<core::Backend>(arguments.at(1)).value();
  const auto family = core::find_name<core::Family>(arguments.at(2)).value();
  std::ostringstream table;
  table << std::ifstream(arguments.at(0)).rdbuf();

  const Halide::Target target =
      arguments.size() > 7 ? Halide::Target(arguments[7]) : gen::stock_target(backend);
  const gen::Selection selection{backend, family, gen::parse_types(arguments.at(3)),
                                 arguments.at(4) == "few"};
  const gen::Job job{.symbol = "sgf_" + arguments[1] + "_" + arguments[2],
                     .variants = gen::read_table(table.str(), selection),
                     .context = {.target = target, .fixed = {}}};
  gen::write_through_store(gen::lower(job), arguments.at(5), arguments.at(6));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argv[1][0] == '-') return gen::generator_main(argc, argv);
  run({argv + 1, argv + argc});
  return 0;
} catch (const Halide::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << "segfold-kernels: " << error.what() << '\n';
  return 1;
}
