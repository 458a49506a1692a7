// The files of a named kernel, from compiled modules to their place in the output folder.
#pragma once

#include <map>
#include <set>

#include "generators/compiler/compiler.hpp"
#include "tools/common/child.hpp"
#include "tools/kernel_build/c_text.hpp"
#include "tools/kernel_build/reducer.hpp"
#include "tools/kernel_build/targets.hpp"
#include "tools/kernel_build/toolchain.hpp"

namespace segfold::build {

class Library {
 public:
  // `target` is any of the kernel's.
  Library(const Flags& flags, const Target& target);

  // Compiles, loads and checks a user's reducer, and lists its headers in any --depfile.
  MakeReducer add_reducer(const fs::path& source, const std::set<core::Type>& types);

  // Queues a module, and returns its number. `lower` is given its symbol, and may set its recipe.
  using Lower = std::function<gen::LoweredTable(const std::string& symbol, core::Recipe& recipe)>;
  size_t add_module(Lower lower);

  // Compiles the modules side by side.
  std::vector<Module> compile();

  // C++ that defines `const TYPE NAME[]` as these bytes. The name must start with symbol_prefix().
  [[nodiscard]] std::string embed(std::string_view type, const std::string& name,
                                  std::string_view bytes) const;

  // Compiles the source, and only then replaces the files of an earlier build.
  void publish(const std::string& source, std::span<const EntryPoint> functions,
               const std::string& header, const std::string& manifest);

 private:
  [[nodiscard]] std::string symbol(size_t module) const;
  [[nodiscard]] bool wants(const char* listing) const;
  void compile(size_t module, const tools::Channel& parent) const;

  const Flags& flags_;
  bool cuda_;
  Toolchain toolchain_;
  fs::path output_;
  std::string archive_;
  TemporaryFolder work_;
  fs::path runtime_;
  int reducers_ = 0;
  std::string dependencies_;
  std::vector<Lower> modules_;
  std::map<std::string, std::string> files_;
};

}  // namespace segfold::build
