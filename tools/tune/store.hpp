// Compiled candidates: a folder of shared objects, which outlives a search and can be copied to
// another machine.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/tune/candidates.hpp"

namespace segfold::tune {

#ifdef __aarch64__
inline constexpr std::string_view kThisArch = "arm-64-linux";
#else
inline constexpr std::string_view kThisArch = "x86-64-linux";
#endif

// Differs between releases and kernel tables, whose candidates and trials do not mix.
std::string build_id();

class Store {
 public:
  // With `compiles`, whatever is older than the compiler counts as missing.
  Store(const std::filesystem::path& work, const Subject& subject, std::string_view arch,
        core::Backend backend, bool compiles);

  [[nodiscard]] bool has(const Candidate& candidate) const;

  // How many compile() should be given at once.
  [[nodiscard]] static size_t parallelism();

  // Compiles them side by side. Returns why each failed, or "". Throws if none ever could succeed.
  [[nodiscard]] std::vector<std::string> compile(const std::vector<const Candidate*>& batch) const;

  // Its code stays in this process for good.
  [[nodiscard]] core::Variant load(const Candidate& candidate) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const Candidate& candidate) const;
  [[nodiscard]] core::Variant open(const Candidate& candidate) const;

  const Subject& subject_;
  std::string arch_;
  std::filesystem::path folder_;
  std::filesystem::path compiler_;
  std::filesystem::file_time_type oldest_ = std::filesystem::file_time_type::min();
};

}  // namespace segfold::tune
