#include "tools/kernel_build/formula_spec.hpp"

#include <algorithm>

#include "generators/formula/stages.hpp"
#include "runtime/internal.hpp"
#include "schedules/table/text.hpp"
#include "tools/common/fail.hpp"
#include "tools/kernel_build/spec.hpp"

namespace segfold::build {
namespace {

using core::Recipe;
using core::Type;
using formula::Program;
using tools::fail;

void check_flags_apply(const Flags& flags) {
  const auto refuse = [](std::string_view flag, bool given, std::string_view hint = "") {
    if (given) fail("a formula does not take {}{}", flag, hint);
  };
  const std::string_view use_extents = "; fix an axis or a range with --extents NAME=COUNT";
  refuse("--shape", !flags.shapes.empty(), use_extents);
  refuse("--num-segments", flags.options["num_segments"].has_value(), use_extents);
  refuse("--id-type", flags.id_type.has_value(), "; name the id, as in --type float32,ids=int64");
  refuse("--out-type", flags.out_type.has_value());
  refuse("--weights", flags.weights.has_value());
  refuse("--indices", flags.indices);
  refuse("--ids", flags.ids.has_value(), "; with --grouped, a caller groups its ids once");
  for (const core::Option& option : core::kOptions) {
    const core::OptionId id(option);
    refuse(tools::flag_of(option),
           flags.options[id] && id != "validate" && id != "threads" && id != "drop_large_ids");
  }
}

std::optional<int64_t> option_of(const Flags& flags, core::OptionId option) {
  return parse_option(core::kOptions[option.index], flags.options[option]);
}

// "float32,mask=bool"
std::vector<Type> input_types(const tools::FormulaSource& source, const std::string& text) {
  std::optional<Type> common;
  std::vector<std::string> named;
  for (const std::string_view word : gen::split_list(text)) {
    if (word.find('=') != std::string_view::npos || common) {
      named.emplace_back(word);
    } else {
      common = parse_type(std::string(word));
    }
  }
  std::vector<std::optional<Type>> chosen(source.program.inputs.size());
  for (const auto& [name, type] : tools::read_assignments(named, "--type", "INPUT=TYPE")) {
    chosen[source.input(name, "--type")] = parse_type(type);
  }
  std::vector<Type> types;
  for (const int input : source.program.inputs) {
    const formula::Tensor& tensor = source.program.tensors[input];
    const std::optional<Type> usual = tensor.range >= 0 ? Type::i32 : common;
    const std::optional<Type> type = chosen[types.size()] ? chosen[types.size()] : usual;
    if (!type) fail("--type must give the type of {}, such as float32", tensor.name);
    types.push_back(*type);
  }
  return types;
}

void fix_extents(FormulaFunction& function, const std::vector<int64_t>& given) {
  for (size_t i = 0; i < function.extents.size(); ++i) {
    if (function.extents[i] < 0 || given[function.extents[i]] < 0) continue;
    formula::Extent& extent = function.program.extents[i];
    extent.given = given[function.extents[i]];
    // Rows this wide need no kernel for narrow ones.
    constexpr int64_t kWide = formula::Extent::kMostConstant + 1;
    if (extent.is_column && extent.given >= kWide) extent.least = std::max(extent.least, kWide);
  }
}

FormulaFunction forward_of(const tools::FormulaSource& source, const Flags& flags) {
  FormulaFunction forward{flags.name, print(source.program)};
  const std::vector<Type> types = input_types(source, flags.type);
  forward.program = source.naming_the_file([&] { return with_types(source.program, types); });
  for (int i = 0; i < std::ssize(source.given); ++i) forward.extents.push_back(i);
  fix_extents(forward, source.given);
  forward.signature = formula::outline(forward.program);
  return forward;
}

// A gradient keeps the forward's names, though it may not tie all the extents that the forward
// does.
std::vector<int> match_extents(const Program& gradient, const Program& forward,
                               const Recipe& signature) {
  std::vector<int> extents(gradient.extents.size(), -1);
  const auto match_tensors = [&](const auto& others) {
    for (const formula::Tensor& tensor : gradient.tensors) {
      for (const auto& other : others) {
        if (other.name != tensor.name) continue;
        for (size_t i = 0; i < tensor.shape.size(); ++i) extents[tensor.shape[i]] = other.shape[i];
        if (tensor.range >= 0 && other.range >= 0) extents[tensor.range] = other.range;
      }
    }
  };
  for (const formula::Axis& axis : gradient.axes) {
    const auto other = std::ranges::find(forward.axes, axis.name, &formula::Axis::name);
    if (other != forward.axes.end()) extents[axis.extent] = other->extent;
  }
  match_tensors(forward.tensors);
  match_tensors(signature.tensors);
  return extents;
}

FormulaFunction backward_of(const tools::FormulaSource& source, const FormulaFunction& forward,
                            const std::vector<std::string>& chosen) {
  const Recipe& first = forward.signature;
  const auto results = std::span(first.tensors).subspan(first.inputs, first.results);
  formula::GradientRequest request{.inputs = chosen, .casts = true};
  for (const Recipe::Tensor& result : results) {
    // A half type has been rounded, so it is not what the forward went on with.
    const core::TypeInfo& type = core::info(result.type);
    if (!type.is_float() || type.bytes > 2) request.kept.push_back(result.name);
  }
  const formula::Gradient gradient = formula::gradient(forward.program, request);

  FormulaFunction backward{
      .name = forward.name + "_backward", .text = gradient.text, .signature = first};
  std::vector<Recipe::Tensor>& tensors = backward.signature.tensors;
  const auto add_gradient_of = [&](const Recipe::Tensor& tensor) {
    tensors.push_back({gradient.prefix + tensor.name, tensor.type, tensor.shape});
  };
  for (const Recipe::Tensor& result : results) {
    if (core::info(result.type).is_float()) add_gradient_of(result);
  }
  backward.signature.inputs = static_cast<int>(tensors.size());
  backward.signature.results = static_cast<int>(chosen.size());
  for (const auto& name : chosen) add_gradient_of(first.tensors[source.input(name, "--gradient")]);

  Program program = formula::parse(gradient.text, source.reducer_names, formula::Origin::gradient);
  std::vector<Type> types;
  for (const int input : program.inputs) {
    const std::string& name = program.tensors[input].name;
    const auto place = std::ranges::find(tensors, name, &Recipe::Tensor::name) - tensors.begin();
    types.push_back(tensors.at(place).type);
  }
  backward.program = with_types(std::move(program), types);
  backward.extents = match_extents(backward.program, forward.program, backward.signature);
  fix_extents(backward, source.given);
  return backward;
}

}  // namespace

FormulaSpec::FormulaSpec(const Flags& flags)
    : source(flags.op, flags.reducers, flags.extents),
      grouped(source.program.inputs.size()),
      drop_large_ids(option_of(flags, "drop_large_ids")),
      validate(option_of(flags, "validate")),
      threads(option_of(flags, "threads")) {
  check_flags_apply(flags);
  core::check_thread_count(static_cast<int>(threads.value_or(0)));
  for (const std::string& name : flags.grouped) {
    const size_t input = source.input(name, "--grouped");
    if (source.program.tensors[source.program.inputs[input]].range < 0) {
      fail("--grouped: {} is not an id: it stands in no subscript", name);
    }
    grouped[input] = true;
  }
  for (const std::string& name : flags.gradient) std::ignore = source.input(name, "--gradient");

  functions.push_back(forward_of(source, flags));
  if (!flags.gradient.empty()) {
    functions.push_back(
        source.naming_the_file([&] { return backward_of(source, functions[0], flags.gradient); }));
  }
  for (int extent = 0; extent < std::ssize(source.given); ++extent) {
    const auto shows = [&](const Recipe::Tensor& tensor) {
      return std::ranges::count(tensor.shape, extent) > 0;
    };
    if (source.given[extent] < 0 && std::ranges::none_of(functions[0].signature.tensors, shows)) {
      open.push_back(extent);
    }
  }
}

}  // namespace segfold::build
