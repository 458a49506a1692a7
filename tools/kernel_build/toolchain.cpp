#include "tools/kernel_build/toolchain.hpp"

#include <spawn.h>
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

#include "runtime/internal.hpp"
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

// No shell sees the words. The program's own messages go to standard error.
void run(Command command, std::string_view purpose) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ)) {
    fail("cannot start {} to {}: {}", command[0], purpose, std::generic_category().message(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    fail("{} failed to {}", command[0], purpose);
  }
}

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

[[noreturn]] void be_child(const std::function<void(size_t)>& body, size_t index) {
  try {
    body(index);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "segfold: %s\n", error.what());
    _exit(1);
  }
  _exit(0);
}

}  // namespace

void in_processes(size_t count, const std::function<void(size_t)>& body) {
  // One more than the cores, so that a last short job need not wait for a long one.
  const size_t most = core::usable_cores() + 1;
  size_t running = 0;
  bool failed = false;
  for (size_t next = 0; running > 0 || (next < count && !failed);) {
    if (next < count && !failed && running < most) {
      const pid_t child = fork();
      if (child == 0) be_child(body, next);
      ++next;
      failed = child < 0;
      running += failed ? 0 : 1;
    } else {
      int status = 0;
      failed |= wait(&status) < 0 || status != 0;
      --running;
    }
  }
  if (failed) fail("the kernel was not built, because a step of compiling it failed");
}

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
  std::vector<fs::path> sources, objects;
  for (const auto& [place, text] : units) {
    save(sources.emplace_back(folder / fmt::format("runtime{}.cpp", objects.size())), text);
    objects.push_back(folder / fmt::format("runtime{}.o", objects.size()));
  }
  in_processes(sources.size(), [&](size_t i) {
    run(command_ + Command{"-fvisibility=hidden", "-Wno-psabi", "-isystem", halide_include(), "-c",
                           sources[i], "-o", objects[i]},
        "compile the runtime");
  });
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
