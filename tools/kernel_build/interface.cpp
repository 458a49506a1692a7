// Nothing that a user wrote in a formula enters the source but as the bytes of a recipe, nor the
// header but as a name, which the lexer has held to letters, digits and underscores.
#include "tools/kernel_build/interface.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <set>

#include "runtime/schema/names.hpp"
#include "tools/kernel_build/c_text.hpp"
#include "tools/kernel_build/shapes.hpp"

namespace segfold::build {
namespace {

// One field of named::Arguments: a constant, or else a parameter of the kernel's functions.
struct Setting {
  std::string name;
  std::string field;
  std::string c_type;
  std::string about;
  std::optional<std::string> constant{};  // C++
  Json shown{};                           // the constant, for people; null if it is the default
  bool is_users = false;                  // these three are as in a Parameter
  std::string element = {};
  bool is_grouped = false;
};

std::string element_of(uint32_t types, bool is_input) {
  constexpr std::array<const char*, core::kTypeCount> kNames = {
      "::segfold::Float16", "::segfold::Bfloat16", "float",     "double",    "::int8_t",
      "::int16_t",          "::int32_t",           "::int64_t", "::uint8_t", "::uint16_t",
      "::uint32_t",         "::uint64_t",          "bool"};
  return std::string(is_input ? "const " : "") +
         (std::has_single_bit(types) ? kNames.at(std::countr_zero(types)) : "void");
}

void add_tensors(const Spec& spec, std::vector<Setting>& settings) {
  const std::array<Pattern, 2> outputs = output_shapes(spec);
  for (int slot = 0; slot < core::kTensors; ++slot) {
    if (!spec.has(slot) || (slot == 1 && spec.has_fixed_ids)) continue;
    const bool input = slot < core::kInputs;
    const size_t output = slot - core::kInputs;
    const Pattern shape = input        ? spec.shapes[slot]
                          : output < 2 ? outputs[output]
                                       : Pattern{1, {1}};
    settings.push_back({spec.op->tensor(slot).name, fmt::format("call.{}", core::kFields[slot]),
                        "const DLTensor*",
                        fmt::format("{} {}{}", core::type_names(spec.types[slot]),
                                    named::to_string(shape), input ? "" : ", written")});
    settings.back().element = element_of(spec.types[slot], input);
  }
}

// Its tensors, and then each extent that neither a flag nor a tensor gives.
void add_tensors(const Spec& spec, const core::Recipe& signature, std::vector<Setting>& settings) {
  const auto add = [&](const std::string& name, const std::string& field, const std::string& about,
                       const char* c_type = "const DLTensor*") {
    settings.push_back({name, field, c_type, about, {}, {}, true});
  };
  const formula::Program& program = spec.formulas[0].program;
  std::set<int> shown;
  for (int i = 0; i < std::ssize(signature.tensors); ++i) {
    const core::Recipe::Tensor& tensor = signature.tensors[i];
    std::vector<std::string> extents;
    for (const int extent : tensor.shape) {
      const std::string name = inert(tools::extent_name(program, extent));
      const int64_t given = spec.source->given[extent];
      extents.push_back(given >= 0 ? std::to_string(given) : name.empty() ? "?" : name);
      shown.insert(extent);
    }
    const std::string field = fmt::format("tensors[{}].", i);
    add(tensor.name, field + "values",
        fmt::format("{} [{}]{}", core::info(tensor.type).name, fmt::join(extents, ", "),
                    i < signature.inputs ? "" : ", written"));
    settings.back().element = element_of(core::info(tensor.type).bit(), i < signature.inputs);
    if (i >= std::ssize(spec.grouped) || !spec.grouped[i]) continue;
    settings.back().is_grouped = true;
    add(tensor.name + "_order", field + "order",
        "from group_segments; null if the ids are sorted, or not grouped");
    add(tensor.name + "_offsets", field + "offsets",
        "from group_segments; null to group the ids in this call");
  }
  for (int extent = 0; extent < std::ssize(program.extents); ++extent) {
    if (spec.source->given[extent] >= 0 || shown.contains(extent)) continue;
    add(tools::extent_name(program, extent) + "_extent", fmt::format("extents[{}]", extent),
        "no tensor shows it, so the caller says", "int64_t");
  }
}

Setting number(const core::Option& option, std::optional<int64_t> value) {
  const bool wide = option.kind == core::Option::Kind::int64;
  Setting setting{option.name,
                  fmt::format("{}.{}", option.home == core::Option::Home::call ? "call" : "options",
                              option.name),
                  wide ? "int64_t" : "int32_t", option.about};
  if (option.kind == core::Option::Kind::real) {
    setting.c_type = "double";
    if (value) setting.constant = fmt::format("{:#}", std::bit_cast<double>(*value));
    if (value) setting.shown = std::bit_cast<double>(*value);
    return setting;
  }
  if (!value) return setting;
  setting.constant = std::to_string(*value);
  if (*value != 0 || core::OptionId(option) == "num_segments")
    setting.shown = option.kind == core::Option::Kind::flag ? Json(true) : Json(*value);
  return setting;
}

void add_axes(const Spec& spec, std::vector<Setting>& settings) {
  Setting axes{"axes", "call.axes", "const int32_t*", "negative ones count from the end"};
  Setting count{"num_axes", "call.num_axes", "int32_t", "0 reduces every axis"};
  if (spec.axes) {
    axes.constant = "kAxes";
    axes.shown = spec.axes->empty() ? Json("all") : Json(*spec.axes);
    count.constant = std::to_string(spec.axes->size());
  }
  settings.push_back(axes);
  settings.push_back(count);
}

Setting empty_value(const std::optional<segfold_scalar>& scalar) {
  Setting setting{"empty_value", "options.empty_value", "segfold_scalar",
                  "the result for an empty segment"};
  if (!scalar) return setting;
  const auto bits = std::bit_cast<uint64_t>(scalar->value);
  setting.constant = fmt::format("{{{}, {{.u = {}U}}}}", scalar->kind, bits);
  // As text, because JSON has no infinity.
  if (scalar->kind == SEGFOLD_SCALAR_FLOAT) setting.shown = fmt::to_string(scalar->value.f);
  if (scalar->kind == SEGFOLD_SCALAR_INT) setting.shown = fmt::to_string(scalar->value.i);
  if (scalar->kind == SEGFOLD_SCALAR_UINT) setting.shown = fmt::to_string(scalar->value.u);
  return setting;
}

// The parameters among them are in the order of the kernel's signature.
std::vector<Setting> settings_of(const Spec& spec, const Product& product, size_t function) {
  std::vector<Setting> settings;
  add_tensors(spec, settings);
  if (spec.source) add_tensors(spec, spec.formulas[function].signature, settings);
  for (const core::Option& option : core::kOptions) {
    if (!spec.op->takes(option)) continue;
    if (option.is_number()) settings.push_back(number(option, spec.numbers[option]));
    if (option.kind == core::Option::Kind::axes) add_axes(spec, settings);
    if (option.kind == core::Option::Kind::scalar)
      settings.push_back(empty_value(spec.empty_value));
  }
  if (core::is_gpu(product.backend())) {
    settings.push_back({"stream", "call.stream", "void*", "the CUstream or cudaStream_t"});
  }
  return settings;
}

// One of the kernel's functions, and the C++ that makes its named::Arguments.
struct Function {
  Function(const Spec& spec, const Product& product, size_t number) {
    entry = {.name = spec.source ? spec.formulas[number].name : spec.name,
             .sizes_smaller_calls = !spec.source};
    if (spec.has_fixed_ids)
      entry.notes.emplace_back("The ids were fixed, and grouped, when it was built.");
    const core::Recipe signature = spec.source ? spec.formulas[number].signature : core::Recipe();
    body = fmt::format(R"text(  named::Arguments::Tensor tensors[{} + 1] = {{}};
  std::optional<int64_t> extents[{} + 1];
  named::Arguments arguments = {{
      {{sizeof arguments.call}}, {{sizeof arguments.options}}, tensors, extents}};
)text",
                       signature.tensors.size(), signature.extents.size());
    for (const Setting& setting : settings_of(spec, product, number)) add(setting);
  }

