// Compiles a call's formula in another process, as no command that runs one links Halide.
#pragma once

#include "runtime/jit/request.hpp"
#include "tools/formula/call.hpp"

namespace segfold::tools {

// The best that this machine has for the device. Throws if the build has none.
core::Backend backend_for(DLDevice device);

inline constexpr std::string_view kThisArch = "x86-64-linux";

// Throws, saying how to get Halide, if there is none.
std::filesystem::path halide_root();

// The Halide target, for `segfold build`.
std::string target_of(core::Backend backend, std::string_view arch = kThisArch);

// The command that writes an encoded jit::Compiled to `output`. The request and the compiled
// reducers are kept in the same folder, which is for this call alone.
std::vector<std::string> compiler_command(const FormulaCall& call, const jit::Request& request,
                                          const std::filesystem::path& output);

// Through the user's cache, unless the formula calls a reducer of the user's own.
jit::Compiled compile(const FormulaCall& call, const formula::Schedule& schedule);

}  // namespace segfold::tools
