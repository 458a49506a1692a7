// A user's reducer: loading it, and checking that it is one.
#pragma once

#include <filesystem>
#include <set>

#include "runtime/schema/registry.hpp"
#include "segfold/reducer.hpp"

namespace segfold::build {

using MakeReducer = decltype(&make_reducer);

// Of a library that compile_reducer() made, which stays loaded. Throws, with a counter-example,
// unless the reducer has an identity and is associative and commutative on sample values of each
// type, and a compiled fold of them agrees with a scalar one.
MakeReducer load_reducer(const std::filesystem::path& library, const std::set<core::Type>& types);

// The same for a file of C++. It is compiled and checked only if `library` does not yet exist.
MakeReducer keep_reducer(const std::filesystem::path& source, const std::filesystem::path& library,
                         const std::set<core::Type>& types);

}  // namespace segfold::build
