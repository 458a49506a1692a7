// Compiles formulas into a table of variants: those of generators/stock.fold, or a named kernel's.
#pragma once

#include <span>

#include "generators/compiler/compiler.hpp"
#include "generators/compiler/formula.hpp"
#include "runtime/schema/operators.hpp"

namespace segfold::gen {

// As the columns of generators/stock.fold.
struct FormulaVariant {
  std::string formula, name = "formula", form = "-";
  uint32_t types = core::kAllTypes;
  std::vector<core::Condition> when = {};
};

core::Recipe add_formula(LoweredTable& table, const FormulaJob& job, const FormulaVariant& row);

struct StockJob {
  std::string symbol;  // as in Job
  core::Backend backend;
  Halide::Target target;
  // Only what these operators may run is compiled, for data of these types.
  std::vector<const core::Operator*> operators;
  uint32_t types = core::kAllTypes;
  std::optional<core::Type> result = {};  // if it is not the default
  bool few = false;                       // without the rows that only serve narrow data faster
};

// The text of generators/stock.fold.
std::string_view stock_formulas();

// Throws std::invalid_argument, naming the row.
LoweredTable lower(const StockJob& job);

}  // namespace segfold::gen
