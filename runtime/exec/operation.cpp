#include "runtime/exec/operation.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/exec/error.hpp"
#include "runtime/exec/fill.hpp"
#include "runtime/exec/launch.hpp"
#include "runtime/exec/threads.hpp"
#include "runtime/schema/names.hpp"

namespace segfold::core {
namespace {

[[noreturn]] void fail_not_built(const Operation& operation) {
  const int32_t device = operation.signature.device.device_type;
  if (operation.catalog.variants(device, Family::pack, Type::i8).empty()) {
    fail(SEGFOLD_NOT_BUILT, "no kernel is built for this processor: add baseline to SEGFOLD_CPU");
  }
  fail(SEGFOLD_NOT_BUILT, info(operation.route.working).name,
       " is not built: add it to SEGFOLD_TYPES");
}

const Variant* find_variant(const Operation& operation, std::string_view name) {
  const auto is_it = [&](const Variant* variant) { return variant->name == name; };
  const auto found = std::ranges::find_if(operation.variants, is_it);
  if (found != operation.variants.end()) return *found;
  const int32_t device = operation.signature.device.device_type;
  const Route usual(operation.op, operation.type());
  if (std::ranges::any_of(usual.variants(operation.catalog, operation.op, device), is_it))
    fail(SEGFOLD_UNSUPPORTED, "variant ", name, " cannot serve this call's types and options");
  fail(SEGFOLD_INVALID_ARGUMENT, "there is no variant '", name, "' for ",
       info(operation.type()).name, " on this device; `segfold list` shows those there are");
}

[[noreturn]] void fail_unsupported(const Variant& variant, const Causes& causes) {
  const Condition& need = *causes.unmet(variant.needs, variant);
  const int64_t given = causes.value(need.cause, variant);
  const bool low = given < need.least;
  fail(SEGFOLD_UNSUPPORTED, "variant ", variant.name, " needs ", name_of(need.cause),
       need.least == need.most ? " = "
       : low                   ? " >= "
                               : " <= ",
       low ? need.least : need.most, ", but this call has ", given);
}

Signature least_widened(const Operator& op, Type data) {
  Signature signature{{data}};
  if ((op.types_of(kInputs, data) & info(data).bit()) != 0) signature.types[kInputs] = data;
  return signature;
}

// NaN is how those who skip it mark a missing value.
bool fills_with_nan(const Operator& op, Type result, const segfold_options& options) {
  return options.skip_nan != 0 && options.empty_value.kind == SEGFOLD_SCALAR_NONE &&
         op.takes("empty_value") && !op.identity && info(result).is_float();
}

}  // namespace

Meaning meaning_of(const Operator& op, Type type, const segfold_options& options) {
  Meaning meaning{op.mode | info(type).mode() | read_mode(op, options), 0};
  if (options.ddof < 0)
    fail(SEGFOLD_INVALID_ARGUMENT, "ddof must not be negative, but is ", options.ddof);
  if (std::isnan(options.q)) fail(SEGFOLD_INVALID_ARGUMENT, "it needs q, from 0 to 1");
  if (options.q < 0 || options.q > 1)
    fail(SEGFOLD_INVALID_ARGUMENT, "q must be from 0 to 1, but is ", options.q);
  if (options.empty_value.kind != SEGFOLD_SCALAR_NONE) {
    meaning.fill = encode_fill(options.empty_value, type);
  } else if (op.family == Family::extreme && info(type).is_float()) {
    meaning.fill = finite_extreme(type, (op.mode & kReversed) != 0);
  } else if ((op.mode & kMean) == 0) {
    meaning.mode |= kNoFill;  // the identity is the default
  }
  return meaning;
}

Route::Route(const Operator& op, const Signature& signature, bool skip_nan) {
  const Type data = *signature.types[0];
  const int out = op.has(kUpstream) ? kUpstream : kInputs;
  working = result = data;
  if (op.family == Family::truth && info(data).bytes > 1) working = Type::boolean;
  if (op.has_segments() && op.key_slot() == 0) {
    working = op.family == Family::ids && data != Type::i32 ? Type::i64 : Type::i32;
  } else if (op.has_segments() && op.tensor(out).types != kIndexTypes) {
    result = signature.types[out].value_or(op.default_type(out, data));
  }
  by_formula = op.family == Family::formula || signature.types[kWeights] ||
               (op.formula != nullptr && skip_nan && info(data).is_float());
  const bool stays_whole = op.form.subtracts && (data == Type::i64 || data == Type::u64);
  if (op.tensor(0).role == Role::values && (by_formula || result != data) && !stays_whole)
    working = working_type(data, result);
  converts = working != data || result != data;
  for (const int slot : {1, kIndices}) {
    const std::optional<Type> type = signature.types[slot];
    converts |= type && op.has_segments() && (info(*type).bit() & kIndexTypes) == 0;
  }
}

Route::Route(const Operator& op, Type data) : Route(op, least_widened(op, data), false) {}

Variants Route::variants(const Catalog& catalog, const Operator& op, int32_t device) const {
  if (op.form.plan == Plan::unique) return catalog.variants(device, Family::ids, Type::i32);
  return by_formula ? catalog.formulas(device, op.formula)
                    : catalog.variants(device, op.family, working);
}

Operation::Operation(const Catalog& catalog, const Operator& op, const Signature& signature,
                     const segfold_options* given, std::shared_ptr<const Tuning> tuning)
    : catalog(catalog),
      op(op),
      signature(signature),
      options(given != nullptr ? *given : segfold_options{sizeof options}),
      route(op, signature, options.skip_nan != 0),
      gpu(catalog.gpu(signature.device.device_type)),
      variants(route.variants(catalog, op, signature.device.device_type)),
      tuning(std::move(tuning)) {
  if (!catalog.has_operator(op.name)) {
    fail(SEGFOLD_NOT_BUILT, "it is not built: add it to SEGFOLD_OPERATORS");
  }
  if (variants.empty()) fail_not_built(*this);
  if (fills_with_nan(op, route.result, options))
    options.empty_value = {SEGFOLD_SCALAR_FLOAT, {NAN}};
  meaning = meaning_of(op, route.result, options);
  check_thread_count(options.threads);
  if (gpu == nullptr) threads = options.threads > 0 ? options.threads : default_threads();
  validate = options.validate != 0;
  refuses_large_ids = options.drop_large_ids == 0;
  nondeterministic = options.nondeterministic != 0;
  if (options.variant != nullptr) forced = find_variant(*this, options.variant);
  options.variant = nullptr;
  options.tuning = nullptr;
}

const Variant& Operation::choose(const Call& call, const Causes& causes,
                                 std::string* reason) const {
  if (forced != nullptr) {
    if (!causes.allow(*forced)) fail_unsupported(*forced, causes);
    if (reason != nullptr) *reason = "it was asked for by name";
    return *forced;
  }
  if (const Variant* tuned = tuning ? tuning->choose(*this, call, causes, reason) : nullptr) {
    return *tuned;
  }
  const Variant* variant = default_variant(variants, causes);
  if (variant == nullptr) fail_unsupported(*variants.back(), causes);
  if (reason != nullptr) {
    *reason +=
        concat(reason->empty() ? "" : "\n", "the kernel table's default: ", variant->description);
  }
  return *variant;
}

const Variant& Operation::support(Family family, Type type) const {
  const Variants found = catalog.variants(signature.device.device_type, family, type);
  if (found.empty()) {
    fail(SEGFOLD_NOT_BUILT, "the ", name_of(family), " kernels for ", info(type).name,
         " are not built");
  }
  return *found.front();
}

void Operation::load() const {
  if (gpu == nullptr) return;
  const OnDevice current(gpu, signature.device.device_id);
  gpu->fault_word(signature.device.device_id);
  const int32_t device = signature.device.device_type;
  const auto load_all = [&](Variants some, uint32_t types = kAllTypes) {
    for (const Variant* variant : some) {
      if ((variant->types & types) == 0) continue;
      for (const Kernel* kernel : variant->stages) {
        if (kernel != nullptr) gpu->load(signature.device.device_id, *kernel);
      }
      if (variant->formula == nullptr) continue;
      for (const Kernel& kernel : kernels_of(*variant))
        gpu->load(signature.device.device_id, kernel);
    }
  };
  uint32_t types = info(route.working).bit();
  for (const std::optional<Type>& type : signature.types) types |= type ? info(*type).bit() : 0;
  const bool in_steps = route.by_formula || route.converts;
  load_all(variants, route.by_formula ? types : kAllTypes);
  load_all(catalog.variants(device, Family::pack, Type::i8));  // for unaligned elements
  for (const TypeInfo& type : kTypes) {
    if ((type.bit() & (in_steps ? types | kIndexTypes : types)) != 0)
      load_all(catalog.variants(device, Family::pack, type.type));
  }
  if (in_steps) load_all(catalog.formulas(device, "cast"), types | kIndexTypes);
  if (op.form.plan == Plan::unique) {
    for (const char* name : {"unique.code", "unique.digit", "unique.start", "unique.keys"})
      load_all(catalog.formulas(device, name));
  } else if (!op.has_segments()) {
    return;
  }
  if (signature.types[kInputs + 1]) load_all(catalog.formulas(device, "d_sum.outer"), types);
  for (const char* name : {"ids.keys", "ids.rows", "ids.count", "ids.take"}) {
    if (op.form.plan != Plan::group) load_all(catalog.formulas(device, name));
  }
  for (const Type ids : {Type::i32, Type::i64}) {
    load_all(catalog.variants(device, Family::ids, ids));
    load_all(catalog.variants(device, Family::pack, ids));
  }
  gpu->sort_bytes(1);  // loads the sort
}

}  // namespace segfold::core
