// Nothing that a user wrote in the formula enters the source but as the bytes of a recipe, nor the
// header but through inert().
#include "tools/kernel_build/formula_interface.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/schema/names.hpp"

namespace segfold::build {
namespace {

// "float32 [e, 4]"
std::string describe(const FormulaSpec& spec, const core::Recipe::Tensor& tensor) {
  std::vector<std::string> extents;
  for (const int extent : tensor.shape) {
    const std::string name = inert(tools::extent_name(spec.forward(), extent));
    const int64_t given = spec.source.given[extent];
    extents.push_back(given >= 0 ? std::to_string(given) : name.empty() ? "?" : name);
  }
  return fmt::format("{} [{}]", core::info(tensor.type).name, fmt::join(extents, ", "));
}

// A function's parameters, and the C++ that makes named::FormulaArguments of them.
struct Face {
  Face(const FormulaSpec& spec, const FormulaFunction& function, core::Backend backend)
      : entry{function.name} {
    const std::string tensors = add_tensors(spec, function.signature);
    std::string extents;
    for (const int extent : spec.open) {
      const std::string name = tools::extent_name(spec.forward(), extent);
      const std::string about = "no tensor shows it, so the caller says";
      extents += fmt::format("{{{}, {}}}, ", extent, add(name + "_extent", "int64_t", about));
    }
    const std::string drop = add_option("drop_large_ids", spec.drop_large_ids);
    const std::string validate = add_option("validate", spec.validate);
    const std::string threads = add_option("threads", spec.threads);
    const bool gpu = core::is_gpu(backend);
    if (gpu) entry.parameters.push_back({"stream", "void*", "the CUstream or cudaStream_t"});
    body = fmt::format(R"text(  using Arguments = segfold::named::FormulaArguments;
  const Arguments::Tensor tensors[] = {{{}}};
  const Arguments::Extent extents[] = {{{}{{}}}};
  Arguments arguments = {{tensors, {{extents, {}}}, {{sizeof arguments.options}}, {}}};
  arguments.options.drop_large_ids = {};
  arguments.options.validate = {};
  arguments.options.threads = {};
)text",
                       tensors, extents, spec.open.size(), gpu ? "stream" : "nullptr", drop,
                       validate, threads);
  }

  // Returns its variable.
  std::string add(const std::string& name, const char* c_type, const std::string& about) {
    entry.parameters.push_back({name, c_type, about, fmt::format("p{}", entry.parameters.size())});
    return entry.parameters.back().variable;
  }

  std::string add_tensors(const FormulaSpec& spec, const core::Recipe& signature) {
    const char* const pointer = "const DLTensor*";
    std::string list;
    for (int i = 0; i < std::ssize(signature.tensors); ++i) {
      const core::Recipe::Tensor& tensor = signature.tensors[i];
      list += '{' + add(tensor.name, pointer,
                        describe(spec, tensor) + (i < signature.inputs ? "" : ", written"));
      if (i < std::ssize(spec.grouped) && spec.grouped[i]) {
        list += ", " + add(tensor.name + "_order", pointer,
                           "from group_segments; null if the ids are sorted, or not grouped");
        list += ", " + add(tensor.name + "_offsets", pointer,
                           "from group_segments; null to group the ids in this call");
      }
      list += "}, ";
    }
    return list;
  }

  std::string add_option(core::OptionId id, std::optional<int64_t> value) {
    const core::Option& option = core::kOptions[id.index];
    if (!value) {
      entry.parameters.push_back({option.name, "int32_t", option.about});
      return option.name;
    }
    if (*value > 0) entry.notes.push_back(fmt::format("{} is fixed at {}.", option.name, *value));
    return std::to_string(*value);
  }

