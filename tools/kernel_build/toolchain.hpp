// The C++ compiler and the archiver, and the kit of files that they work on.
//
// The kit is the folder of this program, libexec/segfold/. It has the runtime of named kernels as
// libruntime.a and libruntime-cuda.a, the runtime's sources for other processors in runtime/, and
// the headers generators/include/ and dlpack/.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/common/folder.hpp"

namespace segfold::build {

namespace fs = std::filesystem;

using tools::load;
using tools::save;
using tools::TemporaryFolder;

// Compiles a user's reducer for this machine, and lists in `depfile` the headers that `dependent`
// then depends on.
void compile_reducer(const fs::path& source, const fs::path& library, const fs::path& depfile,
                     const fs::path& dependent);

// Writes it out with all that it includes.
void preprocess_reducer(const fs::path& source, const fs::path& text);

// For the processor that the kernel will run on.
class Toolchain {
 public:
  // CXX, or c++; for another processor, `cross_cxx`. Both take CXXFLAGS.
  explicit Toolchain(const std::optional<std::string>& cross_cxx);

  // The source's folder is on the include path.
  void compile(const fs::path& source, const fs::path& object) const;

  // Throws unless the source is sound. It sees the C library's headers as they are, without the
  // C++ library's, and its folder is searched first.
  void check(const fs::path& source, std::string_view purpose) const;

  // The archive of the runtime's objects. One for another processor is compiled once, and kept in
  // `cache` for the next kernel.
  [[nodiscard]] fs::path runtime(bool cuda, const fs::path& cache) const;

 private:
  bool cross_;
  std::vector<std::string> command_;
};

void append_to_archive(const fs::path& archive, const std::vector<fs::path>& objects);

}  // namespace segfold::build
