#include "schedules/table/table.hpp"

#include <limits>
#include <map>
#include <sstream>

#include "runtime/schema/names.hpp"
#include "schedules/table/strategies.hpp"
#include "schedules/table/text.hpp"

namespace segfold::gen {
namespace {

using core::Backend;
using core::Condition;

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

template <class Enum>
Enum parse_name(std::string_view what, std::string_view text) {
  const std::optional<Enum> value = core::find_name<Enum>(text);
  if (!value) refuse("unknown " + std::string(what), text);
  return *value;
}

bool lists_family(std::string_view list, core::Family family) {
  return std::ranges::count_if(split_list(list), [&](std::string_view word) {
           if (word == "segment") return core::reduces_segments(family);
           return parse_name<core::Family>("family", word) == family;
         }) > 0;
}

Condition parse_condition(std::string_view text) {
  const size_t sign = text.find_first_of("<>=");
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals > sign + 1)
    refuse("expected =, <= or >= in", text);
  const int value = parse_count(text.substr(equals + 1));
  return {parse_name<core::Cause>("cause", text.substr(0, sign)), text[sign] == '<' ? 0 : value,
          text[sign] == '>' ? kNoLimit : value};
}

void read_row(const std::string& line, const Selection& selection,
              std::vector<VariantSpec>& specs) {
  std::istringstream columns(line);
  std::string name, families, types, devices, strategy, knobs, when, extra;
  if (!(columns >> name) || name.starts_with('#')) return;
  if (!(columns >> families >> types >> devices >> strategy >> knobs >> when) || columns >> extra) {
    refuse("expected seven columns in", line);
  }
  if (!lists_backend(devices, selection.backend) || !lists_family(families, selection.family))
    return;
  if (selection.few && std::ranges::count(split_list(devices), "few") == 0) return;

  VariantSpec spec{
      .name = name,
      .backend = selection.backend,
      .family = selection.family,
      .strategy = parse_name<core::Strategy>("strategy", strategy),
  };
  spec.knobs = parse_knobs(knobs);
  spec.when = parse_conditions(when);

  std::map<core::Type, uint32_t> sharing;
  const uint32_t wanted = parse_types(types) & selection.types;
  for (const core::TypeInfo& type : core::kTypes) {
    if ((wanted & type.bit()) == 0) continue;
    if (const auto host = kernel_type(spec.family, type.type)) sharing[*host] |= type.bit();
  }
  for (const auto& [type, served] : sharing) {
    spec.type = type;
    spec.types = served;
    check_knobs(spec);
    specs.push_back(spec);
  }
}

}  // namespace

bool lists_backend(std::string_view list, Backend backend) {
  return std::ranges::count_if(split_list(list), [&](std::string_view word) {
           if (word == "cpu" || word == "gpu") return core::is_gpu(backend) == (word == "gpu");
           return word != "few" && parse_name<Backend>("device", word) == backend;
         }) > 0;
}

std::vector<Condition> parse_conditions(std::string_view text) {
  std::vector<Condition> conditions;
  for (const std::string_view each : split_list(text)) conditions.push_back(parse_condition(each));
  return conditions;
}

uint32_t parse_types(std::string_view text) {
  uint32_t bits = 0;
  for (const std::string_view word : split_list(text)) {
    uint32_t named = 0;
    for (const core::TypeInfo& type : core::kTypes) {
      const bool main = type.is_float() || type.bytes >= 4;
      if (word == type.name || word == "all" || word == (main ? "main" : "small")) {
        named |= type.bit();
      }
    }
    if (named == 0) refuse("unknown type", word);
    bits |= named;
  }
  return bits;
}

std::vector<VariantSpec> read_table(std::string_view table, const Selection& selection) {
  std::vector<VariantSpec> specs;
  std::istringstream lines{std::string(table)};
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    try {
      read_row(line, selection, specs);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument("kernel table, line " + std::to_string(number) + ": " +
                                  error.what());
    }
  }
  return specs;
}

std::string to_string(const std::vector<Condition>& conditions) {
  std::string text;
  for (const auto& [cause, least, most] : conditions) {
    const char* sign = least == most ? "=" : most == kNoLimit ? ">=" : "<=";
    text.append(text.empty() ? "" : ",").append(core::name_of(cause)).append(sign);
    text.append(std::to_string(most == kNoLimit ? least : most));
  }
  return text.empty() ? "-" : text;
}

}  // namespace segfold::gen
