// The schedules that can serve one call.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedules/table/formula_space.hpp"
#include "schedules/table/space.hpp"

namespace segfold::tune {

struct Candidate {
  gen::VariantSpec spec = {};
  // The stock variant that has its kernels, if one does. Chunk, batch and grain need no others.
  const core::Variant* kernels = nullptr;
  bool is_stock = false;                          // or else the default
  std::optional<gen::Knobs> formula = {};  // a formula's has these in place of `spec`

  // As a tuning file has them. Only one that is_stock has a name.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string strategy() const;
  [[nodiscard]] std::string stored_knobs() const;

  // Such as "gather tile=64,chunk=256".
  [[nodiscard]] std::string schedule() const;
  // The same for all the candidates that share kernels, and fit for a file's name.
  [[nodiscard]] std::string kernel_name() const;
};

using Candidates = std::vector<Candidate>;

// The default's place among the candidates. The other stock variants follow it.
inline constexpr size_t kDefault = 0;

}  // namespace segfold::tune
