// What a formula's plan says of itself.
#include "runtime/formula/plan.hpp"

namespace segfold::core {

std::string FormulaPlan::explain(const Recipe::Stage& stage, const StagePlan& plan) const {
  constexpr std::array kKinds = {"a map", "a dense reduction", "a segment reduction", "a scan",
                                 "a sort"};
  const Recipe::Tensor& tensor = recipe_.tensors[stage.tensor];
  std::string shape;
  for (const int extent : tensor.shape)
    shape += concat(shape.empty() ? "" : ", ", extents_[extent]);
  int64_t bytes = 0;
  for (int number = 0; number < std::ssize(places_); ++number) {
    const bool is_touched = number == stage.tensor || std::ranges::count(stage.reads, number) > 0;
    if (is_touched && recipe_.tensors[number].hold != Recipe::Hold::kept) bytes += bytes_of(number);
  }
  const double operations = operations_of(stage, [&](int extent) { return extents_[extent]; });
  return concat("stage ", &stage - recipe_.stages.data() + 1, ", ",
                kKinds.at(static_cast<size_t>(stage.kind)), ": ", stage.text,
                tensor.hold == Recipe::Hold::kept ? "\n  keeps " : "\n  stores ", tensor.name, ", ",
                info(tensor.type).name, "[", shape, "]",
                stage.tensor < std::ssize(arguments_.tensors)
                    ? ", a result"
                    : concat(", in ", bytes_of(stage.tensor), " bytes of scratch"),
                "; ", static_cast<int64_t>(std::min(operations, 0x1p62)), " operations on ", bytes,
                " bytes of memory",
                tensor.hold == Recipe::Hold::forced
                    ? "; it is large, but stored as computing it again would cost more"
                    : "",
                "\n  by ", plan.explain(), "\n");
}

std::string FormulaPlan::explain() const {
  std::string text;
  for (const NestPlan& plan : nests_) {
    if (const Recipe::Nest& nest = plan.nest; nest.block >= 0) {
      const int64_t first = plan.stages.data() - recipe_.stages.data();
      text += concat("stages ", first + 1, " to ", first + nest.stages, " are a nest, which takes ",
                     recipe_.extents[nest.rows[0]].name,
                     nest.key >= 0 ? " in the order of " + recipe_.tensors[nest.key].name : "",
                     ", up to ", extents_[nest.block], " rows at a time\n");
    }
    for (size_t s = 0; s < plan.stages.size(); ++s) text += explain(plan.stages[s], plan.plan(s));
  }
  for (const auto& [tensor, key] : keys_) {
    text += concat(recipe_.tensors[tensor].name, listed_.contains(tensor) ? " comes grouped\n"
                                                 : key.sorter ? " is grouped in each call\n"
                                                              : " needs no sort\n");
  }
  return text;
}

std::string FormulaPlan::schedule() const {
  std::string text = recipe_.schedule.empty() ? "" : '\n' + recipe_.schedule;
  for (const NestPlan& plan : nests_) {
    for (size_t s = 0; s < plan.stages.size(); ++s) {
      const Recipe::Variant* row = plan.plan(s).rows()[0];
      if (!plan.stages[s].line.empty())
        text += concat("  ", plan.stages[s].line, row != nullptr ? row->settings : "", "\n");
    }
  }
  return text;
}

// A kernel's name ends with a hash of its code.
std::string FormulaPlan::code() const {
  std::string text;
  const auto add = [&](int kernel) { text += kernel >= 0 ? recipe_.kernels[kernel].name : "-"; };
  for (const NestPlan& plan : nests_) {
    for (size_t s = 0; s < plan.stages.size(); ++s) {
      const Recipe::Stage& stage = plan.stages[s];
      for (const int kernel : {stage.lift, plan.plan(s).rows()[0] == nullptr ? stage.finish : -1})
        add(kernel);
      for (const Recipe::Variant* row : plan.plan(s).rows()) {
        if (row == nullptr) continue;
        add(row->main);
        text += concat(" ", row->knobs.chunk);
      }
    }
  }
  return text;
}

}  // namespace segfold::core
