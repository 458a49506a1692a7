#include "tools/kernel_build/toolchain.hpp"

#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <map>
#include <memory>
#include <sstream>

#include "runtime/jit/spawn.hpp"
#include "tools/common/fail.hpp"

namespace segfold::build {
namespace {

using tools::fail;
using Command = std::vector<std::string>;

Command operator+(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

fs::path kit() { return fs::read_symlink("/proc/self/exe").parent_path(); }

std::string environment(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

Command words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// "ccache g++" is two words, and the path of a program is one.
Command program(const std::string& text) {
  return fs::exists(text) || words(text).empty() ? Command{text} : words(text);
}

// Side by side. The programs' own messages go to standard error.
void run_all(const std::vector<Command>& commands, std::string_view purpose) {
  std::vector<pid_t> children;
  for (const Command& command : commands) children.push_back(jit::spawn({command}));
  const auto fails = [](pid_t child) {
    int status = 0;
    return waitpid(child, &status, 0) != child || status != 0;
  };
  if (std::ranges::count_if(children, fails) > 0) fail("{} failed to {}", commands[0][0], purpose);
}

void run(const Command& command, std::string_view purpose) { run_all({command}, purpose); }

// launcher.sh has found it.
std::string halide_include() { return environment("Halide_ROOT", ".") + "/include"; }

void run_on_reducer(const fs::path& source, const Command& flags) {
  if (!fs::is_regular_file(source)) fail("--reducer: there is no file {}", source.string());
  const Command headers = {"-I", kit() / "generators/include", "-isystem", halide_include()};
  run(program(environment("CXX", "c++")) + headers + flags +
          Command{"-std=c++20", "-xc++", fs::absolute(source)},
      "compile " + source.string());
}

std::vector<fs::path> runtime_files() {
  std::vector<fs::path> files;
  for (const std::string& folder : words(RUNTIME_FOLDERS)) {
    for (const auto& entry : fs::recursive_directory_iterator(kit() / "runtime" / folder)) {
      if (entry.is_regular_file()) files.push_back(entry);
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

void compile_reducer(const fs::path& source, const fs::path& library, const fs::path& depfile,
                     const fs::path& dependent) {
  run_on_reducer(
      source, {"-O0", "-shared", "-fPIC", "-o", library, "-MMD", "-MF", depfile, "-MQ", dependent});
}

void preprocess_reducer(const fs::path& source, const fs::path& text) {
  run_on_reducer(source, {"-E", "-P", "-o", text});
}

Toolchain::Toolchain(const std::optional<std::string>& cross_cxx)
    : cross_(cross_cxx.has_value()),
      command_(program(cross_cxx.value_or(environment("CXX", "c++"))) +
               Command{"-std=c++20", "-O2", "-fPIC", "-I", kit(), "-I", kit() / "runtime/include"} +
               words(environment("CXXFLAGS", ""))) {}

void Toolchain::compile(const fs::path& source, const fs::path& object) const {
  // Link-time optimisation could part the fixed ids from the code that names them.
  run(command_ + Command{"-fno-lto", "-w", "-I", source.parent_path(), "-c", source, "-o", object},
      "compile the kernel's interface");
}

void Toolchain::check(const fs::path& source, std::string_view purpose) const {
  run(command_ + Command{"-std=gnu++20", "-nostdinc++", "-fsyntax-only", "-w", "-I",
                         source.parent_path(), source},
      purpose);
}

fs::path Toolchain::runtime(bool cuda, const fs::path& cache) const {
  if (!cross_) {
    fs::path archive = kit() / (cuda ? "libruntime-cuda.a" : "libruntime.a");
    if (cuda && !fs::exists(archive)) {
      fail("CUDA is not built: this Segfold needs the CUDA toolkit and SEGFOLD_CUDA=ON");
    }
    return archive;
  }

  std::string recipe;
  for (const std::string& word : command_) recipe += word + '\n';
  // A folder is compiled at once, as in the library.
  std::map<fs::path, std::string> units;
  for (const fs::path& file : runtime_files()) {
    recipe += load(file);
    if (file.extension() != ".cpp") continue;
    units[file.parent_path()] +=
        fmt::format("#include \"{}\"\n", file.lexically_relative(kit()).string());
  }
  fs::path archive = cache / fmt::format("runtime-{:016x}.a", std::hash<std::string>()(recipe));

  // Kernels that are built side by side wait for the first.
  fs::create_directories(cache);
  const std::unique_ptr<FILE, int (*)(FILE*)> lock(std::fopen((cache / "lock").c_str(), "we"),
                                                   std::fclose);
  if (lock) flock(fileno(lock.get()), LOCK_EX);
  if (fs::exists(archive)) return archive;

  const TemporaryFolder folder;
  std::vector<Command> commands;
  std::vector<fs::path> objects;
  for (const auto& [place, text] : units) {
    const std::string stem = folder / fmt::format("runtime{}", objects.size());
    save(stem + ".cpp", text);
    commands.push_back(command_ + Command{"-fvisibility=hidden", "-Wno-psabi", "-isystem",
                                          halide_include(), "-c", stem + ".cpp", "-o",
                                          objects.emplace_back(stem + ".o")});
  }
  run_all(commands, "compile the runtime");
  append_to_archive(folder / "runtime.a", objects);
  save(archive, load(folder / "runtime.a"));
  return archive;
}

void append_to_archive(const fs::path& archive, const std::vector<fs::path>& objects) {
  run(program(environment("AR", "ar")) + Command{"rcsD", archive} +
          Command(objects.begin(), objects.end()),
      "make the library");
}

}  // namespace segfold::build
