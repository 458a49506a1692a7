// Reads the kernel table, schedules/table/kernels.txt, into the variants that a build compiles.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/schema/names.hpp"
#include "runtime/schema/types.hpp"
#include "schedules/table/knobs.hpp"

namespace segfold::gen {

// One row of the table, for one backend, family and set of types that share kernels.
struct VariantSpec {
  std::string name;  // without the backend
  core::Backend backend = core::Backend::baseline;
  core::Family family = core::Family::extreme;
  core::Type type = core::Type::f32;  // the kernels are compiled for this one...
  uint32_t types = 0;                 // ...and serve these
  core::Strategy strategy = core::Strategy::gather;
  Knobs knobs;
  std::vector<core::Condition> when;

  [[nodiscard]] std::string full_name() const { return std::string(name_of(backend)) + "." + name; }
};

struct Selection {
  core::Backend backend;
  core::Family family;
  uint32_t types = ~0U;  // one bit for each core::Type
  bool few = false;      // only the rows whose devices include `few`
};

// The selected variants, in the table's order. Throws std::invalid_argument, naming the line.
std::vector<VariantSpec> read_table(std::string_view table, const Selection& selection);

// The text of schedules/table/kernels.txt.
std::string_view stock_table();

// "float32,int8", or the table's groups of types, as bits.
uint32_t parse_types(std::string_view text);

// Whether a list such as "cpu,cuda" has the backend.
bool lists_backend(std::string_view list, core::Backend backend);

// "width>=8,dense=1", or "-".
std::vector<core::Condition> parse_conditions(std::string_view text);
std::string to_string(const std::vector<core::Condition>& conditions);

}  // namespace segfold::gen
