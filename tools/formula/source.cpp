#include "tools/formula/source.hpp"

#include <fmt/ranges.h>

#include <cstdio>
#include <limits>
#include <memory>
#include <system_error>

#include "tools/common/fail.hpp"
#include "tools/common/request.hpp"

namespace segfold::tools {
namespace {

constexpr int64_t kMostExtent = std::numeric_limits<int32_t>::max();

// It may be a pipe. The parser refuses far less than this, so no more of a huge file is read.
std::string read_text(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  std::string text(size_t{1} << 18U, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    fail("{}: cannot read: {}", path.string(), std::generic_category().message(errno));
  }
  if (text.starts_with("\x93NUMPY")) {
    fail("{}: it is an array, but the operator or the formula's file comes first", path.string());
  }
  return text;
}

}  // namespace

bool names_a_formula(std::string_view word) {
  return word.find_first_of("./") != std::string_view::npos;
}

Assignments read_assignments(const std::vector<std::string>& words, std::string_view flag,
                             std::string_view form) {
  Assignments assignments;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals >= word.size() - 1 || equals == std::string::npos) {
      fail("{}: expected {}, but was given '{}'", flag, form, word);
    }
    if (!assignments.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      fail("{}: {} is given twice", flag, word.substr(0, equals));
    }
  }
  return assignments;
}

FormulaSource::FormulaSource(const std::filesystem::path& path,
                             const std::vector<std::string>& reducers,
                             const std::vector<std::string>& extents)
    : path(path), reducers(read_assignments(reducers, "--reducer", "NAME=FILE.cpp")) {
  for (const auto& [name, file] : this->reducers) reducer_names.push_back(name);
  const Assignments counts = read_assignments(extents, "--extents", "NAME=COUNT");
  std::vector<std::string> names;
  for (const auto& [name, text] : counts) names.push_back(name);
  program = naming_the_file([&] {
    return formula::parse(formula::with_axes(read_text(path), names, reducer_names), reducer_names);
  });

  for (const formula::Extent& extent : program.extents) given.push_back(extent.given.value_or(-1));
  for (const auto& [name, text] : counts) {
    const int extent = naming_the_file([&] { return formula::find_extent(program, name); });
    if (text == "?") continue;
    const int64_t least = program.extents[extent].least;
    const std::optional<int64_t> value = parse_number<int64_t>(text);
    if (!value || *value < least || *value > kMostExtent) {
      fail("--extents: {} must be from {} to {}, but was given '{}'", name, least, kMostExtent,
           text);
    }
    if (given[extent] >= 0 && given[extent] != *value) {
      fail("--extents: {} is given as both {} and {}", program.extents[extent].name, given[extent],
           *value);
    }
    given[extent] = *value;
  }
}

size_t FormulaSource::input(std::string_view name, std::string_view flag) const {
  std::vector<std::string_view> names;
  for (const int tensor : program.inputs) {
    if (program.tensors[tensor].name == name) return names.size();
    names.push_back(program.tensors[tensor].name);
  }
  fail("{}: {} has no input '{}'; its inputs are {}", flag, path.string(), name,
       fmt::join(names, ", "));
}

std::vector<bool> FormulaSource::grouped(const std::vector<std::string>& ids) const {
  std::vector<bool> all(program.inputs.size());
  for (const std::string& name : ids) {
    const size_t place = input(name, "--grouped");
    if (program.tensors[program.inputs[place]].range < 0)
      fail("--grouped: {} is not an id: it stands in no subscript", name);
    all[place] = true;
  }
  return all;
}

formula::Schedule read_schedule(const std::filesystem::path& path) {
  return formula::Schedule::parse(read_text(path));
}

std::string gradient_step(const core::Recipe& outline, const std::vector<std::string>& inputs,
                          const std::optional<std::string>& saved) {
  std::string seeds, exact;
  for (const auto& result : std::span(outline.tensors).subspan(outline.inputs, outline.results)) {
    const core::TypeInfo& type = core::info(result.type);
    if (type.is_float()) seeds += ' ' + result.name;
    // A half type has been rounded, so it is not what the forward went on with.
    if (type.bytes > 2 && type.is_float()) exact += ' ' + result.name;
  }
  return fmt::format("gradient {} /{} / {}", fmt::join(inputs, " "), seeds, saved.value_or(exact));
}

std::string extent_name(const formula::Program& program, int extent) {
  for (const formula::Axis& axis : program.axes) {
    if (axis.extent == extent) return axis.name;
  }
  for (const formula::Tensor& tensor : program.tensors) {
    if (tensor.range == extent) return tensor.name;
  }
  return {};
}

}  // namespace segfold::tools
