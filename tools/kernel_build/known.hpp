// Work that is done at build time because its inputs are known then.
#pragma once

#include "tools/kernel_build/product.hpp"

namespace segfold::build {

// Checks and groups the fixed ids, and keeps of them what the rows will read.
Grouped group_fixed_ids(const Spec& spec, const std::vector<Part>& parts);

// What NAME_workspace_size will say for dense tensors of the fixed shapes, on a CPU.
size_t workspace_bytes(const Spec& spec, const Rows& rows,
                       const std::vector<const core::Recipe*>& formulas, const Outline& outline,
                       int threads);

// The winner, as "STRATEGY:KNOBS", of the nearest entry of the file of --tuning that `read`
// accepts; it throws std::invalid_argument for any other. With --target, entries of other machines
// count where this one has none. `reason` gets a line for that entry, and for each that is skipped.
// If there is none, it warns.
Flag tuned_schedule(const Flags& flags, const Spec& spec, core::Backend backend,
                    const std::function<void(std::string_view)>& read, std::string& reason);

}  // namespace segfold::build
