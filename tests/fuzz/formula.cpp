// Any bytes are refused with a printable message, or are a formula that prints, takes types, has
// derivatives and is cut into stages. No step may fail but with a Mistake.
#include <algorithm>
#include <functional>

#include "generators/formula/stages.hpp"
#include "runtime/schema/types.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace segfold::fuzz {
namespace {

using formula::Origin;
using formula::Program;

bool is_accepted(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const formula::Mistake& mistake) {
    const std::string_view message = mistake.what();
    const auto printable = [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); };
    require(!message.empty() && std::ranges::all_of(message, printable), "a message is printable");
    return false;
  }
}

Program parse_again(const std::string& text) {
  Program program;
  require(is_accepted([&] { program = formula::parse(text, {"own"}, Origin::printed); }),
          "what is printed parses again");
  require(print(program) == text, "and prints the same");
  return program;
}

// The last letter of an input's name chooses its type, so that a mutation can change it.
Program typed(Program program) {
  std::vector<core::Type> types;
  for (const int input : program.inputs) {
    const formula::Tensor& tensor = program.tensors[input];
    const auto choice = static_cast<size_t>(tensor.name.back() - 'a');
    types.push_back(tensor.of >= 0              ? program.tensors[tensor.of].type
                    : tensor.range >= 0         ? core::Type::i32
                    : choice < core::kTypeCount ? core::kTypes[choice].type
                                                : core::Type::f32);
  }
  for (formula::Extent& extent : program.extents) {
    const int64_t length = extent.name.back() % 4 == 0 ? 4 : extent.name.back();
    if (extent.is_column && length % 5 != 0) extent.given = std::max(length, extent.least);
  }
  return with_types(std::move(program), types);
}

void check_stages(const Program& program) {
  const formula::Staged staged = cut_into_stages(program);
  std::vector<bool> filled(staged.recipe.tensors.size());
  std::fill_n(filled.begin(), staged.recipe.inputs, true);
  for (const core::Recipe::Stage& stage : staged.recipe.stages) {
    require(std::ranges::all_of(stage.reads, [&](int tensor) { return filled.at(tensor); }),
            "a stage reads only what is there");
    require(!filled.at(stage.tensor), "a tensor is filled once");
    filled[stage.tensor] = true;
  }
  require(std::ranges::count(filled, false) == 0, "every tensor is filled");
}

void check(Program program, int derivatives) {
  if (!is_accepted([&] { check_stages(program = typed(program)); }) || derivatives == 0) return;
  std::string inputs;
  for (const int input : program.inputs) {
    const formula::Tensor& tensor = program.tensors[input];
    const bool is_saved = tensor.of >= 0 && program.tensors[tensor.of].name == tensor.name;
    if (core::info(tensor.type).is_float() && !is_saved) inputs += tensor.name + ' ';
  }
  const size_t choice = program.text.size() + derivatives;
  std::string step = (choice % 3 == 0 ? "tangent " : "gradient ") + inputs;
  const auto differentiate = [&] {
    if (choice % 3 == 1 && program.steps.empty()) {
      step += "/ * /";
      for (const std::string& name : worth_saving(program, inputs)) step += ' ' + name;
    }
    program = derive(program, step);
  };
  if (!is_accepted(differentiate)) return;
  parse_again(print(program));
  check(program, program.text.size() < 1000 ? derivatives - 1 : 0);
}

}  // namespace
}  // namespace segfold::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace segfold;
  formula::Program program;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (fuzz::is_accepted([&] { program = formula::parse(text, {"own"}); })) {
    fuzz::parse_again(print(program));
    fuzz::check(program, 2);
  }
  formula::Schedule schedule;
  if (fuzz::is_accepted([&] { schedule = formula::Schedule::parse(text); })) {
    const std::string printed = schedule.print();
    fuzz::require(formula::Schedule::parse(printed).print() == printed, "a schedule reads back");
  }
  return 0;
}
