// The rows that the kernel table would have for a formula's stage. They follow from its shape.
#pragma once

#include "generators/formula/stages.hpp"
#include "schedules/table/table.hpp"

namespace segfold::gen {

// Bytes.
struct StageSizes {
  int vector;  // the processor's
  int value;   // of what is computed: the unit of `tile` and `vector`
  int state = 0, copy = 0;
};

// The columns, if they are few enough to be a constant of the kernels.
std::optional<int64_t> width_of(const formula::Staged& staged, size_t stage);

// For a stage's lift or finish, which are maps of its width.
Knobs map_knobs(const formula::Staged& staged, size_t stage, formula::Along along,
                const StageSizes& sizes);

// In order of preference, each with its needs in `when`.
std::vector<VariantSpec> rows_for(const formula::Staged& staged, size_t stage,
                                  core::Backend backend, const StageSizes& sizes);

// What a schedule would ask of the stage, to get this row.
formula::Settings settings_of(const formula::Staged& staged, size_t stage, const VariantSpec& row);

}  // namespace segfold::gen
