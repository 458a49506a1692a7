// The one list of options, forms and operators. Checks, shapes, messages, the command, named
// kernels, MPI and Python all read it, and so does cmake/Kernels.cmake, a line at a time.
#pragma once

#include <bit>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>

#include "runtime/schema/schema.hpp"

namespace segfold::core {

#define SEGFOLD_OPTION(name, kind, home, field)                                  \
  name, Option::Kind::kind, Option::Home::home, offsetof(segfold_##home, field), \
      sizeof(segfold_##home::field)

// In the order of a named kernel's parameters.
inline constexpr auto kOptions = std::to_array<Option>({
    {SEGFOLD_OPTION("num_segments", int64, call, num_segments), "Rows of the result"},
    {SEGFOLD_OPTION("axes", axes, call, num_axes),
     "The axes to reduce, such as 0,2 (default: all)"},
    {SEGFOLD_OPTION("keep_dims", flag, call, keep_dims), "Keep the reduced axes, with extent 1"},
    {SEGFOLD_OPTION("axis", int64, call, axis), "Where the rows lie (default: after the batches)"},
    {SEGFOLD_OPTION("batch_dims", int64, call, batch_dims), "The leading axes that are batches"},
    {SEGFOLD_OPTION("ddof", int64, options, ddof), "What the rows are lessened by, as a divisor"},
    {SEGFOLD_OPTION("q", real, options, q), "The share of a quantile, from 0 to 1"},
    {SEGFOLD_OPTION("exclusive", flag, options, exclusive), "Leave each row out of its own total"},
    {SEGFOLD_OPTION("reverse", flag, options, reverse), "Run from each segment's last row"},
    {SEGFOLD_OPTION("empty_value", scalar, options, empty_value),
     "The result for an empty segment"},
    {SEGFOLD_OPTION("skip_nan", flag, options, skip_nan), "Ignore NaN", kSkipNan},
    {SEGFOLD_OPTION("drop_large_ids", flag, options, drop_large_ids),
     "Drop the row of an id past the last segment, which is otherwise an error"},
    {SEGFOLD_OPTION("validate", flag, options, validate),
     "Also report unsorted tables, and on CUDA any bad values"},
    {SEGFOLD_OPTION("nondeterministic", flag, options, nondeterministic), "Permit float atomics"},
    {SEGFOLD_OPTION("threads", int32, options, threads), "At most this many CPU threads (0: all)"},
});

#undef SEGFOLD_OPTION

// One of kOptions. A name that is none does not compile.
struct OptionId {
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr OptionId(const Option& option) : index(&option - kOptions.data()) {}
  consteval OptionId(const char* name) {
    while (kOptions.at(index).name != std::string_view(name)) ++index;
  }
  // NOLINTEND(google-explicit-constructor)
  bool operator==(const OptionId&) const = default;

  size_t index = 0;
};

constexpr uint32_t taking(std::initializer_list<OptionId> options) {
  uint32_t bits = 0;
  for (const OptionId option : options) bits |= 1U << option.index;
  return bits;
}

inline constexpr uint32_t kCommonOptions = taking({"validate", "nondeterministic", "threads"});

inline constexpr uint32_t kRowOptions = taking({"axis", "batch_dims", "skip_nan", "empty_value"});

inline constexpr uint32_t kIdOptions = taking({"num_segments", "drop_large_ids"});

// They turn the scans of a stock formula, which does not read them.
inline constexpr uint32_t kScanOptions = taking({"exclusive", "reverse"});

inline constexpr double kNoQuantile = std::numeric_limits<double>::quiet_NaN();

// The names by which a stock formula reads its operator's mode.
inline constexpr std::array<std::pair<std::string_view, Mode>, 4> kModeNames = {
    {{"reversed", kReversed}, {"mean", kMean}, {"root", kRoot}, {"log", kLog}}};

inline constexpr Argument kIndicesOfRows = {"indices", Rule::vector, kIntegerTypes, Role::indices,
                                            true};

inline constexpr Form kUnsorted = {.inputs = {{{"data", Rule::any, kNumberTypes},
                                               {"ids", Rule::prefix, kIntegerTypes, Role::ids}}},
                                   .outputs = {{{"out", Rule::segments}}},
                                   .options = kRowOptions | kIdOptions,
                                   .plan = Plan::segment,
                                   .merges = true};

inline constexpr Form kSorted = {
    .inputs = {{{"data", Rule::rows, kNumberTypes},
                {"ids", Rule::positions, kIntegerTypes, Role::sorted_ids},
                kIndicesOfRows}},
    .outputs = {{{"out", Rule::segments}}},
    .options = kRowOptions | kIdOptions,
    .plan = Plan::segment,
    .merges = true};

inline constexpr Form kCsr = {.inputs = {{{"data", Rule::rows, kNumberTypes},
                                          {"offsets", Rule::bounds, kIntegerTypes, Role::offsets},
                                          kIndicesOfRows}},
                              .outputs = {{{"out", Rule::segments}}},
                              .options = kRowOptions,
                              .plan = Plan::segment};

// What each kind of operator makes of those three.

constexpr Form adding(Form form, Like out) {
  form.inputs[0].types = kAllTypes;
  form.inputs[kWeights] = {"weights", Rule::weights, out, Role::values, true};
  form.outputs[0].types = out;
  return form;
}

constexpr Form multiplying(Form form) {
  form.outputs[0].types = kAsSum;
  return form;
}

constexpr Form giving(Form form, uint32_t out, uint32_t data = kAllTypes) {
  form.inputs[0].types = data;
  form.outputs[0].types = out;
  form.plan = Plan::formula;
  form.merges = false;
  return form;
}

// MPI may share out its rows, as its formula does not ask for their positions.
constexpr Form merging(Form form) {
  form.merges = form.inputs[1].role != Role::offsets;
  return form;
}

constexpr Form spreading(Form form) {
  form.subtracts = true;
  return merging(giving(form, kAsFloat));
}

constexpr Form never_empty(Form form) {
  form.options &= ~taking({"empty_value"});
  return form;
}

constexpr Form for_each_row(Form form, uint32_t out = kAsFirst, uint32_t data = kFloatTypes) {
  form.outputs[0].shape = Rule::gathered;
  return never_empty(giving(form, out, data));
}

// It takes what the forward call took, and the gradient of that call's result.
constexpr Form backward(Form form, bool needs_result = false) {
  const Argument out = form.outputs[0];
  const bool weighted = form.inputs[kWeights].name != nullptr;
  form.inputs[kResult] = {"result", out.shape, out.types, Role::values, !needs_result};
  form.inputs[kUpstream] = {"upstream", out.shape, out.types};
  form.outputs[0] = {"d_data", Rule::first, kAsFirst, Role::values, weighted};
  if (weighted) form.outputs[1] = {"d_weights", Rule::weights, out.types, Role::values, true};
  return giving(form, kAsFirst, kFloatTypes);
}

inline constexpr Form kSizes = {.inputs = {{{"ids", Rule::prefix, kIntegerTypes, Role::ids}}},
                                .outputs = {{{"out", Rule::segments, kIndexTypes}}},
                                .options = kIdOptions | taking({"batch_dims"}),
                                .plan = Plan::formula};

inline constexpr Form kGather = {.inputs = {{{"values", Rule::rows, kAllTypes},
                                             {"ids", Rule::labels, kIntegerTypes, Role::ids}}},
                                 .outputs = {{{"out", Rule::gathered}}},
                                 .options = taking({"axis", "batch_dims", "drop_large_ids"}),
                                 .plan = Plan::formula};

inline constexpr Form kUnique = {.inputs = {{{"keys", Rule::table, kAllTypes}}},
                                 .outputs = {{{"out", Rule::first},
                                              {"ids", Rule::entries, info(Type::i32).bit()},
                                              {"count", Rule::one, info(Type::i32).bit()}}},
                                 .plan = Plan::unique};

inline constexpr Form kGroup = {.inputs = {{{"ids", Rule::any, kIntegerTypes, Role::ids}}},
                                .outputs = {{{"order", Rule::elements, info(Type::i32).bit()},
                                             {"offsets", Rule::bounds, info(Type::i32).bit()}}},
                                .options = kIdOptions,
                                .plan = Plan::group};

inline constexpr Form kTruth = {.inputs = {{{"x", Rule::any, kAllTypes}}},
                                .outputs = {{{"out", Rule::reduced, info(Type::boolean).bit()}}},
                                .options = taking({"axes", "keep_dims"}),
                                .plan = Plan::truth};

inline constexpr Form kEqual = {.inputs = {{{"a", Rule::any, kAllTypes}, {"b", Rule::first}}},
                                .outputs = {{{"out", Rule::total, kIndexTypes}}},
                                .plan = Plan::equal};

inline constexpr Form kSearch = {
    .inputs = {{{"sorted", Rule::rows, kNumberTypes}, {"values", Rule::queries}}},
    .outputs = {{{"out", Rule::second, kIndexTypes}}},
    .plan = Plan::search};

struct Operator {
  const char* name;
  Form form;
  Family family;
  // In generators/stock.fold. Beside a tuned family, it serves the options that that lacks.
  const char* formula = nullptr;
  uint32_t mode = 0;
  uint32_t options = 0;  // beyond its form's
  // The result of no rows, where arithmetic defines one. Without it a formula's default for
  // empty_value is 0, and that of any float result is NaN under skip_nan.
  std::optional<double> identity = std::nullopt;

  [[nodiscard]] constexpr const Argument& tensor(int slot) const {
    return slot < kInputs ? form.inputs[slot] : form.outputs[slot - kInputs];
  }
  [[nodiscard]] constexpr bool has(int slot) const { return tensor(slot).name != nullptr; }
  [[nodiscard]] constexpr bool takes(OptionId option) const {
    return ((kCommonOptions | form.options | options) & taking({option})) != 0;
  }

  // The types that a tensor may have, and the default among them, given that of the first input.
  [[nodiscard]] constexpr uint32_t types_of(int slot, Type first) const {
    switch (tensor(slot).types) {
      case kAsSum: return kWiderTypes[static_cast<size_t>(first)];
      case kAsMean: return kWiderTypes[static_cast<size_t>(first)] & kFloatTypes;
      case kAsFirst:
      case kAsFloat: return info(default_type(slot, first)).bit();
      default: return tensor(slot).types;
    }
  }
  [[nodiscard]] constexpr Type default_type(int slot, Type first) const {
    switch (tensor(slot).types) {
      case kAsFirst: return first;
      case kAsSum: return info(first).is_float() || first == Type::u64 ? first : Type::i64;
      case kAsMean:
      case kAsFloat: return info(first).is_float() ? first : Type::f64;
      default: return kTypes[std::countr_zero(tensor(slot).types)].type;
    }
  }
  [[nodiscard]] constexpr bool takes_out_type() const {
    const uint32_t types = tensor(kInputs).types;
    return types == kIndexTypes || types == kAsSum || types == kAsMean;
  }

  // The keys are the first input that is not values. Without any, keys() is Role::values.
  [[nodiscard]] constexpr int key_slot() const { return tensor(0).role == Role::values ? 1 : 0; }
  [[nodiscard]] constexpr Role keys() const { return tensor(key_slot()).role; }
  [[nodiscard]] constexpr bool has_segments() const { return keys() != Role::values; }
  [[nodiscard]] constexpr bool reduces_segments() const { return form.plan == Plan::segment; }
  [[nodiscard]] constexpr bool can_shard() const { return form.merges; }
};

// Three rows. The last arguments are those of an Operator from `formula` on.
#define SEGFOLD_SEGMENTS(name, adapt, ...)                                                   \
  {"unsorted_segment_" name, SEGFOLD_ADAPT(adapt, kUnsorted), Family::formula, __VA_ARGS__}, \
      {"segment_" name, SEGFOLD_ADAPT(adapt, kSorted), Family::formula, __VA_ARGS__}, {      \
    "csr_segment_" name, SEGFOLD_ADAPT(adapt, kCsr), Family::formula, __VA_ARGS__            \
  }
#define SEGFOLD_ADAPT(adapt, given) [](Form form) { return adapt; }(given)

// In the order of segfold_operator, from 1.
// clang-format off
inline constexpr auto kOperators = std::to_array<Operator>({
    {"unsorted_segment_min", kUnsorted, Family::extreme},
    {"unsorted_segment_max", kUnsorted, Family::extreme, nullptr, kReversed},
    {"unsorted_segment_sum", adding(kUnsorted, kAsSum), Family::sum, "sum", 0, 0, 0},
    {"unsorted_segment_prod", multiplying(kUnsorted), Family::prod, "prod", 0, 0, 1},
    {"unsorted_segment_mean", adding(kUnsorted, kAsMean), Family::sum, "sum", kMean},
    {"segment_min", kSorted, Family::extreme},
    {"segment_max", kSorted, Family::extreme, nullptr, kReversed},
    {"segment_sum", adding(kSorted, kAsSum), Family::sum, "sum", 0, 0, 0},
    {"segment_prod", multiplying(kSorted), Family::prod, "prod", 0, 0, 1},
    {"segment_mean", adding(kSorted, kAsMean), Family::sum, "sum", kMean},
    {"csr_segment_min", kCsr, Family::extreme},
    {"csr_segment_max", kCsr, Family::extreme, nullptr, kReversed},
    {"csr_segment_sum", adding(kCsr, kAsSum), Family::sum, "sum", 0, 0, 0},
    {"csr_segment_prod", multiplying(kCsr), Family::prod, "prod", 0, 0, 1},
    {"csr_segment_mean", adding(kCsr, kAsMean), Family::sum, "sum", kMean},
    {"group_segments", kGroup, Family::ids},
    {"reduce_any", kTruth, Family::truth},
    {"reduce_all", kTruth, Family::truth, nullptr, kReversed},
    {"equal_count", kEqual, Family::equal},
    {"upper_bound", kSearch, Family::search},
    {"lower_bound", kSearch, Family::search, nullptr, kReversed},
    SEGFOLD_SEGMENTS("var", spreading(form), "var", 0, taking({"ddof"})),
    SEGFOLD_SEGMENTS("std", spreading(form), "var", kRoot, taking({"ddof"})),
    SEGFOLD_SEGMENTS("logsumexp", merging(giving(form, kAsFloat)), "logsumexp", 0, 0,
                     -std::numeric_limits<double>::infinity()),
    SEGFOLD_SEGMENTS("first", giving(form, kAsFirst), "first"),
    SEGFOLD_SEGMENTS("last", giving(form, kAsFirst), "first", kReversed),
    SEGFOLD_SEGMENTS("argmin", never_empty(giving(form, kIndexTypes)), "argmin"),
    SEGFOLD_SEGMENTS("argmax", never_empty(giving(form, kIndexTypes)), "argmin", kReversed),
    SEGFOLD_SEGMENTS("softmax", for_each_row(form), "softmax"),
    SEGFOLD_SEGMENTS("log_softmax", for_each_row(form), "softmax", kLog),
    {"segment_sizes", kSizes, Family::formula, "sizes"},
    {"gather_segments", kGather, Family::formula, "gather"},
    {"unique", kUnique, Family::formula, "unique"},
    SEGFOLD_SEGMENTS("min_backward", backward(form, true), "d_min"),
    SEGFOLD_SEGMENTS("max_backward", backward(form, true), "d_min"),
    SEGFOLD_SEGMENTS("sum_backward", backward(adding(form, kAsSum)), "d_sum"),
    SEGFOLD_SEGMENTS("prod_backward", backward(multiplying(form)), "d_prod"),
    SEGFOLD_SEGMENTS("mean_backward", backward(adding(form, kAsMean)), "d_sum", kMean),
    SEGFOLD_SEGMENTS("var_backward", backward(form, true), "d_var", 0, taking({"ddof"})),
    SEGFOLD_SEGMENTS("std_backward", backward(form, true), "d_var", kRoot, taking({"ddof"})),
    SEGFOLD_SEGMENTS("logsumexp_backward", backward(form), "d_logsumexp"),
    SEGFOLD_SEGMENTS("first_backward", backward(form), "d_first"),
    SEGFOLD_SEGMENTS("last_backward", backward(form), "d_first", kReversed),
    SEGFOLD_SEGMENTS("softmax_backward", backward(for_each_row(form), true), "d_softmax"),
    SEGFOLD_SEGMENTS("log_softmax_backward", backward(for_each_row(form), true), "d_log_softmax"),
    {"gather_segments_backward", backward(kGather), Family::formula, "d_gather"},
    SEGFOLD_SEGMENTS("median", giving(form, kAsFloat), "quantile", 0, 0, kNoQuantile),
    SEGFOLD_SEGMENTS("quantile", giving(form, kAsFloat), "quantile", 0, taking({"q"}), kNoQuantile),
    SEGFOLD_SEGMENTS("cumsum", for_each_row(form, kAsSum, kAllTypes), "cumsum", 0, kScanOptions),
    SEGFOLD_SEGMENTS("rank", for_each_row(form, kIndexTypes, kAllTypes), "rank"),
    SEGFOLD_SEGMENTS("median_backward", backward(form), "d_quantile"),
    SEGFOLD_SEGMENTS("quantile_backward", backward(form), "d_quantile", 0, taking({"q"})),
    SEGFOLD_SEGMENTS("cumsum_backward", backward(for_each_row(form, kAsSum)), "d_cumsum", 0, kScanOptions),
});
// clang-format on

#undef SEGFOLD_ADAPT
#undef SEGFOLD_SEGMENTS

// A user's reducer has its own way with NaN.
constexpr Form with_reducer(Form form) {
  form.options &= ~taking({"skip_nan"});
  return form;
}

// What a named kernel can make of a user's reducer, whose formula it brings. They have no numbers.
inline constexpr auto kReducerOperators = std::to_array<Operator>({
    {"unsorted_segment", with_reducer(kUnsorted), Family::formula, "own"},
    {"segment", with_reducer(kSorted), Family::formula, "own"},
    {"csr_segment", with_reducer(kCsr), Family::formula, "own"},
});

// Null for a number or a name that is no operator.
constexpr const Operator* find_operator(int32_t number) {
  return number >= 1 && number <= std::ssize(kOperators) ? &kOperators[number - 1] : nullptr;
}
constexpr const Operator* find_operator(std::string_view name,
                                        std::span<const Operator> among = kOperators) {
  for (const Operator& op : among) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

// Of one of kOperators.
constexpr int32_t number_of(const Operator& op) {
  return static_cast<int32_t>(&op - kOperators.data()) + 1;
}

}  // namespace segfold::core
