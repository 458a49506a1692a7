#include "tools/kernel_build/library.hpp"

#include <list>

#include "tools/common/fail.hpp"
#include "tools/common/files.hpp"
#include "tools/formula/source.hpp"
#include "tools/kernel_build/by_name.hpp"
#include "tools/kernel_build/name.hpp"

namespace segfold::build {

Library::Library(const Flags& flags, const Target& target)
    : flags_(flags),
      cuda_(target.backend == core::Backend::cuda),
      toolchain_(cross_compiler(flags, target)),
      output_(fs::absolute(flags.output)),
      archive_("lib" + flags.name + ".a") {
  if (wants("ptx") && !cuda_) tools::fail("--emit ptx needs --device cuda");
  check_name(flags.name, toolchain_);
}

bool Library::wants(const char* listing) const {
  return std::ranges::count(flags_.emit, listing) > 0;
}

std::string Library::symbol(size_t module) const {
  return fmt::format("{}_{}", symbol_prefix(flags_.name), module);
}

MakeReducer Library::add_reducer(const fs::path& source, const std::set<core::Type>& types) {
  const fs::path library = work_ / fmt::format("reducer{}.so", reducers_++);
  compile_reducer(source, library, work_ / "reducer.d", output_ / archive_);
  if (flags_.depfile) {
    fs::create_directories(output_);
    save(*flags_.depfile, dependencies_ += load(work_ / "reducer.d"));
  }
  return load_reducer(library, types);
}

size_t Library::add_module(Lower lower) {
  modules_.push_back(std::move(lower));
  return modules_.size() - 1;
}

// It has a process of its own, as threads would share Halide's counters of names, and two builds
// would then differ. So it leaves its results in files, and sends any error.
void Library::compile(size_t module, const tools::Channel& parent) const try {
  core::Recipe recipe;
  const gen::LoweredTable table = modules_[module](symbol(module), recipe);
  const gen::Compiled compiled = gen::compile(table);
  const std::string stem = work_ / symbol(module);
  std::map<Halide::OutputFileType, std::string> outputs;
  outputs[Halide::OutputFileType::object] = stem + ".o";
  if (wants("stmt")) outputs[Halide::OutputFileType::stmt] = stem + ".stmt";
  if (wants("assembly")) outputs[Halide::OutputFileType::assembly] = stem + ".s";
  compiled.module.compile(outputs);
  if (tools::names_a_formula(flags_.op)) save(stem + ".stmt", table.listing);
  save(stem + ".table", compiled.table);
  save(stem + ".recipe", core::serialize(recipe));
  for (size_t i = 0; wants("ptx") && i < compiled.gpu_sources.size(); ++i) {
    save(fmt::format("{}.{}.ptx", stem, i), compiled.gpu_sources[i]);
  }
} catch (const Halide::Error& error) {
  parent.send(error.what());
} catch (const std::exception& error) {
  parent.send(error.what());
}

std::vector<Module> Library::compile() {
  runtime_ = toolchain_.runtime(cuda_, output_ / ".segfold");
  std::list<tools::Child> running;
  size_t started = 0;
  std::vector<Module> made;
  int listings = 0;
  for (size_t module = 0; module < modules_.size(); ++module) {
    // More than the cores, so that short jobs need not wait for a long one.
    for (; started < modules_.size() && std::ssize(running) < 2 * core::usable_cores(); ++started)
      running.emplace_back([&](const tools::Channel& parent) { compile(started, parent); });
    std::string said;
    const tools::Child::End end = running.front().finish(said);
    if (end.status != 0) said = "its compiler " + end.how;
    if (!said.empty()) tools::fail("{} was not built: {}", flags_.name, said);
    running.pop_front();

    const std::string stem = work_ / symbol(module);
    made.push_back(
        {symbol(module), load(stem + ".table"), core::deserialize(load(stem + ".recipe"))});
    if (wants("stmt")) files_[flags_.name + ".stmt"] += load(stem + ".stmt");
    if (wants("assembly")) files_[flags_.name + ".s"] += load(stem + ".s");
    for (int i = 0; fs::exists(fmt::format("{}.{}.ptx", stem, i)); ++i, ++listings) {
      const std::string number = listings > 0 ? fmt::format(".{}", listings) : "";
      files_[flags_.name + number + ".ptx"] = load(fmt::format("{}.{}.ptx", stem, i));
    }
  }
  return made;
}

// The assembler reads a million words at once; a compiler would take seconds over them.
std::string Library::embed(std::string_view type, const std::string& name,
                           std::string_view bytes) const {
  save(work_ / (name + ".bytes"), bytes);
  return fmt::format(R"text(asm(".pushsection .rodata\n.balign 64\n{0}:\n"
    ".incbin \"{0}.bytes\"\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const {1} {0}[];
)text",
                     name, type);
}

void Library::publish(const std::string& source, std::span<const EntryPoint> functions,
                      const std::string& header, const std::string& manifest) {
  std::vector<fs::path> objects;
  for (size_t i = 0; i < modules_.size(); ++i) objects.push_back(work_ / (symbol(i) + ".o"));
  const std::string stem = work_ / symbol_prefix(flags_.name);
  save(stem + ".cpp", source);
  toolchain_.compile(stem + ".cpp", objects.emplace_back(stem + ".o"));
  save(work_ / archive_, load(runtime_));
  append_to_archive(work_ / archive_, objects);
  files_[archive_] = load(work_ / archive_);
  files_[flags_.name + ".h"] = header;
  files_[flags_.name + ".hpp"] = cpp_header_text(functions);
  files_[flags_.name + ".json"] = manifest;

  // All are written before any takes the place of an older one.
  fs::create_directories(output_);
  std::list<tools::OutputFile> written;
  for (const auto& [name, contents] : files_) written.emplace_back(output_ / name).write(contents);
  for (tools::OutputFile& file : written) file.commit();
}

}  // namespace segfold::build
