// Compiles a call's formula in another process, as no command that runs one links Halide.
#pragma once

#include "runtime/jit/request.hpp"
#include "tools/formula/call.hpp"

namespace segfold::tools {

// The best that this machine has for the device. Throws if the build has none.
core::Backend backend_for(DLDevice device);

// The command that writes an encoded jit::Compiled to `output`. The formula's text and its compiled
// reducers are kept in the same folder, which is for this formula alone.
std::vector<std::string> compiler_command(const FormulaCall& call, core::Backend backend,
                                          const gen::Knobs& knobs,
                                          const std::filesystem::path& output);

// Through the user's cache, unless the formula calls a reducer of the user's own.
jit::Compiled compile(const FormulaCall& call, const gen::Knobs& knobs);

}  // namespace segfold::tools
