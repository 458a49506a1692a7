// A formula's schedule from a tuning file.
#pragma once

#include "generators/formula/schedule.hpp"
#include "runtime/internal.hpp"

namespace segfold::jit {

// That of the nearest entry, if any matches. It was made for other extents, so it is not strict.
inline std::optional<formula::Schedule> tuned_schedule(std::span<const tuning::Entry> entries,
                                                       const tuning::Query& query,
                                                       std::string* reason) {
  const auto read = [](const tuning::Entry& entry) {
    return formula::Schedule::parse(entry.knobs, false);
  };
  const tuning::Entry* nearest = tuning::find_readable(entries, query, reason, read);
  return nearest != nullptr ? std::optional(read(*nearest)) : std::nullopt;
}

}  // namespace segfold::jit
