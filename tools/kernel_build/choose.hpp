// The kernel table of a named kernel: the few rows that its calls can reach.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schedules/table/table.hpp"
#include "tools/kernel_build/calls.hpp"

namespace segfold::build {

using Rows = std::vector<gen::VariantSpec>;

// A row's core::Variant, with the sizes of its states and without kernels or conditions.
using Outline = std::function<core::Variant(const gen::VariantSpec& row)>;

// The pack and ids rows that the kernel's tensors need.
Rows support_rows(const Spec& spec, core::Backend backend);

// "tile64", "gather" or "gather:tile=64,chunk=256". Throws std::invalid_argument if the selection
// has no such variant.
gen::VariantSpec parse_variant(std::string_view text, const gen::Selection& selection);

class Chooser {
 public:
  Chooser(const Spec& spec, core::Backend backend, Outline outline);

  // The stock rows that some call would take, fitted to what is fixed.
  [[nodiscard]] Rows by_default() const;

  // As parse_variant(), but it also throws if the variant can serve no call.
  [[nodiscard]] gen::VariantSpec parse(std::string_view text) const;

  // `first`, and then the default rows if it cannot serve every call.
  [[nodiscard]] Rows preferring(const gen::VariantSpec& first) const;

 private:
  [[nodiscard]] Holds serves(const gen::VariantSpec& row, const Calls& calls) const;
  void fit(gen::VariantSpec& row) const;

  const Spec& spec_;
  core::Backend backend_;
  Outline outline_;
  Calls all_, usual_;
  Rows stock_;
};

}  // namespace segfold::build
