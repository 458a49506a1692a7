// Compiled candidates: a folder that outlives a search, and can be copied to another machine.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/tune/candidates.hpp"

namespace segfold::tune {

// Differs between releases and kernel tables, whose candidates and trials do not mix.
std::string build_id();

class Store {
 public:
  // With `compiles`, whatever is older than the compiler counts as missing, and so does all
  // that was made of a reducer before one of its headers changed.
  Store(const std::filesystem::path& work, const Subject& subject, std::string_view arch,
        core::Backend backend, bool compiles);

  [[nodiscard]] core::Backend backend() const { return backend_; }
  // One for each of a formula's programs, so that candidates share what they have in common.
  [[nodiscard]] std::vector<std::filesystem::path> paths_of(const Candidate& candidate) const;
  // Of the user's reducers, with their headers, as the candidates were compiled from them.
  [[nodiscard]] std::string reducers_digest() const;
  [[nodiscard]] bool has(const Candidate& candidate) const;

  // How many compile() should be given at once.
  [[nodiscard]] static size_t parallelism();

  // Compiles them side by side. Returns why each failed, or "".
  [[nodiscard]] std::vector<std::string> compile(const std::vector<const Candidate*>& batch) const;

  // Compiles one that the search cannot do without, if it is missing. Throws if that fails.
  void require(const Candidate& candidate) const;

 private:
  [[nodiscard]] std::vector<std::string> command_for(const Candidate& candidate, size_t part) const;
  [[nodiscard]] bool has(const std::filesystem::path& path) const;

  const Subject& subject_;
  std::string arch_;
  core::Backend backend_;
  std::filesystem::path folder_;
  bool compiles_;
  std::filesystem::file_time_type oldest_ = std::filesystem::file_time_type::min();
};

}  // namespace segfold::tune
