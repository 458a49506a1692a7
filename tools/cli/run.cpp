#include <fmt/ranges.h>

#include <deque>
#include <filesystem>
#include <set>

#include "runtime/jit/tuned.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/print.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/job.hpp"
#include "tools/common/npy.hpp"
#include "tools/formula/compile.hpp"
#include "tools/formula/job.hpp"

namespace segfold::tools {
namespace {

using Names = std::vector<std::string_view>;

void check_outputs(const RunArguments& arguments, const Names& names) {
  const std::vector<std::string>& paths = arguments.outputs;
  if (!paths.empty() && paths.size() != names.size()) {
    fail("{} takes one -o for each output ({}), but was given {}", arguments.request.op,
         fmt::join(names, ", "), paths.size());
  }
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    check_npy_name(path);
    if (paths.size() > 1 &&
        !seen.insert(weakly_canonical(std::filesystem::absolute(path))).second) {
      fail("{}: two outputs cannot go to one file", path);
    }
  }
}

void print_explanation(const Job& job) {
  const segfold_explanation explanation = job.explain();
  fmt::print(stderr, "variant: {}\nreason: {}\nscratch: {} bytes\n", explanation.variant,
             explanation.reason, explanation.scratch_bytes);
}

void print_results(const Names& names, const std::vector<HostTensor>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results.size() > 1) fmt::print("{}: ", names[i]);
    print_tensor(results[i]);
  }
}

// No file is replaced until every one has been written.
void save_results(const std::vector<std::string>& paths, const std::vector<HostTensor>& results) {
  std::deque<OutputFile> files;
  for (size_t i = 0; i < results.size(); ++i) write_npy(files.emplace_back(paths[i]), results[i]);
  for (OutputFile& file : files) file.commit();
}

void deliver(const RunArguments& arguments, const Names& names,
             const std::vector<HostTensor>& results) {
  arguments.outputs.empty() ? print_results(names, results)
                            : save_results(arguments.outputs, results);
}

// The last output says how many rows of the first are used.
std::vector<HostTensor> without_count(std::vector<HostTensor> outputs) {
  Extents shape = outputs[0].shape();
  shape[0] = outputs.back().elements<int32_t>()[0];
  const HostTensor used(outputs[0].type(), shape);
  std::ranges::copy(outputs[0].bytes().first(used.bytes().size()), used.bytes().begin());
  outputs[0] = used;
  outputs.pop_back();
  return outputs;
}

void run_operator(const RunArguments& arguments) {
  const core::Operator& op = operator_named(arguments.request.op);
  if (!arguments.formula.extents.empty()) fail("{} does not take --extents", op.name);
  if (!arguments.formula.reducers.empty()) fail("{} does not take --reducer", op.name);
  if (arguments.formula.schedule) fail("{} does not take --schedule", op.name);
  Names names;
  for (const int slot : output_slots(op, arguments.request)) names.push_back(op.tensor(slot).name);
  const bool is_counted = op.has(core::kTensors - 1);
  if (is_counted) names.pop_back();
  check_outputs(arguments, names);

  Job job(arguments.request, read_inputs(arguments.request));
  job.warn_if_untuned();
  if (arguments.explain) print_explanation(job);
  segfold::detail::check(segfold_run(&job.call(), &job.options()));
  deliver(arguments, names, is_counted ? without_count(job.fetch_outputs()) : job.fetch_outputs());
}

formula::Schedule choose_schedule(const RunArguments& arguments, const FormulaCall& call,
                                  std::string& reason) {
  const Request& request = arguments.request;
  if (const auto& given = arguments.formula.schedule; given || !request.variant.empty()) {
    reason = "they were asked for";
    return given ? read_schedule(*given) : formula::Schedule::parse(request.variant);
  }
  const std::optional<std::string> file = tuning_file(request);
  if (!file) {
    reason = "the defaults";
    return {};
  }
  const tuning::Query query{call.problem(), tuning::device_name(call.device),
                            tuning::hardware_name(call.device), call.threads};
  const auto schedule = jit::tuned_schedule(tuning::read_file(*file), query, &reason);
  warn_if_untuned(*file, reason);
  reason += reason.ends_with(" chose")
                ? fmt::format(" them, in {}", *file)
                : fmt::format("{}no entry of {} matches", reason.empty() ? "" : "\n", *file);
  return schedule.value_or(formula::Schedule());
}

void run_formula(const RunArguments& arguments) {
  const FormulaCall call(arguments.request, arguments.formula);
  Names names;
  for (const auto& result : std::span(call.outline.tensors).subspan(call.outline.inputs)) {
    names.push_back(result.name);
  }
  check_outputs(arguments, names);

  std::string reason;
  const formula::Schedule schedule = choose_schedule(arguments, call, reason);
  FormulaJob job(call);
  const core::PreparedFormula& formula = job.load(compile(call, schedule), true);
  if (arguments.explain) {
    fmt::print(stderr, "knobs: {}\nreason: {}\n{}", schedule.print(), reason,
               formula.explain(job.arguments()));
  }
  formula.run(job.arguments());
  deliver(arguments, names, job.fetch_results());
}

}  // namespace

void run_command(const RunArguments& arguments) {
  names_a_formula(arguments.request.op) ? run_formula(arguments) : run_operator(arguments);
}

}  // namespace segfold::tools
