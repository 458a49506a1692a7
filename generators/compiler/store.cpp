#include "generators/compiler/store.hpp"

#include <fstream>
#include <random>
#include <sstream>

namespace segfold::gen {
namespace {

namespace fs = std::filesystem;

void save(const fs::path& path, const std::string& text) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << text;
  file.close();
}

std::string load(const fs::path& path) {
  const std::vector<char> bytes = Halide::Internal::read_entire_file(path);
  return {bytes.begin(), bytes.end()};
}

// An entry is a folder, so that its two files appear together. They name the same GPU entry points.
void add_entry(const fs::path& entry, const Code& code, const Halide::Target& target) {
  const fs::path draft = entry.string() + "." + std::to_string(std::random_device()());
  fs::create_directories(draft);
  module_of({&code, 1}, code.host.name, target)
      .compile({{Halide::OutputFileType::object, draft / "host.o"}});
  save(draft / "source", code.gpu_source);
  std::error_code taken;  // by another build, whose entry is as good
  fs::rename(draft, entry, taken);
  fs::remove_all(draft);
}

}  // namespace

void write_through_store(const LoweredTable& table, const fs::path& store, const fs::path& folder) {
  std::vector<Lowered> missing;
  for (const Lowered& kernel : table.kernels.all()) {
    if (!fs::exists(store / kernel.function.name)) missing.push_back(kernel);
  }
  for (const Code& code : generate_code(missing))
    add_entry(store / code.host.name, code, table.target);

  std::vector<Code> code;
  std::ostringstream objects;
  for (const Lowered& kernel : table.kernels.all()) {
    code.push_back({kernel.function, load(store / kernel.function.name / "source")});
    objects << store / kernel.function.name / "host.o" << '\n';
  }
  const std::vector<Code> callers = table.kernels.callers(code);
  const fs::path own = folder / (table.symbol + ".callers.o");
  module_of(callers, table.symbol, table.target).compile({{Halide::OutputFileType::object, own}});
  objects << own << '\n';
  code.insert(code.end(), callers.begin(), callers.end());
  save(folder / (table.symbol + ".cpp"), table.text(code));
  save(folder / (table.symbol + ".objects"), objects.str());
}

}  // namespace segfold::gen
