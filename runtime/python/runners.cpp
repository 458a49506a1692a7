// Makes a formula's Runner, and its caller.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/python/arguments.hpp"
#include "runtime/python/bindings.hpp"
#include "runtime/python/formula_caller.hpp"
#include "runtime/python/interrupt.hpp"
#include "runtime/python/shutdown.hpp"

namespace segfold::python {
namespace {

namespace fs = std::filesystem;

// Halide's package is looked for and not imported, as that would load its LLVM.
fs::path find_halide(const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    std::error_code absent;
    if (fs::exists(folder / "halide-" SEGFOLD_HALIDE_VERSION ".dist-info", absent)) {
      return folder / "halide" / "lib64";
    }
  }
  throw std::runtime_error(
      "it is not in the cache, and compiling it needs Halide " SEGFOLD_HALIDE_VERSION
      ", which this brings: pip install 'segfold[compile]'");
}

void make_formula_runner(FormulaRunner* self, const formula::Program& program,
                         const nb::dict& keywords, const std::string& tuned,
                         const formula::Schedule& schedule, const nb::bytes& worker,
                         const std::vector<nb::bytes>& import_path) {
  core::Operator schema = *core::find_operator("group_segments");
  schema.name = "Formula";
  Settings settings(schema);
  for (const auto [key, value] : keywords) settings.set(nb::cast<const char*>(key), value);
  const segfold_options& options = settings.options;
  std::vector<tuning::Entry> entries;
  check(core::guard(schema.name, [&] {
    core::check_thread_count(options.threads);
    if (!tuned.empty()) entries = tuning::parse(tuned);
  }));
  std::vector<fs::path> folders;
  for (const nb::bytes& folder : import_path) folders.emplace_back(folder.c_str());
  new (self)
      FormulaRunner(program, options, std::move(entries), schedule,
                    {worker.c_str(), [folders] { return find_halide(folders); }, check_interrupt});
}

// A tuning file that has only this formula's entries, or nothing if there are none.
std::string entries_for(const formula::Program& program, const Tuning& tuning) {
  std::vector<tuning::Entry> entries = tuning.entries;
  const std::string text = formula::print(program);
  std::erase_if(entries, [&](const tuning::Entry& entry) { return entry.problem.formula != text; });
  return entries.empty() ? "" : tuning::format(entries);
}

}  // namespace

void bind_runners(nb::module_& module) {
  const nb::class_<Runner> base(module, "Runner");
  nb::class_<FormulaRunner, Runner>(module, "FormulaRunner").def("__init__", make_formula_runner);
  nb::class_<FormulaCaller>(module, "FormulaCaller")
      .def(nb::init<const formula::Program&, const FormulaRunner&>(), nb::keep_alive<1, 2>(),
           nb::keep_alive<1, 3>())
      .def("measure", &FormulaCaller::measure)
      .def("run", &FormulaCaller::run, nb::call_guard<InCall>())
      .def("explain", &FormulaCaller::explain, nb::call_guard<InCall>());
  module.def("entries_for", entries_for);
}

}  // namespace segfold::python
