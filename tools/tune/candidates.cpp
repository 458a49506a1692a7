#include "tools/tune/candidates.hpp"

#include <fmt/format.h>

#include "runtime/schema/names.hpp"
#include "schedules/table/strategies.hpp"

namespace segfold::tune {

std::string Candidate::name() const { return formula ? "formula" : spec.full_name(); }

std::string Candidate::strategy() const {
  return std::string(formula ? "formula" : core::name_of(spec.strategy));
}

std::string Candidate::stored_knobs() const {
  return formula ? gen::formula_text(*formula) : gen::to_stored(spec.knobs);
}

std::string Candidate::schedule() const {
  return strategy() + ' ' + (formula ? gen::formula_text(*formula) : gen::to_string(spec.knobs));
}

std::string Candidate::kernel_name() const {
  if (formula) return "formula_" + gen::formula_text(*formula);
  gen::StageSpec main = gen::stages_of(spec).front();
  main.knobs.sweep = spec.knobs.sweep;
  main.knobs.count_first = spec.knobs.count_first;
  return fmt::format("{}_{}{}", core::name_of(spec.strategy), gen::to_string(main.knobs),
                     main.is_cut ? "_cut" : "");
}

}  // namespace segfold::tune
