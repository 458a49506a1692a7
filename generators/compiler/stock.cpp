#include "generators/compiler/stock.hpp"

#include <iomanip>
#include <regex>
#include <sstream>

#include "schedules/table/text.hpp"

namespace segfold::gen {
namespace {

using core::Type;

// A line that starts with @, and the text below it.
struct Row {
  std::string formula, name, types, devices, form, when, text;

  // What follows the word in `form`: nothing for "indexed", or "4" for "width=4".
  [[nodiscard]] std::optional<std::string> find(std::string_view word) const {
    for (const std::string_view each : split_list(form)) {
      if (each == word) return "";
      if (each.starts_with(std::string(word) + '='))
        return std::string(each.substr(word.size() + 1));
    }
    return std::nullopt;
  }

  // What the text calls T.
  [[nodiscard]] Type out(Type data) const {
    return core::find_type(find("out").value_or("")).value_or(data);
  }
};

std::vector<Row> read_rows() {
  std::vector<Row> rows;
  size_t first = 0;  // of those that share the latest text
  std::istringstream lines{std::string(stock_formulas())};
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    if (!line.starts_with('@')) {
      for (Row& row : std::span(rows).subspan(first)) row.text += line + '\n';
      continue;
    }
    if (!rows.empty() && !rows.back().text.empty()) first = rows.size();
    Row& row = rows.emplace_back();
    std::istringstream columns(line.substr(1));
    if (!(columns >> row.formula >> row.name >> row.types >> row.devices >> row.form >> row.when))
      refuse("expected six columns in", line);
  }
  return rows;
}

// The types that kernels are compiled for, each with those that it serves.
std::map<Type, uint32_t> kernel_types(const Row& row, uint32_t wanted) {
  std::map<Type, uint32_t> types;
  for (const core::TypeInfo& type : core::kTypes) {
    if ((parse_types(row.types) & wanted & type.bit()) == 0) continue;
    const DLDataType bits{kDLInt, static_cast<uint8_t>(type.bits()), 1};
    types[row.find("bits") ? *core::find_type(bits) : type.type] |= type.bit();
  }
  return types;
}

std::string text_of(const Row& row, Type type) {
  const auto has = [&](const char* pattern) {
    return std::regex_search(row.text, std::regex(pattern));
  };
  const bool indexed = row.find("indexed").has_value();
  std::string text;
  if (has(R"(\b(x|kept)\[)"))
    text = indexed ? "x[p, f] = data[row[p], f]\n" : "x[p, f] = data[p, f]\n";
  if (has(R"(\bkept\[)")) text += "kept[p, f] = ~(skip_nan & isnan(x[p, f]))\n";
  const std::string out(core::info(row.out(type)).name);
  text += std::regex_replace(row.text, std::regex(R"(\bT\()"), out + '(');
  if (!has(R"(\bd_x\[)")) return text;
  return text + (indexed ? "d_data[row[p], f] = sum(d_x[p, f])" : "d_data[p, f] = d_x[p, f]");
}

Type type_of(const formula::Tensor& input, Type data, Type out) {
  if (input.range >= 0 || input.name == "indices") return Type::i32;
  if (!input.shape.empty()) return data;
  if (input.name == "empty_value") return out;
  if (input.name == "q") return Type::f64;
  const auto* option = std::ranges::find(core::kOptions, input.name, &core::Option::name);
  const bool is_flag =
      option != core::kOptions.end()
          ? option->kind == core::Option::Kind::flag
          : std::ranges::count(core::kModeNames, input.name,
                               &std::pair<std::string_view, core::Mode>::first) > 0;
  return is_flag ? Type::boolean : Type::i64;
}

formula::Program program_of(const Row& row, Type type) {
  formula::Program program = formula::parse(text_of(row, type));
  if (row.formula.starts_with("d_") && row.formula.find('.') == std::string::npos &&
      program.tensors[program.returned[0]].name == "out") {
    const std::string by = row.find("by").value_or("data");
    program = formula::derive(std::move(program), "gradient " + by);
    program.tensors[program.inputs.back()].name = "upstream";
    program.tensors[program.results()[0]].name = by == "weights" ? "d_weights" : "d_data";
  }
  if (const auto width = row.find("width"))
    program.extents[formula::find_extent(program, "f")].given = parse_count(*width);
  std::vector<Type> types;
  for (const int input : program.inputs)
    types.push_back(type_of(program.tensors[input], type, row.out(type)));
  return formula::with_types(std::move(program), types);
}

std::string literal_of(std::string_view bytes) {
  std::ostringstream text;
  text << std::oct << std::setfill('0');
  for (const unsigned char byte : bytes) text << '\\' << std::setw(3) << +byte;
  return '"' + text.str() + '"';
}

class StockWriter {
 public:
  explicit StockWriter(const StockJob& job) : job_(job), table_{job.symbol, job.target} {}