  void add(const Setting& setting) {
    const std::string variable = fmt::format("p{}", entry.parameters.size());
    body +=
        fmt::format("  arguments.{} = {};\n", setting.field, setting.constant.value_or(variable));
    if (!setting.constant) {
      entry.parameters.push_back({setting.name, setting.c_type, setting.about, setting.is_users,
                                  setting.element, setting.is_grouped});
    } else if (!setting.shown.is_null()) {
      fixed[setting.name] = setting.shown;
      entry.notes.push_back(fmt::format("{} is fixed at {}.", setting.name, setting.shown.dump()));
    }
  }

  EntryPoint entry;
  std::string body;
  Json fixed = Json::object();
};

// Each of these two defines a function's kDescription. Its symbols start with `scope`.
std::string describe_formula(const Library& library, const std::string& scope,
                             const Formula& formula) {
  const std::string bytes = core::serialize(formula.signature);
  return library.embed("char", scope + "_signature", bytes) +
         fmt::format(R"text(constexpr named::Description kDescription = {{
    "{}", kRegistry, kDevice, {{{}_signature, {}}}}};
)text",
                     formula.name, scope, bytes.size());
}

std::string describe_operator(const Library& library, const std::string& scope, const Spec& spec,
                              const Grouped& grouped) {
  std::string source, shapes, ids;
  for (const Pattern& shape : spec.shapes) {
    shapes += fmt::format("{{{}, {{{}}}}}, ", shape.rank, fmt::join(shape.extents, ", "));
  }
  if (const auto& [words, order_at, ids_at] = grouped; !words.empty()) {
    source = library.embed("int32_t", scope + "_words",
                           {reinterpret_cast<const char*>(words.data()), 4 * words.size()});
    ids = fmt::format("{}_words, {}, {}, {}", scope, words.size(), order_at, ids_at);
  }
  return source + fmt::format(R"text(constexpr int32_t kAxes[SEGFOLD_MAX_RANK] = {{{0}}};
constexpr named::Description kDescription = {{
    "{1} ({2})", kRegistry, kDevice, {{}}, *core::find_operator("{2}", core::{3}),
    {{{4}}}, {{{{{5}}}}}, {{{6}}}}};
)text",
                              fmt::join(spec.axes.value_or(std::vector<int32_t>{}), ", "),
                              spec.name, spec.op->name,
                              spec.reducers.empty() ? "kOperators" : "kReducerOperators",
                              fmt::join(spec.types, ", "), shapes, ids);
}