  EntryPoint entry;
  std::string body;
};

// Defines `kernel` in the namespace `scope`, which also starts its symbols.
std::string description_source(const Library& library, const std::string& scope,
                               const FormulaFunction& function, const FormulaProduct& product) {
  std::string text = fmt::format("namespace {} {{\nusing namespace sgf_glue;\n", scope);
  const auto embed = [&](const std::string& name, const core::Recipe& recipe) {
    const std::string bytes = core::serialize(recipe);
    text += library.embed("char", scope + name, bytes);
    return fmt::format("{{{}, {}}}", scope + name, bytes.size());
  };
  std::string code;
  for (size_t i = 0; i < product.recipes.size(); ++i) {
    const core::Recipe& recipe = product.recipes[i];
    std::string entries;
    for (const core::Recipe::Kernel& kernel : recipe.kernels) {
      text += fmt::format("extern \"C\" int {}_argv(void**);\n", kernel.name);
      entries += kernel.name + "_argv, ";
    }
    text += fmt::format("constexpr int (*kEntries{}[])(void**) = {{{}nullptr}};\n", i, entries);
    code += fmt::format("{{core::Backend::{}, {}, {{kEntries{}, {}}}}}, ",
                        core::name_of(recipe.backend), embed(fmt::format("_recipe{}", i), recipe),
                        i, recipe.kernels.size());
  }
  const std::string signature = embed("_signature", function.signature);
  return text + fmt::format(R"text(constexpr named::FormulaCode kCode[] = {{{0}}};
constexpr named::FormulaDescription kDescription = {{"{1}", kRegistry, kDevice, {2}, kCode}};
static named::FormulaKernel kernel = {{&kDescription}};
}}
)text",
                            code, function.name, signature);
}

Json particulars(const FormulaFunction& function, const FormulaProduct& product,
                 const std::vector<std::string>& targets) {
  Json schedule = Json::array();
  for (size_t i = 0; i < targets.size(); ++i) {
    Json stages = Json::array();
    for (const auto& stage : product.recipes[i].stages) stages.push_back(stage.text);
    schedule.push_back(
        {{"target", targets[i]}, {"knobs", gen::to_string(product.knobs)}, {"stages", stages}});
  }
  return {{"formula", function.text}, {"schedule", schedule}, {"chosen_by", product.chosen_by}};
}

void add_fixed(const FormulaSpec& spec, Json& manifest) {
  Json& extents = manifest["extents"] = Json::object();
  for (int i = 0; i < std::ssize(spec.source.given); ++i) {
    const int64_t given = spec.source.given[i];
    if (given >= 0) extents[tools::extent_name(spec.forward(), i)] = given;
  }
  Json& options = manifest["fixed"] = Json::object();
  if (spec.drop_large_ids == 1) options["drop_large_ids"] = true;
  if (spec.validate == 1) options["validate"] = true;
  if (spec.threads.value_or(0) > 0) options["threads"] = spec.threads.value_or(0);
}

}  // namespace

void publish_formula(Library& library, const FormulaSpec& spec, const std::vector<Target>& targets,
                     const std::vector<FormulaProduct>& products, std::span<const Table> support) {
  const core::Backend backend = targets.front().backend;
  std::vector<std::string> target_names;
  for (const Target& target : targets) target_names.push_back(target.halide.to_string());

  std::string source = "#include \"runtime/named/formula.hpp\"\n";
  source += registry_source(support, backend);
  std::vector<EntryPoint> entries;
  Json manifest;
  for (size_t i = 0; i < products.size(); ++i) {
    const FormulaFunction& function = spec.functions[i];
    const Face face(spec, function, backend);
    const std::string scope = fmt::format("{}_f{}", symbol_prefix(spec.functions[0].name), i);
    source += description_source(library, scope, function, products[i]);
    source += function_source(face.entry, scope + "::kernel", face.body);
    entries.push_back(face.entry);
    Json& part = i == 0 ? manifest : manifest["backward"];
    part = build::describe(face.entry);
    part.update(particulars(function, products[i], target_names));
  }
  add_fixed(spec, manifest);
  library.publish(source, header_text(entries, "a formula", backend),
                  manifest_text(entries[0], backend, target_names, manifest));
}

}  // namespace segfold::build
