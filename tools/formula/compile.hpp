// Compiles a call's formula in another process, as no command that runs one links Halide.
#pragma once

#include "runtime/jit/request.hpp"
#include "schedules/table/table.hpp"
#include "tools/formula/call.hpp"

namespace segfold::tools {

// The best that this machine has for the device. Throws if the build has none.
core::Backend backend_for(DLDevice device);

inline constexpr std::string_view kThisArch = "x86-64-linux";

// Throws, saying how to get Halide, if there is none.
std::filesystem::path halide_root();

// What tells `segfold build` about the call. Its text is kept in the folder.
std::vector<std::string> build_flags(const FormulaCall& call, const std::filesystem::path& folder);

// The command that writes an encoded jit::Compiled to `output`, with the backend, strategy and
// knobs of `schedule`. Compiled reducers are kept in the same folder, which is for this call alone.
std::vector<std::string> compiler_command(std::vector<std::string> flags,
                                          const gen::VariantSpec& schedule,
                                          const std::filesystem::path& output,
                                          std::string_view arch = kThisArch);

// Through the user's cache, unless the formula calls a reducer of the user's own.
jit::Compiled compile(const FormulaCall& call, const gen::Knobs& knobs);

}  // namespace segfold::tools
