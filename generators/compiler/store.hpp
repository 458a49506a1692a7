// Keeps the code of each kernel from one build to the next, under its name, which ends with a hash
// of its lowered form. Any number of builds may use one store at once.
#pragma once

#include "generators/compiler/compiler.hpp"

namespace segfold::gen {

// Compiles the kernels that the store lacks. Writes the table as FOLDER/SYMBOL.cpp, and lists its
// objects for a linker in FOLDER/SYMBOL.objects.
void write_through_store(const LoweredTable& table, const std::filesystem::path& store,
                         const std::filesystem::path& folder);

}  // namespace segfold::gen
