// What is made of a formula: its derivatives, and its forms with other results.
#include <sstream>

#include "generators/formula/graph/passes.hpp"
#include "generators/formula/syntax.hpp"

namespace segfold::formula {
namespace {

using Words = std::vector<std::string>;

Graph with_steps(const Program& typed, bool simplifies) {
  Graph graph = build(typed);
  std::set<Id> done;
  for (const Step& step : typed.steps) {
    // A derivative of the cheapest order of sums is the cheapest too.
    if (simplifies) simplify(graph, done);
    for (const int input : step.saved) {
      Named named = graph.defined.at(typed.tensors[input].of);
      named.tensor = input;
      // A result has 0 where it is absent, and the same value may serve elsewhere.
      const bool is_altered = !named.is_whole && contains(typed.returned, typed.tensors[input].of);
      if (!is_altered) graph.saved[named.value] = named;
    }
    if (step.kind == Step::Kind::saving) {
      for (const int tensor : std::span(step.results).subspan(graph.results.size()))
        graph.results.push_back(graph.defined.at(tensor));
    } else if (step.kind != Step::Kind::ids) {
      differentiate(graph, step);
    }
  }
  if (simplifies) simplify(graph, done);
  return graph;
}

class Deriver {
 public:
  Deriver(Program& program, const std::string& line) : program_(program) {
    std::istringstream words(line);
    words >> kind_;
    lists_.emplace_back();
    for (std::string word; words >> word;) {
      word == "/" ? static_cast<void>(lists_.emplace_back()) : lists_.back().push_back(word);
    }
    if (lists_.size() == 1) lists_.push_back({"*"});
    lists_.resize(3);
  }

  void run() {
    if (kind_ == "number") {
      const int input = find({lists_[0].at(0)}, program_.inputs, "input")[0];
      const Node value =
          parse_syntax("_ = " + lists_[0].at(1), {}, Origin::rule).statements[0].value;
      program_.tensors[input].literal = value.number;
      return;
    }
    if (kind_ == "free") {
      program_.extents[find_extent(program_, lists_[0].at(0))].is_free = true;
      return;
    }
    Step step;
    if (kind_ == "saving") {
      step = {.kind = Step::Kind::saving,
              .results = joined(program_.results(), defined(lists_[0]))};
    } else if (kind_ == "ids") {
      step = {.kind = Step::Kind::ids, .results = copies(defined(lists_[0]), "")};
    } else {
      step = derivative();
    }
    program_.inputs = joined(joined(program_.inputs, step.saved), step.seeds);
    program_.steps.push_back(step);
    // So that what has no derivative is refused at once.
    if (lists_[1] == Words{"*"}) plain_graph(with_assumed_types(program_));
  }

 private:
  Step derivative() {
    const std::vector<int> inputs = find(lists_[0], program_.inputs, "input");
    if (inputs.empty()) throw Mistake("expected an input to differentiate by");
    for (const int input : inputs) {
      const Tensor& tensor = program_.tensors[input];
      if (tensor.range >= 0) throw Mistake(tensor.name + " is not a float, so it has no gradient");
      if (std::ranges::count(inputs, input) > 1)
        throw Mistake("the gradient of " + tensor.name + " is asked for twice");
    }
    const bool is_forward = kind_ == "tangent";
    const std::vector<int> results = lists_[1] == Words{"*"}
                                         ? having_derivatives(inputs, is_forward)
                                         : find(lists_[1], program_.results(), "result");
    const std::string prefix = free_prefix(is_forward ? "t" : "d");
    if (is_forward && results.empty())
      throw Mistake("no result is a float, so there is no tangent");
    if (is_forward)
      return {Step::Kind::tangent, {}, copies(inputs, prefix), copies(results, prefix)};
    return {Step::Kind::gradient, copies(defined(lists_[2]), ""), copies(results, prefix),
            copies(inputs, prefix)};
  }

  // Forward mode has a tangent for each float, and reverse mode takes a gradient for what moves.
  [[nodiscard]] std::vector<int> having_derivatives(const std::vector<int>& inputs,
                                                    bool is_forward) const {
    Graph graph = plain_graph(with_assumed_types(program_));
    const std::vector<bool> moved = moved_by(graph, inputs);
    std::vector<int> results;
    for (const Named& result : graph.results) {
      if (is_forward ? is_float(graph[result.value].type) : moved[result.value])
        results.push_back(result.tensor);
    }
    return results;
  }

  [[nodiscard]] std::string free_prefix(const std::string& letter) const {
    std::set<std::string> taken;
    for (const Axis& axis : program_.axes) taken.insert(axis.name);
    for (const Tensor& tensor : program_.tensors) taken.insert(tensor.name);
    std::string prefix = letter + "_";
    const auto clashes = [&](const Tensor& tensor) { return taken.contains(prefix + tensor.name); };
    for (int number = 2; std::ranges::any_of(program_.tensors, clashes); ++number)
      prefix = letter + std::to_string(number) + "_";
    return prefix;
  }

  [[nodiscard]] std::vector<int> find(const Words& names, const std::vector<int>& among,
                                      const std::string& what) const {
    std::vector<int> tensors;
    for (const std::string& name : names) {
      const auto found =
          std::ranges::find(among, name, [&](int t) { return program_.tensors[t].name; });
      if (found == among.end())
        throw Mistake("the formula has no " + what + " called '" + name + "'");
      tensors.push_back(*found);
    }
    return tensors;
  }

  [[nodiscard]] std::vector<int> defined(const Words& names) const {
    std::vector<int> all;
    for (const Statement& statement : program_.statements) {
      if (statement.tensor >= 0) all.push_back(statement.tensor);
    }
    return find(names, all, "statement");
  }

  std::vector<int> copies(std::vector<int> tensors, const std::string& prefix) {
    for (int& tensor : tensors) {
      const Tensor like = program_.tensors[tensor];
      program_.tensors.push_back(
          {.name = prefix + like.name, .shape = like.shape, .type = like.type, .of = tensor});
      tensor = static_cast<int>(program_.tensors.size()) - 1;
    }
    return tensors;
  }

  Program& program_;
  std::string kind_;
  std::vector<Words> lists_;
};

}  // namespace

Graph plain_graph(const Program& typed) { return with_steps(typed, false); }

Graph graph_of(const Program& typed) {
  Graph graph = with_steps(typed, true);
  expand(graph);
  std::erase_if(graph.saved, [&](const auto& saved) {
    return !is_subset(saved.second.axes, graph[saved.first].axes);
  });
  return graph;
}

Program derive(Program program, std::string_view steps) {
  std::istringstream lines{std::string(steps)};
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) continue;
    Deriver(program, line).run();
    program.derivation += line + '\n';
  }
  return program;
}

}  // namespace segfold::formula
