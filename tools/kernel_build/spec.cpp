#include "tools/kernel_build/spec.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/internal.hpp"
#include "schedules/table/text.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/npy.hpp"
#include "tools/common/request.hpp"
#include "tools/kernel_build/programs.hpp"
#include "tools/kernel_build/shapes.hpp"

namespace segfold::build {
namespace {

using core::Type;
using tools::fail;
using tools::parse_number;

constexpr core::Operator kFormula = {
    "a formula",
    {.options = core::taking({"drop_large_ids"}), .plan = core::Plan::formula},
    core::Family::formula};

const core::Operator& find_operator(const Flags& flags) {
  if (tools::names_a_formula(flags.op)) return kFormula;
  if (const core::Operator* op = core::find_operator(flags.op, core::kReducerOperators)) {
    if (flags.reducers.empty()) {
      fail("{0} needs --reducer; or name one of ours, as in {0}_sum", op->name);
    }
    if (flags.reducers.size() > 1) fail("{} takes one --reducer", op->name);
    return *op;
  }
  if (!flags.reducers.empty()) {
    fail("--reducer goes with unsorted_segment, segment or csr_segment, or with a formula");
  }
  return tools::operator_named(flags.op);
}

// --num-segments also fixes the length of offsets.
bool takes_flag(const core::Operator& op, core::OptionId option) {
  if (option == "nondeterministic") return &op != &kFormula;
  if (option == "axes" && op.takes("axis")) return true;
  return op.takes(option) || (option == "num_segments" && op.keys() == core::Role::offsets);
}

void check_flags_apply(const core::Operator& op, const Flags& flags) {
  const bool is_formula = &op == &kFormula;
  const auto check = [&](std::string_view flag, bool given, bool taken, const char* instead = "") {
    if (given && !taken) fail("{} does not take {}{}", op.name, flag, is_formula ? instead : "");
  };
  const char* const use_extents = "; fix an axis or a range with --extents NAME=COUNT";
  check("--shape", !flags.shapes.empty(), !is_formula, use_extents);
  for (const core::Option& option : core::kOptions) {
    check(tools::flag_of(option), flags.options[option].has_value(), takes_flag(op, option),
          core::OptionId(option) == "num_segments" ? use_extents : "");
  }
  check("--id-type", flags.id_type.has_value(), op.has_segments() && op.key_slot() > 0,
        "; name the id, as in --type float32,ids=int64");
  check("--weights", flags.weights.has_value(), op.has(core::kWeights));
  check("--ids", flags.ids.has_value(), op.reduces_segments() && op.keys() != core::Role::offsets,
        "; with --grouped, a caller groups its ids once");
  check("--indices", flags.indices, op.has(core::kIndices));
  check("--extents", !flags.extents.empty(), is_formula);
  check("--gradient", !flags.gradient.empty(), is_formula);
  check("--schedule", flags.schedule.has_value(), is_formula);
  check("--grouped", !flags.grouped.empty(), is_formula);
  check("--out-type", flags.out_type.has_value(),
        op.takes_out_type() ||
            (op.has(core::kUpstream) && op.tensor(core::kUpstream).types != core::kAsFirst));
  if (flags.ids && (flags.indices || flags.options["num_segments"] == "?" ||
                    flags.options["drop_large_ids"] == "?")) {
    fail(
        "--ids groups the rows now, so it goes with neither --indices nor a free "
        "--num-segments or --drop-large-ids");
  }
}

// One of the allowed types, or else `otherwise`.
uint32_t parse_types(std::string_view flag, const Flag& text, uint32_t allowed,
                     uint32_t otherwise) {
  if (!text || (text == "?" && otherwise == core::kIndexTypes)) return otherwise;
  const std::optional<Type> type = core::find_type(*text);
  if (type && (core::info(*type).bit() & allowed) != 0) return core::info(*type).bit();
  fail("{}: expected {}, but was given '{}'", flag,
       allowed == core::kIndexTypes     ? "int32, int64 or ?"
       : allowed == core::kIntegerTypes ? "an integer type or ?"
                                        : core::type_names(allowed),
       *text);
}

uint32_t tensor_types(const core::Operator& op, int slot, Type type, const Flags& flags) {
  const core::Argument& tensor = op.tensor(slot);
  if (slot == 0) return core::info(type).bit();
  if (!op.has(slot) || (slot == core::kIndices && !flags.indices)) return 0;
  if (slot == core::kResult && tensor.optional) return 0;
  const uint32_t allowed = op.types_of(slot, type);
  if (tensor.role != core::Role::values) {
    return flags.ids ? core::info(Type::i32).bit()
                     : parse_types("--id-type", flags.id_type, allowed, core::kIndexTypes);
  }
  if (tensor.shape == core::Rule::weights && flags.weights != "true")
    return parse_types("--weights", flags.weights, allowed, 0);
  if (std::has_single_bit(allowed) && (slot < core::kInputs || !op.takes_out_type()))
    return allowed;
  const uint32_t usual = core::info(op.default_type(slot, type)).bit();
  return parse_types("--out-type", flags.out_type, allowed,
                     allowed == core::kIndexTypes ? allowed : usual);
}

// `--axis` stands for that option, where the operator has it in place of `axes`.
void read_row_axis(const Flag& text, Spec& spec) {
  if (spec.axes && spec.axes->size() > 1) fail("{} takes one --axis", spec.op->name);
  if (text)
    spec.numbers["axis"] = spec.axes ? std::optional<int64_t>(spec.axes->front()) : std::nullopt;
  spec.axes.emplace();
}

void check_steps_apply(const Flags& flags, const Spec& spec) {
  core::type_of({.dtype = core::info(spec.type).dlpack()}, spec.op->tensor(0).name,
                spec.op->types_of(0, spec.type));
  if (!flags.ids && !flags.variant && !flags.tuning) return;
  fail(
      "--ids, --variant and --tuning are for tuned kernels alone, and this {} is a formula, "
      "converts a type (see --out-type), or has an axis or batches",
      spec.op->name);
}

template <class Int>
std::optional<Int> parse_count(std::string_view flag, std::string_view text) {
  if (text == "?") return std::nullopt;
  const std::optional<Int> value = parse_number<Int>(text);
  if (!value || *value < 0) fail("{}: expected a count or ?, but was given '{}'", flag, text);
  return value;
}

std::optional<int64_t> parse_option(const core::Option& option, const Flag& text) {
  const std::string flag = tools::flag_of(option);
  if (text == "?") return std::nullopt;
  if (option.kind == core::Option::Kind::real) return text ? tools::parse_real(option, *text) : 0;
  if (option.kind == core::Option::Kind::int32)
    return parse_count<int32_t>(flag, text.value_or("0"));
  if (option.kind == core::Option::Kind::int64)
    return parse_count<int64_t>(flag, text.value_or("0"));
  if (!text || text == "false" || text == "0" || text == "OFF") return 0;
  if (text == "true" || text == "1" || text == "ON") return 1;
  fail("{}: expected true, false or ?, but was given '{}'", flag, *text);
}

std::optional<segfold_scalar> parse_empty_value(const Flag& text, Type type) {
  if (text == "?") return std::nullopt;
  return text ? tools::parse_empty_value(*text, type).get() : segfold_scalar{};
}

// "?,256", "[?, 256]", or "scalar".
Pattern parse_shape(std::string text) {
  std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
  Pattern pattern{.rank = 0};
  if (text == "scalar") return pattern;
  if (text.empty() || text == "-" || text.ends_with(',')) {
    fail("--shape: expected extents such as ?,256, or 'scalar', but was given '{}'", text);
  }
  for (std::string_view word : gen::split_list(text)) {
    if (pattern.rank == SEGFOLD_MAX_RANK) fail("--shape: the limit is rank {}", SEGFOLD_MAX_RANK);
    if (word.starts_with(' ')) word.remove_prefix(1);
    pattern.extents[pattern.rank++] = parse_count<int64_t>("--shape", word).value_or(kFree);
  }
  return pattern;
}

std::optional<std::vector<int32_t>> parse_axes(const Flag& text) {
  if (text == "?") return std::nullopt;
  std::vector<int32_t> axes;
  if (!text) return axes;
  for (const std::string_view word : gen::split_list(*text)) {
    if (const auto axis = parse_number<int32_t>(word)) axes.push_back(*axis);
  }
  if (std::ssize(axes) != std::ranges::count(*text, ',') + 1) {
    fail("--axis: expected axes such as 0,2, or ?, but was given '{}'", *text);
  }
  return axes;
}

// Of either order in the file.
std::vector<int64_t> row_major(const tools::HostTensor& ids) {
  core::Tensor tensor;
  const MutableTensor view = ids.view();
  core::read_tensor(view.dlpack(), ids.type(), "ids", tensor);
  if (tensor.count > core::kMaxExtent) fail("--ids: the limit is {} ids", core::kMaxExtent);
  std::vector<int64_t> values(tensor.count);
  for (int64_t row = 0; row < tensor.count; ++row) {
    const std::byte* at = tensor.data;
    for (int64_t axis = tensor.shape.rank - 1, rest = row; axis >= 0; --axis) {
      at += rest % tensor.shape.extents[axis] * tensor.strides[axis] * tensor.bytes();
      rest /= tensor.shape.extents[axis];
    }
    uint64_t bits = 0;
    std::memcpy(&bits, at, tensor.bytes());
    const int unused = 64 - core::info(ids.type()).bits();
    values[row] = core::info(ids.type()).code == kDLUInt
                      ? static_cast<int64_t>(std::min<uint64_t>(bits, INT64_MAX))
                      : static_cast<int64_t>(bits << unused) >> unused;
  }
  return values;
}

void read_fixed_ids(const std::string& path, Spec& spec) {
  const tools::HostTensor ids = tools::read_npy(path);
  if ((core::info(ids.type()).bit() & core::kIntegerTypes) == 0) {
    fail("{}: ids must be of an integer type, but are {}", path, core::info(ids.type()).name);
  }
  if (spec.shapes[1].rank != kFree) fail("--ids gives the shape of ids, so --shape must not");
  spec.has_fixed_ids = true;
  spec.fixed_ids = row_major(ids);
  spec.shapes[1].rank = static_cast<int>(ids.shape().size());
  std::ranges::copy(ids.shape(), spec.shapes[1].extents.begin());
  if (spec.numbers["num_segments"]) return;
  int64_t largest = -1;
  for (const int64_t id : spec.fixed_ids) largest = std::max(largest, id);
  spec.numbers["num_segments"] = std::min(largest, core::kMaxExtent) + 1;
}

void read_shapes(const Flags& flags, Spec& spec) {
  const auto inputs = static_cast<size_t>(spec.has(0) + spec.has(1) + spec.has(2));
  if (flags.shapes.size() > inputs) {
    fail("{} has {} input{}, but --shape was given {} times", spec.op->name, inputs,
         inputs == 1 ? "" : "s", flags.shapes.size());
  }
  std::ranges::transform(flags.shapes, spec.shapes.begin(), parse_shape);
  if (flags.ids) read_fixed_ids(*flags.ids, spec);
  complete_shapes(spec);
}

void read_operator(const Flags& flags, Spec& spec) {
  const core::Operator& op = *spec.op;
  spec.type = parse_type(flags.type);
  for (int slot = 0; slot < core::kTensors; ++slot)
    spec.types[slot] = tensor_types(op, slot, spec.type, flags);
  if (op.has_segments() && !flags.options["num_segments"]) spec.numbers["num_segments"].reset();
  if (op.takes("q") && !flags.options["q"]) spec.numbers["q"].reset();
  spec.axes = parse_axes(flags.options["axes"]);
  if (op.takes("axis")) read_row_axis(flags.options["axes"], spec);
  const core::Route route = spec.route(spec.numbers["skip_nan"] != 0);
  const bool is_plain = flags.reducers.empty() ? !route.by_formula && !route.converts
                                               : (spec.types[1] & core::kIndexTypes) != 0;
  spec.takes_steps = !is_plain || spec.numbers["axis"] != 0 || spec.numbers["batch_dims"] != 0;
  spec.empty_value = parse_empty_value(flags.options["empty_value"], route.result);
  read_shapes(flags, spec);

  if (spec.takes_steps) {
    check_steps_apply(flags, spec);
  } else {
    const SampleCall refuses_bad_shapes(spec, 1);
  }
  core::meaning_of(op, route.result, spec.options());
  if (!flags.reducers.empty()) add_reducer_formulas(flags.reducers[0], spec);
}

}  // namespace

Type parse_type(const std::string& text) {
  const std::optional<Type> type = core::find_type(text);
  if (!type)
    fail("--type: expected {}, but was given '{}'", core::type_names(core::kAllTypes), text);
  return *type;
}

core::Route Spec::route(bool skip_nan) const {
  core::Signature signature{};
  for (int slot = 0; slot < core::kTensors; ++slot) {
    if (has(slot)) signature.types[slot] = core::kTypes[std::bit_width(types[slot]) - 1].type;
  }
  return {*op, signature, skip_nan};
}

segfold_options Spec::options() const {
  segfold_call unused{};
  segfold_options options{.size = sizeof options,
                          .empty_value = empty_value.value_or(segfold_scalar{})};
  tools::set_options(numbers, unused, options);
  return options;
}

Spec read_spec(const Flags& flags) {
  Spec spec{.name = flags.name, .op = &find_operator(flags)};
  check_flags_apply(*spec.op, flags);
  for (const core::Option& option : core::kOptions) {
    spec.numbers[option] = option.is_number() ? parse_option(option, flags.options[option]) : 0;
  }
  spec.op == &kFormula ? read_formula(flags, spec) : read_operator(flags, spec);
  core::check_thread_count(spec.options().threads);
  return spec;
}

}  // namespace segfold::build
