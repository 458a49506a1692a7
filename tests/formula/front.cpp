// The driver's functions that need no compiler.
#include <iterator>
#include <sstream>

#include "generators/formula/graph/passes.hpp"
#include "generators/formula/stages.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/jit/request.hpp"
#include "runtime/schema/types.hpp"
#include "tests/formula/driver.hpp"

namespace segfold::test {
namespace {

thread_local std::string latest;

std::string whole(double number) {
  const std::string text = std::to_string(number);
  return text.substr(0, text.find('.'));
}

}  // namespace

std::vector<std::string> words_of(const char* list) {
  std::istringstream stream(list);
  return {std::istream_iterator<std::string>(stream), {}};
}

formula::Program program_of(const Source& source) {
  formula::Program program =
      derive(formula::parse({source.text, source.size}, words_of(source.reducers), source.origin),
             source.steps != nullptr ? source.steps : "");
  std::vector<core::Type> types;
  for (const std::string& name : words_of(source.types)) types.push_back(*core::find_type(name));
  return types.empty() ? program : with_types(std::move(program), types);
}

Status answer(const std::function<std::string()>& body) {
  const auto leave = [](std::string text, Status status) {
    latest = std::move(text);
    return status;
  };
  try {
    return leave(body(), kDone);
  } catch (const formula::Mistake& mistake) {
    return leave(mistake.what(), kMistake);
  } catch (const core::Error& error) {
    const bool is_ours =
        error.status() == SEGFOLD_INTERNAL_ERROR || error.status() == SEGFOLD_DEVICE_ERROR;
    return leave(error.what(), is_ours ? kBroken : kRefused);
  } catch (const std::exception& error) {
    return leave(error.what(), kBroken);
  }
}

extern "C" {

const char* formula_answer() { return latest.c_str(); }

Status formula_print(const Source* source) {
  return answer([&] { return print(program_of(*source)); });
}

Status formula_inputs(const Source* source) {
  return answer([&] {
    const formula::Program program = program_of(*source);
    std::string names;
    for (const int input : program.inputs) names += program.tensors[input].name + " ";
    return names;
  });
}

// Each tensor's name and type.
Status formula_types(const Source* source) {
  return answer([&] {
    std::string list;
    for (const formula::Tensor& tensor : program_of(*source).tensors) {
      if (!tensor.is_hidden)
        list += core::concat(tensor.name, " ", core::info(tensor.type).name, " ");
    }
    return list;
  });
}

Status formula_results(const Source* source) {
  return answer([&] {
    const formula::Program program = program_of(*source);
    std::string names;
    for (const int result : program.results()) names += program.tensors[result].name + " ";
    return names;
  });
}

Status formula_worth_saving(const Source* source, const char* inputs) {
  return answer([&] {
    std::string names;
    for (const std::string& name : worth_saving(program_of(*source), inputs)) names += name + " ";
    return names;
  });
}

// The values in the graph and the operations of a call. Then, for each tensor that a stage fills,
// its elements, how it is held, and its name. What is kept is counted for one row.
Status formula_count(const Source* source, const char* extents) {
  return answer([&] {
    formula::Program program = program_of(*source);
    const std::vector<std::string> given = words_of(extents);
    std::map<int, int64_t> named;
    int64_t largest = 1;
    for (size_t k = 0; k < given.size(); k += 2)
      largest = std::max(largest, named[find_extent(program, given[k])] = std::stoll(given[k + 1]));
    std::vector<int64_t> sizes;
    for (int extent = 0; extent < std::ssize(program.extents); ++extent) {
      sizes.push_back(named.contains(extent) ? named[extent] : largest);
    }
    std::vector<core::Type> types;
    for (const int input : program.inputs) types.push_back(program.tensors[input].type);
    program = jit::specialised(program, types, jit::constants_of(program, sizes));
    const core::Recipe recipe = formula::cut_into_stages(program).recipe;
    sizes.resize(recipe.extents.size(), 1);

    constexpr std::array kHolds = {" stored ", " forced ", " kept "};
    std::string lines;
    double operations = 0;
    for (const core::Recipe::Stage& stage : recipe.stages) {
      const core::Recipe::Tensor& tensor = recipe.tensors[stage.tensor];
      double elements = 1;
      for (const int extent : tensor.shape) elements *= static_cast<double>(sizes[extent]);
      operations += operations_of(stage, [&](int extent) { return sizes[extent]; });
      const bool is_result = stage.tensor < recipe.inputs + recipe.results;
      lines += whole(elements) +
               (is_result ? " result " : kHolds.at(static_cast<size_t>(tensor.hold))) +
               tensor.name + "\n";
    }
    const formula::Graph graph = formula::graph_of(program);
    return core::concat(graph.needed(graph.roots()).size(), " ", whole(operations), "\n", lines);
  });
}

}  // extern "C"

}  // namespace segfold::test
