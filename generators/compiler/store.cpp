// A store has a folder for each table, and in that a pack for each run that compiled something:
// one object, and a file for each of its kernels with the GPU source. An object for each kernel
// would cost a sixth more time. The linker drops the functions that nothing calls.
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

void compile(std::span<const Code> code, const LoweredTable& table, const fs::path& object) {
  module_of(code, table.symbol, table.target).compile({{Halide::OutputFileType::object, object}});
}

// The pack of each kernel. If two builds have made one kernel at once, it is the first by name,
// which is also the one that the linker takes.
std::map<std::string, fs::path> read_packs(const fs::path& folder) {
  std::map<std::string, fs::path> found;
  for (const fs::path& pack : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    for (const fs::path& file : fs::directory_iterator(pack)) found.emplace(file.filename(), pack);
  }
  return found;
}

// It appears whole or not at all.
void add_pack(const std::vector<Lowered>& kernels, const LoweredTable& table,
              const fs::path& store) {
  const std::string name = std::to_string(std::random_device()());
  const fs::path draft = store / name;
  fs::create_directories(draft);
  const std::vector<Code> code = generate_code(kernels);
  compile(code, table, draft / "pack.o");
  for (const auto& [host, source] : code) save(draft / host.name, source);
  fs::rename(draft, store / table.symbol / name);
}

}  // namespace

void write_through_store(const LoweredTable& table, const fs::path& store, const fs::path& folder) {
  fs::create_directories(store / table.symbol);
  std::map<std::string, fs::path> packs = read_packs(store / table.symbol);
  std::vector<Lowered> missing;
  for (const Lowered& kernel : table.kernels.all()) {
    if (!packs.contains(kernel.function.name)) missing.push_back(kernel);
  }
  if (!missing.empty()) {
    add_pack(missing, table, store);
    packs = read_packs(store / table.symbol);
  }

  std::vector<Code> code;
  std::set<fs::path> objects;
  for (const Lowered& kernel : table.kernels.all()) {
    const fs::path& pack = packs.at(kernel.function.name);
    code.push_back({kernel.function, load(pack / kernel.function.name)});
    objects.insert(pack / "pack.o");
  }
  const std::vector<Code> callers = table.kernels.callers(code);
  const fs::path own = folder / (table.symbol + ".callers.o");
  compile(callers, table, own);
  code.insert(code.end(), callers.begin(), callers.end());
  save(folder / (table.symbol + ".cpp"), table.text(code));

  std::ostringstream link;
  if (!code.empty()) link << "--gc-sections --allow-multiple-definition\n";
  for (const Code& each : code) link << "--undefined=" << each.host.name << "_argv\n";
  for (const fs::path& object : objects) link << object << '\n';
  link << own << '\n';
  save(folder / (table.symbol + ".objects"), link.str());
}

}  // namespace segfold::gen