  LoweredTable write() && {
    for (const Row& row : read_rows()) {
      if (!lists_backend(row.devices, job_.backend)) continue;
      if (job_.few && row.find("width")) continue;
      for (const auto& [type, served] : kernel_types(row, wanted_of(row))) {
        try {
          add(row, type, served);
        } catch (const formula::Mistake& mistake) {
          throw std::invalid_argument(row.formula + " " + row.name + ": " + mistake.what());
        }
      }
    }
    return std::move(table_);
  }

 private:
  // The types for which some operator may run the row.
  [[nodiscard]] uint32_t wanted_of(const Row& row) const {
    uint32_t types = 0;
    for (const core::Operator* op : job_.operators) {
      const bool is_own = op->formula != nullptr && row.formula.starts_with(op->formula) &&
                          (row.formula + '.')[std::strlen(op->formula)] == '.';
      const bool converts = op->has_segments() || op->family == core::Family::truth;
      if (row.formula == "cast" && converts) return core::kAllTypes;
      if (row.formula.starts_with("ids.") && op->takes("batch_dims")) return core::kAllTypes;
      if (!is_own) continue;
      for (const core::TypeInfo& type : core::kTypes) {
        if ((job_.types & type.bit()) == 0) continue;
        const Type out = job_.result.value_or(op->default_type(core::kInputs, type.type));
        types |= type.bit() | core::info(core::working_type(type.type, out)).bit();
      }
      if (op->form.plan == core::Plan::unique || op->key_slot() == 0) types = core::kAllTypes;
    }
    return types;
  }

  void add(const Row& row, Type type, uint32_t served) {
    add_formula(table_,
                {.symbol = job_.symbol,
                 .program = program_of(row, type),
                 .backend = job_.backend,
                 .target = job_.target,
                 .scatters = row.find("scatter") && !job_.few},
                {row.formula, row.name, row.form, served, parse_conditions(row.when)});
  }

  const StockJob& job_;
  LoweredTable table_;
};

}  // namespace

core::Recipe add_formula(LoweredTable& table, const FormulaJob& job, const FormulaVariant& row) {
  core::Recipe recipe = lower_formula(job, table.kernels);
  const std::string symbol = "formula" + std::to_string(table.variants.size());
  std::ostringstream definition, variant;
  definition << "static const Kernel " << symbol << "_kernels[] = {";
  core::Recipe bare = recipe;
  for (const auto& kernel : std::exchange(bare.kernels, {}))
    definition << kernel.name << "_kernel, ";
  const std::string bytes = core::serialize(bare);
  definition << "{}};\nstatic const StockFormula " << symbol << " = {\"" << row.formula << "\", "
             << literal_of(bytes) << ", " << bytes.size() << ", " << symbol << "_kernels};\n";
  table.definitions += definition.str();

  variant << "{\"" << name_of(job.backend) << '.' << row.name << "\", \"formula " << row.form
          << "; when " << to_string(row.when) << "\", Backend::" << name_of(job.backend)
          << ", Family::formula, Strategy::formula, " << row.types << "U, {}, "
          << table.add_conditions(row.when) << ", {}, {}, {}, {}, &" << symbol << "}";
  table.variants.push_back(variant.str());
  return recipe;
}

LoweredTable lower(const StockJob& job) { return StockWriter(job).write(); }

}  // namespace segfold::gen
