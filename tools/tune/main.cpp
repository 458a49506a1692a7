// The `segfold tune` command. It needs no Halide: the compilers that it starts do.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "generators/formula/stages.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/files.hpp"
#include "tools/common/request_flags.hpp"
#include "tools/formula/compile.hpp"
#include "tools/formula/flags.hpp"
#include "tools/tune/report.hpp"
#include "tools/tune/store.hpp"
#include "tools/tune/synthetic.hpp"

namespace segfold::tune {
namespace {

namespace fs = std::filesystem;

constexpr int kUsageError = 2;

struct Machine {
  std::string_view arch;
  core::Backend backend;
};

// Named as Halide names them.
const std::map<std::string, Machine> kTargets = {
    {"x86-64-linux", {"x86-64-linux", core::Backend::baseline}},
    {"x86-64-linux-avx2", {"x86-64-linux", core::Backend::avx2}},
    {"x86-64-linux-avx512", {"x86-64-linux", core::Backend::avx512}},
    {"arm-64-linux", {"arm-64-linux", core::Backend::baseline}},
};
const std::map<std::string, bench::Ids> kDistributions = {
    {"uniform", bench::Ids::uniform}, {"skewed", bench::Ids::skewed}, {"one", bench::Ids::one}};

struct Arguments {
  tools::Request request;
  tools::FormulaFlags formula;
  Synthetic synthetic;
  Settings settings;
  std::string row;
  std::string target;
  std::string output = "tuning.json";
  std::optional<std::string> plot, written;
  bool list_space = false;
  bool compile_only = false;
};

void add_input_flags(CLI::App& app, Arguments& arguments) {
  tools::add_request_flags(app, arguments.request);
  tools::add_formula_flags(app, arguments.formula);
  app.get_option("--reducer")
      ->description(
          "One that the formula calls; or FILE.cpp alone, for an operator such as segment");
  const auto add_list = [&](const char* flag, std::vector<std::string>& list, const char* about) {
    app.add_option(flag, list, about)->delimiter(',')->allow_extra_args(false);
  };
  add_list("--gradient", arguments.formula.gradient, "Also time a formula's gradient by these");
  add_list("--grouped", arguments.formula.grouped, "A formula's ids that come grouped");
  app.add_option("--saved", arguments.formula.saved)->group("");
  app.get_option("--schedule")->description("A formula's schedule, to try first");
  for (const char* flag : {"--variant", "--tuning"}) app.remove_option(app.get_option(flag));
  if (core::stock_registry().opencl != nullptr) {  // as it is only in the tests
    app.get_option("--device")->get_validator(0)->active(false);
  }
  Synthetic& synthetic = arguments.synthetic;
  CLI::Option* shape =
      app.add_option("--shape", synthetic.shape, "In place of files: the first input's shape")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->transform(tools::decimal<int64_t>(1))
          ->excludes("inputs", "--indices");
  app.add_option("--type", synthetic.type, "Its type (default: float32, or bool)")->needs(shape);
  app.add_option_function<std::string>(
         "--distribution",
         [&](const std::string& name) { synthetic.distribution = kDistributions.at(name); },
         "How ids are drawn (default: uniform)")
      ->check(CLI::IsMember(kDistributions))
      ->needs(shape);
  app.add_option("--count", synthetic.count,
                 "Values to search each table for, or indices to gather")
      ->transform(tools::decimal<int64_t>(1))
      ->needs(shape);
  app.get_option("operator")->required(false);
  app.add_option("--row", arguments.row, "In place of an operator: a row of `segfold bench --list`")
      ->excludes("operator", "--shape", "--indices", "--out-type", "--reducer");
  for (const core::Option& option : core::kOptions) {
    if ((core::kCommonOptions & core::taking({option})) != 0) continue;
    app.get_option("--row")->excludes(tools::flag_of(option));
  }
}

void add_search_flags(CLI::App& app, Arguments& arguments) {
  Settings& settings = arguments.settings;
  app.add_option("-o,--output", arguments.output,
                 "The tuning file to add to (default: tuning.json)")
      ->type_name("FILE");
  app.add_option("--budget", settings.budget, "Seconds to spend (default: 60)");
  app.add_option("--trials", settings.trials, "Stop after this many trials")
      ->transform(tools::decimal<size_t>());
  app.add_option("--seed", settings.seed, "Of the search (default: 0)")
      ->transform(tools::decimal<uint64_t>());
  app.add_option_function<std::string>(
         "--search",
         [&](const std::string& name) {
           settings.search = name == "random" ? Method::random : Method::guided;
         },
         "How trials are chosen (default: guided)")
      ->check(CLI::IsMember({"guided", "random"}));
  app.add_option("--plot", arguments.plot, "Draw the search as SVG")->type_name("FILE");
  app.add_option("--write-schedule", arguments.written, "Also write a formula's winner as text")
      ->type_name("FILE");
  app.add_option("--work", settings.work,
                 "Where trials and kernels are kept (default: OUTPUT.work)")
      ->type_name("FOLDER");
  app.add_flag("--list-space", arguments.list_space, "Print the knobs that would be tried");
  CLI::Option* compile_only =
      app.add_flag("--compile-only", arguments.compile_only, "Compile every candidate; time none")
          ->excludes("--plot", "--list-space");
  app.add_option("--target", arguments.target, "The machine to compile for (default: this one)")
      ->check(CLI::IsMember(kTargets))
      ->needs(compile_only);
  app.add_flag("--no-compile", settings.no_compile, "Try only what is already compiled")
      ->excludes(compile_only);
}

bench::Workload workload_of(const Arguments& arguments, const tools::Request& request) {
  if (!arguments.synthetic.shape.empty()) return make_synthetic(request, arguments.synthetic);
  if (arguments.row.empty()) return {request, tools::read_inputs(request)};
  bench::Workload workload = bench::make_workload(bench::find_row(arguments.row));
  workload.request.device = request.device;
  workload.request.numbers["threads"] = request.numbers["threads"];
  workload.request.numbers["nondeterministic"] = request.numbers["nondeterministic"];
  return workload;
}

Subject subject_of(const Arguments& arguments) {
  tools::Request request = arguments.request;
  const std::vector<std::string>& reducers = arguments.formula.reducers;
  if (tools::names_a_formula(request.op)) {
    if (!arguments.synthetic.shape.empty()) tools::fail("a formula does not take --shape");
    if (arguments.target == "arm-64-linux") tools::fail("a formula can be tuned only on x86-64");
    return Subject(tools::FormulaCall(request, arguments.formula));
  }
  if (const tools::FormulaFlags& flags = arguments.formula;
      !flags.extents.empty() || !flags.gradient.empty() || !flags.grouped.empty() ||
      flags.schedule || arguments.written)
    tools::fail(
        "only a formula takes --extents, --gradient, --grouped, --schedule and --write-schedule");
  const bool is_own = core::find_operator(request.op, core::kReducerOperators) != nullptr;
  if (reducers.size() != (is_own ? 1 : 0)) {
    tools::fail("unsorted_segment, segment and csr_segment take one --reducer, and others none");
  }
  if (!is_own) return {workload_of(arguments, request), ""};
  if (arguments.compile_only || arguments.settings.no_compile) {
    tools::fail("an operator's --reducer is compiled and timed on one machine");
  }
  request.op += "_max";
  return {workload_of(arguments, request), reducers[0]};
}

Machine machine_of(const Arguments& arguments) {
  Machine machine{tools::kThisArch, tools::backend_for({kDLCPU, 0})};
  if (!arguments.target.empty()) machine = kTargets.at(arguments.target);
  const std::string& device = arguments.request.device;
  if (device != "cpu") {
    machine.backend = device == "cuda" ? core::Backend::cuda : core::Backend::opencl;
  }
  return machine;
}

// An empty file, as mktemp leaves one, has nothing to lose; nor has a pipe.
std::vector<tuning::Entry> entries_in(const fs::path& path) {
  const bool has_any = fs::is_regular_file(path) && !fs::is_empty(path);
  return has_any ? tuning::read_file(path) : std::vector<tuning::Entry>();
}

void write(const fs::path& path, const std::string& text) {
  tools::OutputFile file(path);
  file.write(text);
  file.commit();
}

// The file is read again under a lock, as other searches may be adding to it. The lock is on the
// folder, because the file itself is replaced.
void save(const fs::path& path, const tuning::Entry& entry) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(path)).parent_path();
  const int lock = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  flock(lock, LOCK_EX);
  std::vector<tuning::Entry> entries = entries_in(path);
  tuning::merge(entries, entry);
  write(path, tuning::format(entries));
  close(lock);
}

