// Writes a tuning file, with each field of an entry on a line of its own.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/exec/error.hpp"
#include "runtime/tuning/file.hpp"

namespace segfold::tuning {
namespace {

using Json = nlohmann::ordered_json;

// Further digits are noise.
double rounded(double value) {
  std::istringstream text(core::concat(value));  // six significant ones
  text.imbue(std::locale::classic());
  text >> value;
  return value;
}

Json timing_json(const Timing& timing) {
  return {{"variant", timing.variant}, {"ms", rounded(timing.ms)}};
}

Json input_json(const Input& input) {
  const int64_t* extents = input.shape.extents.data();
  return {{"type", core::info(input.type).name},
          {"shape", std::vector(extents, extents + input.shape.rank)}};
}

Json formula_json(const Problem& problem) {
  Json fields = {{"formula", problem.formula}};
  for (const auto& [name, tensor] : problem.tensors) fields["tensors"][name] = input_json(tensor);
  return fields;
}

Json problem_json(const Problem& problem) {
  Json fields = {{"operator", problem.op->name}};
  if (!problem.reducer.empty()) fields["reducer"] = problem.reducer;
  for (int slot = 0; slot < core::kInputs; ++slot) {
    const std::optional<Input>& input = problem.inputs[slot];
    if (input) fields["inputs"][problem.op->tensor(slot).name] = input_json(*input);
  }
  if (problem.op->has_segments()) fields["num_segments"] = problem.segments;
  if (problem.op->takes("axes")) {
    fields["axes"] = Json::array();
    for (unsigned axis = 0; axis < SEGFOLD_MAX_RANK; ++axis) {
      if ((problem.axes >> axis & 1U) != 0) fields["axes"].push_back(axis);
    }
  }
  return fields;
}

Json entry_json(const Entry& entry) {
  const Problem& problem = entry.problem;
  Json fields = problem.op != nullptr ? problem_json(problem) : formula_json(problem);
  for (const auto& [name, value] : entry.ids) {
    const auto whole = static_cast<int64_t>(std::min(value, 1e18));
    fields["ids"][name] = static_cast<double>(whole) == value ? Json(whole) : Json(rounded(value));
  }
  fields["device"] = entry.device;
  fields["hardware"] = entry.hardware;
  fields["threads"] = entry.threads;
  fields["schedule"] = {
      {"strategy", entry.strategy}, {"knobs", entry.knobs}, {"ms", rounded(entry.ms)}};
  fields["default"] = timing_json(entry.by_default);
  fields["stock"] = Json::array();
  for (const Timing& timing : entry.stock) fields["stock"].push_back(timing_json(timing));
  if (entry.floor_ms) fields["floor_ms"] = rounded(*entry.floor_ms);
  return fields;
}

}  // namespace

std::string format(std::span<const Entry> entries) {
  const bool all_stock = std::ranges::all_of(entries, [](const Entry& entry) {
    return entry.problem.op != nullptr && entry.problem.reducer.empty();
  });
  std::string text =
      core::concat("{\n  \"format\": \"", kFormatName,
                   "\",\n  \"version\": ", all_stock ? 1 : kFormatVersion, ",\n  \"entries\": [");
  for (const Entry& entry : entries) {
    text += &entry == entries.data() ? "\n    {" : ",\n    {";
    const Json fields = entry_json(entry);
    for (const auto& [key, value] : fields.items()) {
      text += core::concat(text.ends_with('{') ? "" : ",", "\n      \"", key,
                           "\": ", value.dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    text += "\n    }";
  }
  return text + "\n  ]\n}\n";
}

}  // namespace segfold::tuning
