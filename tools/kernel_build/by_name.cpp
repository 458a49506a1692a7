#include "tools/kernel_build/by_name.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "tools/kernel_build/name.hpp"

namespace segfold::build {
namespace {

// A parameter, or an id with its order and offsets.
struct Member {
  std::string name;
  const Parameter* parameter;
  size_t place;  // among the parameters
  bool is_grouped;
};

// In alphabetical order, so that it does not follow the formula's.
std::vector<Member> members_of(const EntryPoint& function) {
  const std::vector<Parameter>& all = function.parameters;
  std::vector<Member> members;
  for (size_t k = 0; k < all.size(); k += all[k].is_grouped ? 3 : 1)
    members.push_back({all[k].name, &all[k], k, all[k].is_grouped});
  std::set<std::string> taken;
  // A formula's own names go first, and of those the ones that need no change.
  std::ranges::stable_sort(members, {}, [](const Member& member) {
    return std::tuple(!member.parameter->is_users, is_reserved(member.name), member.name);
  });
  for (Member& member : members) {
    if (is_reserved(member.name)) member.name += '_';
    while (!taken.insert(member.name).second) member.name += '_';
  }
  std::ranges::sort(members, {}, [](const Member& member) {
    std::string lower = member.name;
    for (char& c : lower) c = static_cast<char>(std::tolower(c));
    return std::pair(lower, member.name);
  });
  return members;
}

// A program may have a macro of any name.
std::string without_macros(const std::vector<Member>& members, const std::string& text) {
  std::string before, after;
  for (const Member& member : members) {
    before += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n", member.name);
    after += fmt::format("#pragma pop_macro(\"{}\")\n", member.name);
  }
  return before + text + after;
}

std::string cpp_type(const Member& member) {
  const Parameter& parameter = *member.parameter;
  if (parameter.element.empty()) return parameter.c_type;
  return fmt::format("::segfold::{}<{}>", member.is_grouped ? "Ids" : "Argument",
                     parameter.element);
}

}  // namespace

std::string structs_text(std::span<const EntryPoint> functions) {
  std::string text;
  for (const EntryPoint& function : functions) {
    const std::vector<Member> members = members_of(function);
    std::string fields;
    std::vector<std::string> passed(function.parameters.size());
    for (const auto& [name, parameter, place, is_grouped] : members) {
      fields += fmt::format("  {} {}; /* {} */\n", is_grouped ? "segfold_ids" : parameter->c_type,
                            name, parameter->about);
      passed[place] = "given->" + name;
      if (!is_grouped) continue;
      passed[place + 1] = passed[place] + ".order";
      passed[place + 2] = passed[place] + ".offsets";
      passed[place] += ".ids";
    }
    text += "\n/* The same three functions, with their arguments by name. */\n" +
            without_macros(members, fmt::format(R"text(typedef struct {0}_arguments {{
{1}}} {0}_arguments;
static inline segfold_status {0}_named(const {0}_arguments* given) {{
  return {0}({2});
}}
static inline segfold_status {0}_named_workspace_size(const {0}_arguments* given, size_t* bytes) {{
  return {0}_workspace_size({2}, bytes);
}}
static inline segfold_status {0}_named_with_workspace(const {0}_arguments* given, void* workspace,
    size_t bytes) {{
  return {0}_with_workspace({2}, workspace, bytes);
}}
)text",
                                                function.name, fields, fmt::join(passed, ", ")));
  }
  return text;
}

std::string cpp_header_text(std::span<const EntryPoint> functions) {
  std::string text;
  for (const EntryPoint& function : functions) {
    const std::vector<Member> members = members_of(function);
    std::string fields, views;
    std::vector<std::string> passed;
    for (const Member& member : members) {
      const bool is_tensor = !member.parameter->element.empty();
      fields += fmt::format("  {} {}{};  // {}\n", cpp_type(member), member.name,
                            is_tensor ? "" : " = {}", member.parameter->about);
      const std::string view = fmt::format("view{}", member.place);
      if (is_tensor)
        views += fmt::format("  const auto {} = given.{}.dlpack();\n", view, member.name);
      passed.push_back(!is_tensor          ? "given." + member.name
                       : member.is_grouped ? view + ".get()"
                                           : "&" + view);
    }
    text +=
        "\n" +
        without_macros(members,
                       fmt::format(R"text(struct {0}_arguments {{
{1}}};
template <class Function, class... More>
void {0}_through(Function function, const {0}_arguments& given, More... more) {{
{2}  const ::{0}_arguments in_c = {{{3}}};
  const segfold_status status = function(&in_c, more...);
  if (status != SEGFOLD_OK) throw ::segfold::Error(status, ::{0}_last_error());
}}
)text",
                                   function.name, fields, views, fmt::join(passed, ", "))) +
        fmt::format(
            R"text(inline void {0}(const {0}_arguments& given) {{ {0}_through(::{0}_named, given); }}
inline void {0}(const {0}_arguments& given, void* workspace, size_t bytes) {{
  {0}_through(::{0}_named_with_workspace, given, workspace, bytes);
}}
inline size_t {0}_workspace_size(const {0}_arguments& given) {{
  size_t bytes = 0;
  {0}_through(::{0}_named_workspace_size, given, &bytes);
  return bytes;
}}
)text",
            function.name);
  }
  return fmt::format(
      R"text(// The Segfold kernel {0}, with its arguments by name. Generated by `segfold build`.
// {0}.h says what each function does. These throw segfold::Error.
#pragma once

#include <segfold/arguments.hpp>

#include "{0}.h"

namespace segfold::kernels {{
{1}
}}  // namespace segfold::kernels
)text",
      functions.front().name, text);
}

}  // namespace segfold::build
