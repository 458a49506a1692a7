// Makes Runners, and calls them on what Python's arrays lend.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "runtime/python/arguments.hpp"
#include "runtime/python/bindings.hpp"
#include "runtime/python/borrowed.hpp"
#include "runtime/python/formula_runner.hpp"
#include "runtime/python/interrupt.hpp"
#include "runtime/python/shutdown.hpp"
#include "runtime/python/torch_threads.hpp"

namespace segfold::python {
namespace {

namespace fs = std::filesystem;

// What Exchange.lend returned for each of some arrays, or None.
class Loans {
 public:
  Loans(const nb::list& loans, bool writable) {
    for (const nb::handle loan : loans) {
      if (!loan.is_none()) borrowed_.emplace_back().take(nb::borrow(loan), writable);
      tensors.push_back(loan.is_none() ? nullptr : &borrowed_.back().tensor());
    }
  }

  std::vector<const DLTensor*> tensors;

 private:
  std::deque<Borrowed> borrowed_;
};

// Returns the method's text: a warning, or an explanation.
template <class Kind, auto kMethod>
nb::object invoke(const Kind& runner, const nb::list& arrays, const nb::list& results,
                  const std::vector<int64_t>& sizes, nb::handle exchange) {
  const auto stream = nb::cast<uintptr_t>(exchange.attr("stream"));
  const Threads threads = threads_for(exchange);
  const Loans read(arrays, false);
  const Loans written(results, true);
  for (const DLTensor* result : written.tensors) ask_for_huge_pages(*result);
  std::string text;
  check([&] {
    const WithoutGil released;
    const core::Borrowing borrowed(threads.pool);
    return (runner.*kMethod)(
        {read.tensors, written.tensors, sizes, reinterpret_cast<void*>(stream), threads.count},
        text);
  }());
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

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
                         const nb::bytes& worker, const std::vector<nb::bytes>& import_path) {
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
      FormulaRunner(program, options, std::move(entries),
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
  nb::class_<Runner>(module, "Runner")
      .def("run", invoke<Runner, &Runner::run>, nb::call_guard<InCall>());
  nb::class_<FormulaRunner, Runner>(module, "FormulaRunner")
      .def("__init__", make_formula_runner)
      .def("explain", invoke<FormulaRunner, &FormulaRunner::explain>, nb::call_guard<InCall>());
  module.def("entries_for", entries_for);
}

}  // namespace segfold::python
