// The build's step for one backend of the stock library's formulas:
//
//   segfold-formulas BACKEND OPERATORS TYPES all|few STORE DIRECTORY [TARGET]
//
// store.hpp says what it writes. A cross build names its Halide TARGET.
#include <iostream>

#include "generators/compiler/stock.hpp"
#include "generators/compiler/store.hpp"
#include "schedules/table/text.hpp"

int main(int argc, char** argv) try {
  using namespace segfold;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto backend = core::find_name<core::Backend>(arguments.at(0)).value();
  gen::StockJob job{
      .symbol = "sgf_" + arguments[0] + "_formula",
      .backend = backend,
      .target = arguments.size() > 6 ? Halide::Target(arguments[6]) : gen::stock_target(backend),
      .types = gen::parse_types(arguments.at(2)),
      .few = arguments.at(3) == "few"};
  for (const core::Operator& op : core::kOperators) {
    if (arguments[1] == "all" || std::ranges::count(gen::split_list(arguments[1]), op.name) > 0)
      job.operators.push_back(&op);
  }
  gen::write_through_store(gen::lower(job), arguments.at(4), arguments.at(5));
  return 0;
} catch (const Halide::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << "segfold-formulas: " << error.what() << '\n';
  return 1;
}
