#include "tools/formula/call.hpp"

#include <algorithm>
#include <cmath>

#include "generators/formula/stages.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/job.hpp"
#include "tools/common/npy.hpp"

namespace segfold::tools {
namespace {

void check_formula_flags(const Request& request) {
  const auto refuse = [](std::string_view flag, bool given, std::string_view hint = "") {
    if (given) fail("a formula does not take {}{}", flag, hint);
  };
  refuse("--num-segments", request.numbers["num_segments"].has_value(),
         "; give an id's range with --extents NAME=COUNT");
  for (const core::Option& option : core::kOptions) {
    const core::OptionId id = option;
    refuse(flag_of(option), request.numbers[id] && id != "threads" && id != "drop_large_ids");
  }
  refuse("--axis", !request.axes.empty());
  refuse("--empty-value", request.empty_value.has_value());
  refuse("--indices", request.indices.has_value());
  refuse("--weights", request.weights.has_value());
  refuse("--out-type", request.out_type.has_value());
  refuse("--no-validate", request.no_validate);
}

std::optional<formula::Number> number_in(std::string_view text) {
  if (text == "True" || text == "False") return text == "True";
  if (const auto whole = parse_number<int64_t>(text)) return *whole;
  return parse_number<double>(text);
}

HostTensor tensor_of(const formula::Number& number) {
  constexpr std::array kTypes = {core::Type::boolean, core::Type::i64, core::Type::f64};
  const HostTensor tensor(kTypes.at(number.index()), {});
  std::visit([&]<class T>(T value) { tensor.elements<T>()[0] = value; }, number);
  return tensor;
}

// Each is typed as a literal would be. Those that would give the same types share their kernels.
void type_numbers(formula::Program& program, const std::vector<HostTensor>& inputs,
                  const std::map<int, formula::Number>& numbers) {
  std::vector<core::Type> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &HostTensor::type);
  for (const auto& [input, number] : numbers) {
    formula::Number alike = 1.0;
    if (std::holds_alternative<bool>(number)) continue;
    if (const auto* whole = std::get_if<int64_t>(&number)) {
      const std::vector<int64_t> starts = stretches_of(program, types, input);
      alike = std::upper_bound(starts.begin() + 1, starts.end(), *whole)[-1];
    } else if (const double real = std::get<double>(number);
               std::isnormal(real) && !std::isnormal(static_cast<float>(real))) {
      alike = real;
    }
    const std::string step = "number " + program.tensors[input].name + " " + formula::print(alike);
    program = derive(std::move(program), step);
  }
}

std::vector<HostTensor> read_named_inputs(const Request& request, FormulaSource& source) {
  check_formula_flags(request);
  const Assignments files = read_assignments(request.inputs, "an input", "NAME=FILE.npy");
  for (const auto& [name, file] : files) std::ignore = source.input(name, name + '=' + file);
  std::vector<HostTensor> inputs;
  std::map<int, formula::Number> numbers;
  for (const int input : source.program.inputs) {
    const std::string& name = source.program.tensors[input].name;
    if (!files.contains(name))
      fail("{} needs {}=FILE.npy{}", source.path.string(), name, hint_for(source.program, input));
    const auto number = number_in(files.at(name));
    if (number) numbers[input] = *number;
    inputs.push_back(number ? tensor_of(*number) : read_npy(files.at(name)));
  }
  type_numbers(source.program, inputs, numbers);
  return inputs;
}

// The largest id + 1, or 0. Past the limit of an extent it need not be exact.
template <class Id>
int64_t range_of(const HostTensor& ids) {
  const std::span<Id> values = ids.elements<Id>();
  if (values.empty()) return 0;
  const Id largest = std::ranges::max(values);
  if (std::cmp_greater(largest, core::kMaxExtent)) return core::kMaxExtent + 1;
  return std::max<int64_t>(static_cast<int64_t>(largest) + 1, 0);
}

// In the order of Type, from int8.
constexpr std::array kRangeOf = {range_of<int8_t>,   range_of<int16_t>, range_of<int32_t>,
                                 range_of<int64_t>,  range_of<uint8_t>, range_of<uint16_t>,
                                 range_of<uint32_t>, range_of<uint64_t>};

std::vector<int64_t> extents_of(const FormulaCall& call) {
  const core::Recipe& outline = call.outline;
  core::Extents known(outline);
  for (int extent = 0; extent < std::ssize(call.source.given); ++extent) {
    if (call.source.given[extent] >= 0) known.give(extent, call.source.given[extent], "--extents");
  }
  for (int input = 0; input < outline.inputs; ++input)
    known.read(input, call.inputs[input].shape());

  std::map<int, int64_t> open;
  for (int input = 0; input < outline.inputs; ++input) {
    const core::Recipe::Tensor& id = outline.tensors[input];
    if (id.range < 0 || known.knows(id.range)) continue;
    const auto type = static_cast<size_t>(id.type) - static_cast<size_t>(core::Type::i8);
    open[id.range] = std::max(
        {open[id.range], outline.extents[id.range].least, kRangeOf.at(type)(call.inputs[input])});
  }
  for (const auto& [extent, range] : open) {
    if (range > core::kMaxExtent) {
      fail("{} is past the limit, {}", outline.extents[extent].name, core::kMaxExtent);
    }
    known.give(extent, range, "the ids");
  }
  std::vector<int64_t> extents(outline.extents.size());
  for (int extent = 0; extent < std::ssize(extents); ++extent) extents[extent] = known[extent];
  return extents;
}

}  // namespace

FormulaCall::FormulaCall(const Request& request, const FormulaFlags& flags)
    : source(request.op, flags.reducers, flags.extents),
      inputs(read_named_inputs(request, source)),
      grouped(source.grouped(flags.grouped)),
      device(device_named(request.device)),
      threads(static_cast<int>(request.numbers["threads"].value_or(0))),
      drops_large_ids(request.numbers["drop_large_ids"].has_value()) {
  core::check_thread_count(threads);
  if (threads == 0) threads = core::default_threads();
  if (device.device_type != kDLCPU) threads = 1;
  std::vector<core::Type> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &HostTensor::type);
  outline =
      source.naming_the_file([&] { return formula::outline(with_types(source.program, types)); });
  extents = extents_of(*this);

  for (const std::string& word : flags.extents) {
    if (word.ends_with("=?"))
      source.program = derive(source.program, "free " + word.substr(0, word.size() - 2));
  }
  for (const std::string& name : flags.gradient) std::ignore = source.input(name, "--gradient");
  const formula::Program typed =
      jit::specialised(source.program, types, jit::constants_of(source.program, extents));
  programs = {flags.saved ? derive(typed, "saving " + *flags.saved) : typed};
  if (flags.gradient.empty()) return;
  programs.push_back(source.naming_the_file(
      [&] { return derive(typed, gradient_step(outline, flags.gradient, flags.saved)); }));
  programs.back() = jit::program_of(this->request(1, {}, {}), source.reducer_names);
}

jit::Request FormulaCall::request(size_t program, core::Backend backend,
                                  formula::Schedule schedule) const {
  const formula::Program& own = programs[program];
  jit::Request made{.text = own.text,
                    .steps = own.derivation,
                    .constants = jit::constants_of(source.program, extents),
                    .backend = backend,
                    .schedule = std::move(schedule)};
  for (const int input : own.inputs) made.types.push_back(own.tensors[input].type);
  for (size_t k = 0; k < inputs.size(); ++k) made.types[k] = inputs[k].type();
  return made;
}

tuning::Problem FormulaCall::problem() const {
  return tuning::problem_of(print(source.program), outline, extents);
}

}  // namespace segfold::tools
