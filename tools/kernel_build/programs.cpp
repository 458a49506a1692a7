#include "tools/kernel_build/programs.hpp"

#include <algorithm>

#include "generators/formula/stages.hpp"
#include "runtime/jit/request.hpp"
#include "schedules/table/text.hpp"
#include "tools/common/fail.hpp"
#include "tools/kernel_build/shapes.hpp"

namespace segfold::build {
namespace {

using core::Recipe;
using core::Type;
using formula::Program;
using tools::fail;

// "float32,mask=bool". A name that is a result's goes to `results`.
std::vector<Type> input_types(const tools::FormulaSource& source, const std::string& text,
                              std::map<int, Type>& results) {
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
    const std::vector<int>& all = source.program.results();
    const auto result = std::ranges::find(
        all, name, [&](int tensor) { return source.program.tensors[tensor].name; });
    if (result != all.end()) {
      results[*result] = parse_type(type);
    } else {
      chosen[source.input(name, "--type")] = parse_type(type);
    }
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

// An integer total has 64 bits, unless TYPE names fewer.
void narrow(formula::Tensor& result, Type type) {
  const auto is_integer = [](Type each) {
    return each != Type::boolean && !core::info(each).is_float();
  };
  if (type != result.type && !(is_integer(type) && is_integer(result.type))) {
    fail(
        "--type: the result {} is {}, and only an integer can be given another integer's type; "
        "cast it in the formula",
        result.name, core::info(result.type).name);
  }
  result.type = type;
}

Formula forward_of(const tools::FormulaSource& source, const Flags& flags) {
  Formula forward{flags.name, print(source.program)};
  std::map<int, Type> results;
  const std::vector<Type> types = input_types(source, flags.type, results);
  Program& program = forward.program = source.naming_the_file([&] {
    return jit::specialised(source.program, types, jit::constants_of(source.program, source.given));
  });
  for (const auto& [result, type] : results) narrow(program.tensors[result], type);
  for (size_t i = 0; i < source.given.size(); ++i) {
    if (source.given[i] >= 0) program.extents[i].given = source.given[i];
  }
  forward.signature = formula::outline(program);
  return forward;
}

// It takes every result, and a gradient for each that is a float, whether or not it needs them.
Formula backward_of(const Formula& forward, const std::vector<std::string>& chosen) {
  const Recipe& first = forward.signature;
  const Program derived = derive(forward.program, tools::gradient_step(first, chosen));
  std::vector<Type> types;
  for (const int input : derived.inputs) types.push_back(derived.tensors[input].type);
  Formula backward{forward.name + "_backward", print(derived), with_types(derived, types), first};
  const Recipe own = formula::outline(backward.program);
  std::vector<Recipe::Tensor>& tensors = backward.signature.tensors;
  tensors.insert(tensors.end(),
                 own.tensors.begin() + first.inputs + std::ssize(derived.steps[0].saved),
                 own.tensors.end());
  backward.signature.results = own.results;
  backward.signature.inputs = static_cast<int>(tensors.size()) - own.results;
  return backward;
}

// {} is the value that is reduced. A line of only a name makes it an input.
constexpr const char* kPlain = "out[ids[p], f] = own({0})\n";
constexpr const char* kFixedFill = "out[ids[p], f] = own({0})\nempty_value\n";
// `empty` takes only a constant, and only the reducer knows which of its states are empty.
constexpr const char* kFreeFill = R"(zero[ids[p], f] = own({0}, empty=0)
one[ids[p], f] = own({0}, empty=1)
out[s, f] = where((zero[s, f] == 0) & (one[s, f] == 1), empty_value, zero[s, f]))";

Program& add_reducer_formula(const char* form, Spec& spec) {
  const char* value = spec.has(core::kIndices) ? "data[row[p], f]" : "data[p, f]";
  const Program program = formula::parse(fmt::format(fmt::runtime(form), value), {"own"});
  std::vector<Type> types;
  for (const int input : program.inputs)
    types.push_back(program.tensors[input].range >= 0 ? Type::i32 : spec.type);
  std::vector<int64_t> sizes(program.extents.size(), kFree);
  if (!spec.takes_steps) sizes[find_extent(program, "f")] = row_width(spec);
  const Program typed = jit::specialised(program, types, jit::constants_of(program, sizes));
  return spec.formulas.emplace_back(Formula{spec.op->formula, "", typed}).program;
}

}  // namespace

void add_reducer_formulas(const std::string& file, Spec& spec) {
  spec.reducers = {{"own", file}};
  const segfold_scalar fill = spec.options().empty_value;
  const bool is_fixed = fill.kind != SEGFOLD_SCALAR_NONE;
  Program& program = add_reducer_formula(is_fixed ? kFixedFill : kPlain, spec);
  std::optional<formula::Number>& empty = program.statements[0].reduction->empty;
  if (is_fixed)
    empty = fill.kind == SEGFOLD_SCALAR_FLOAT ? formula::Number(fill.value.f) : fill.value.i;
  if (!spec.empty_value) add_reducer_formula(kFreeFill, spec);
}

void read_formula(const Flags& flags, Spec& spec) {
  const tools::FormulaSource& source = spec.source.emplace(flags.op, flags.reducers, flags.extents);
  spec.reducers = source.reducers;
  spec.grouped = source.grouped(flags.grouped);
  for (const std::string& name : flags.gradient) std::ignore = source.input(name, "--gradient");

  spec.formulas.push_back(forward_of(source, flags));
  if (flags.gradient.empty()) return;
  spec.formulas.push_back(
      source.naming_the_file([&] { return backward_of(spec.formulas[0], flags.gradient); }));
}

}  // namespace segfold::build