Json schedule_of(const Product& product, size_t function) {
  Json schedule = Json::array();
  for (const Part& part : product.parts) {
    for (const gen::VariantSpec& row : part.rows) {
      schedule.push_back({{"target", part.target},
                          {"variant", row.name},
                          {"strategy", core::name_of(row.strategy)},
                          {"knobs", gen::to_string(row.knobs)},
                          {"when", gen::to_string(row.when)}});
    }
    if (part.formulas.empty()) continue;
    const auto& [knobs, module] = part.formulas[function];
    Json stages = Json::array();
    for (const auto& stage : product.modules[module].recipe.stages) stages.push_back(stage.text);
    schedule.push_back({{"target", part.target}, {"knobs", knobs}, {"stages", stages}});
  }
  return schedule;
}

// What the manifest says of a function, besides its parameters.
Json particulars_of(const Spec& spec, const Product& product, size_t function) {
  Json fields;
  if (spec.source) {
    fields = {{"formula", spec.formulas[function].text}, {"extents", Json::object()}};
    for (int extent = 0; const int64_t given : spec.source->given) {
      if (given >= 0) fields["extents"][tools::extent_name(spec.source->program, extent)] = given;
      ++extent;
    }
  } else {
    fields = {{"operator", spec.op->name},
              {"type", core::info(spec.type).name},
              {"fixed_ids", spec.has_fixed_ids}};
  }
  fields["schedule"] = schedule_of(product, function);
  fields["chosen_by"] = product.chosen_by;
  if (const auto bytes = product.workspace_bytes)
    fields["workspace"] = {{"bytes", *bytes}, {"threads", product.workspace_threads}};
  return fields;
}

}  // namespace

void publish(Library& library, const Spec& spec, const Product& product) {
  std::string source = registry_source(product.modules, product.backend());
  std::vector<EntryPoint> entries;
  Json manifest;
  for (size_t i = 0; i < (spec.source ? spec.formulas.size() : 1); ++i) {
    const Function function(spec, product, i);
    const std::string scope = fmt::format("{}_f{}", symbol_prefix(spec.name), i);
    source +=
        function_source(function.entry, scope,
                        spec.source ? describe_formula(library, scope, spec.formulas[i])
                                    : describe_operator(library, scope, spec, product.grouped),
                        function.body);
    entries.push_back(function.entry);

    Json& part = i == 0 ? manifest : manifest["backward"];
    part = describe(function.entry);
    part["fixed"] = function.fixed;
    part.update(particulars_of(spec, product, i), true);
  }
  library.publish(source, entries, header_text(entries, spec.op->name, product.backend()),
                  manifest_text(spec.name, product, manifest));
}

}  // namespace segfold::build