// What would stop the result from being saved is reported before any time is spent.
void check_destinations(const Arguments& arguments) {
  const auto resolved = [](const std::string& path) {
    if (path.empty()) tools::fail("an output was given an empty file name");
    if (!fs::is_fifo(path)) const tools::OutputFile writable(path);
    return fs::weakly_canonical(fs::absolute(path));
  };
  const fs::path output = resolved(arguments.output);
  if (arguments.plot && resolved(*arguments.plot) == output) {
    tools::fail("{}: the plot and the tuning cannot go to one file", arguments.output);
  }
  if (arguments.written && resolved(*arguments.written) == output)
    tools::fail("{}: the schedule and the tuning cannot go to one file", arguments.output);
  entries_in(arguments.output);
}

void run(Arguments& arguments) {
  const tools::Request& request = arguments.request;
  Settings& settings = arguments.settings;
  const Machine machine = machine_of(arguments);
  const core::Operator* stock = core::find_operator(request.op);
  if (stock != nullptr && (stock->family == core::Family::formula || request.weights)) {
    refuse_steps(request.op);
  }
  if (settings.work.empty()) settings.work = arguments.output + ".work";
  if (arguments.list_space && request.inputs.empty() && arguments.synthetic.shape.empty() &&
      arguments.row.empty() && !tools::names_a_formula(request.op)) {
    const core::Operator* own = core::find_operator(request.op, core::kReducerOperators);
    return print_spaces((own != nullptr ? *own : tools::operator_named(request.op)).family,
                        machine.backend, nullptr);
  }
  if (!arguments.list_space && !arguments.compile_only) check_destinations(arguments);

  const Subject subject = subject_of(arguments);
  if (arguments.list_space) return print_spaces(subject.base.family, machine.backend, &subject);
  if (arguments.compile_only) {
    return compile_all(subject, settings.work, machine.arch, machine.backend);
  }

  if (arguments.formula.schedule) {
    settings.schedule = tools::read_schedule(*arguments.formula.schedule);
    for (const formula::Program& program : subject.formula->programs)
      scheduled(program, !subject.on_gpu(), settings.schedule);  // which refuses what cannot apply
  }
  const Outcome outcome = tune(subject, settings);
  save(arguments.output, outcome.entry);
  print_outcome(outcome);
  fmt::print("Saved in {}.\n", arguments.output);
  if (arguments.plot) write(*arguments.plot, plot(subject, outcome));
  if (arguments.written) {
    std::string lines = outcome.schedule + '\n';
    for (size_t at = 0; (at = lines.find("; ", at)) != std::string::npos;)
      lines.replace(at, 2, "\n");
    write(*arguments.written, lines);
  }
}

int dispatch(int argc, char** argv) {
  CLI::App app(
      "Finds the best schedule for a call on this machine, and adds it to a tuning file. "
      "The same command resumes an interrupted search.",
      "segfold tune");
  Arguments arguments;
  add_input_flags(app, arguments);
  add_search_flags(app, arguments);
  try {
    app.parse(argc, argv);
    if (arguments.request.op.empty() && arguments.row.empty()) throw CLI::RequiredError("operator");
    if (!(arguments.settings.budget > 0)) {
      throw CLI::ValidationError("--budget", "expected a number of seconds above 0");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  run(arguments);
  return 0;
}

}  // namespace
}  // namespace segfold::tune

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a write past `ulimit -f` then fails like any other
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, no child's status could be had
  try {
    return segfold::tune::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("segfold tune: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "segfold tune: %s\n", error.what());
  }
  return 1;
}
