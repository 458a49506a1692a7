// The schedules that can serve one call: the kernel table's, and those of the knob spaces.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tools/tune/subject.hpp"

namespace segfold::tune {

struct Candidate {
  gen::VariantSpec spec = {};
  // The stock variant that has its kernels, if one does. Chunk, batch and grain need no others.
  const core::Variant* kernels = nullptr;
  std::string name = {};         // as a tuning file has it, if it is a stock variant or the default
  formula::Schedule lines = {};  // a formula has these in place of the spec's knobs

  [[nodiscard]] bool is_stock() const { return !name.empty(); }
  [[nodiscard]] std::string knobs() const;
  // Such as "gather tile=64,chunk=256".
  [[nodiscard]] std::string schedule() const;
  // The same for all the candidates that share kernels, and fit for a file's name.
  [[nodiscard]] std::string kernel_name() const;
};

using Candidates = std::deque<Candidate>;

// The default's place among the candidates. The other stock variants follow it.
inline constexpr size_t kDefault = 0;

Candidate formula_candidate(const Subject& subject, core::Backend backend,
                            const formula::Schedule& schedule);

// Those of the knob spaces, for any backend. Of a formula: the default, and each sweep from there.
Candidates space_of(const Subject& subject, core::Backend backend);
// Those that this machine can measure, with no schedule twice.
Candidates candidates_of(const Subject& subject, core::Backend backend);

// An operator's stock variants, for the backend that this machine prefers.
core::Variants stock_variants(const Subject& subject);

// The places in gen::stages_of() that are compiled for an operator's candidate. Any other stage is
// the same as in the strategy's first stock variant, or is never launched.
std::vector<size_t> own_stages(const Subject& subject, const Candidate& candidate);

// The knob spaces. With a subject, also how much of each can serve it.
void print_spaces(core::Family family, core::Backend backend, const Subject* subject);

}  // namespace segfold::tune
