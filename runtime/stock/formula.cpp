// Runs an operator's formula from generators/stock.fold, which says what the names mean.
#include "runtime/exec/fill.hpp"
#include "runtime/stock/plan.hpp"
#include "runtime/stock/positions.hpp"

namespace segfold::core {
namespace {

bool has_tensor(const Recipe& recipe, std::string_view name) {
  const std::span given(recipe.tensors.data(), recipe.inputs + recipe.results);
  return std::ranges::count(given, name, &Recipe::Tensor::name) > 0;
}

// The width that is built into a variant, or -1.
int64_t width_of(const Recipe& recipe) {
  const auto axis = std::ranges::find(recipe.extents, "axis f", &Recipe::Extent::name);
  return axis != recipe.extents.end() ? axis->given : -1;
}

// What stands for a part of the operator's mode or an option, if the name is of one.
std::optional<Binding> bind_option(const Operation& operation, std::string_view name, Type type) {
  if (name == "empty_value") {
    const segfold_scalar& given = operation.options.empty_value;
    if (given.kind == SEGFOLD_SCALAR_NONE)
      return {{name, encode_fill({SEGFOLD_SCALAR_FLOAT, {.f = operation.op.identity.value_or(0)}},
                                 type)}};
    return {{name, info(type).is_float() ? encode_fill(given, type) : operation.meaning.fill}};
  }
  if (name == "q" && !operation.op.takes("q")) return {{name, std::bit_cast<uint64_t>(0.5)}};
  for (const auto& [flag, bit] : kModeNames) {
    if (name == flag) return {{name, (operation.op.mode & bit) != 0}};
  }
  for (const Option& option : kOptions) {
    const int64_t value = option.get(operation.options);
    if (name != option.name) continue;
    return {{name, option.kind == Option::Kind::flag && value != 0 ? 1 : value}};
  }
  return std::nullopt;
}

class FormulaCaller {
 public:
  explicit FormulaCaller(Steps& steps)
      : steps_(steps),
        operation_(steps.planner.operation),
        op_(operation_.op),
        call_(steps.planner.call),
        positions_(steps) {}

  // Whether one of these variants makes the output, in this call and in any that it stands for.
  bool fill(int slot, Variants variants, Type type) {
    return std::ranges::any_of(variants, [&](const Variant* variant) {
      if ((variant->types & info(type).bit()) == 0 || !serves(*variant, slot)) return false;
      const int64_t width = width_of(recipe_of(*variant));
      const bool is_sure = (width < 0 || width == positions_.width) && is_wanted(*variant, slot);
      // A smaller call may take any variant before the one that this call does.
      if (is_sure || (steps_.planner.bounding() && width <= positions_.width))
        steps_.briefly([&] { run(*variant, type, slot); });
      // A user's reducer has only the width that its kernel holds every call to.
      const bool serves_any =
          (width < 0 || variant->types == kAllTypes) && variant->when.count == 0;
      return is_sure && (!steps_.planner.bounding() || serves_any);
    });
  }

  void fill(int slot) {
    const bool has_own_type = operation_.route.result == operation_.type() && op_.key_slot() > 0;
    if ((has_own_type && fill(slot, operation_.variants, operation_.type())) ||
        fill(slot, operation_.variants, operation_.route.working))
      return;
    if (operation_.forced == nullptr) {
      fail(SEGFOLD_NOT_BUILT, info(operation_.route.working).name,
           " is not built: add it to SEGFOLD_TYPES");
    }
    if (steps_.planner.bounding()) return;
    fail(SEGFOLD_UNSUPPORTED, "variant ", operation_.forced->name,
         " cannot serve this call's type, width and options");
  }

 private:
  // Whether it makes that output, and reads all that the call gives.
  [[nodiscard]] bool serves(const Variant& variant, int slot) const {
    const Recipe& recipe = recipe_of(variant);
    const auto heeds = [&](std::string_view name, bool given) {
      return !given || has_tensor(recipe, name);
    };
    bool all = heeds(op_.tensor(slot).name, true) && heeds("row", call_.has_indices) &&
               heeds("weights", operation_.signature.types[kWeights].has_value());
    for (const auto& [name, bit] : kModeNames) all &= heeds(name, (op_.mode & bit) != 0);
    for (const Option& option : kOptions) {
      const OptionId id = option;
      const bool is_moot = ((kCommonOptions | kScanOptions) & taking({id})) != 0 ||
                           id == "drop_large_ids" ||
                           (id == "skip_nan" && !info(operation_.type()).is_float()) ||
                           (id == "empty_value" && op_.has(kUpstream));
      all &= heeds(option.name, !is_moot && option.get(operation_.options) != 0);
    }
    return all;
  }

  // A forced variant has a say only about the output that it makes.
  [[nodiscard]] bool is_wanted(const Variant& variant, int slot) const {
    // Peers must all take one text, whatever their devices and slices, and merge whole stages.
    if (const Recipe& recipe = recipe_of(variant); operation_.peers != nullptr) {
      return width_of(recipe) < 0 && variant.when.count == 0 &&
             std::ranges::all_of(recipe.nests, [](const auto& nest) { return nest.block < 0; });
    }
    const Variant* forced = operation_.forced;
    if (forced != nullptr && has_tensor(recipe_of(*forced), op_.tensor(slot).name))
      return std::string_view(variant.name) == forced->name;
    const Causes causes{.width = positions_.width,
                        .rows = positions_.slices * positions_.count,
                        .length = positions_.count / std::max<int64_t>(positions_.segments, 1),
                        .segments = positions_.slices * positions_.segments,
                        .unsorted = op_.keys() == Role::ids};
    return causes.unmet(variant.when, variant) == nullptr;
  }

  // What the variants for a type give, unless they give positions.
  [[nodiscard]] Type result_of(Type type) const {
    if (!operation_.route.by_formula) return operation_.route.working;
    return op_.form.subtracts && !info(type).is_float() ? Type::f64 : type;
  }

  // The rule of a tensor as the formula sees it, which is flat.
  [[nodiscard]] Shape flat(int slot, int64_t width) const {
    const Positions& of = positions_;
    switch (op_.tensor(slot).shape) {
      case Rule::weights: return shape_of(of.slices * of.count);
      case Rule::gathered: return shape_of(of.slices * of.count, width);
      case Rule::segments:
        if (op_.key_slot() == 0) return shape_of(of.slices * of.segments);
        return shape_of(of.slices * of.segments, width);
      default: return shape_of(of.slices * of.rows, width);
    }
  }

  // One for each position, whether or not the call has any.
  Tensor weights(Type type) {
    const Shape all = shape_of(positions_.batches, positions_.outer, positions_.count);
    const bool given = operation_.signature.types[kWeights].has_value();
    Tensor spread = given ? steps_.dense(steps_.as_type(call_.input(kWeights), type))
                          : steps_.scalar(type, encode_fill({SEGFOLD_SCALAR_INT, {.i = 1}}, type));
    spread.count = positions_.slices * positions_.count;
    spread.shape = all;
    spread.strides = {given ? positions_.count : 0, 0, given ? 1 : 0};
    return spread;
  }

  Binding bind(const Recipe& recipe, int number, Type type, int64_t width) {
    const std::string& name = recipe.tensors[number].name;
    const Shape all = shape_of(positions_.slices * positions_.count);
    const bool is_read = std::ranges::any_of(recipe.stages, [&](const Recipe::Stage& stage) {
      return std::ranges::count(stage.reads, number) > 0;
    });
    const auto unread = [&](const Shape& shape) {
      return dense_like({.type = recipe.tensors[number].type,
                         .count = shape.product(0, shape.rank),
                         .shape = shape},
                        nullptr);
    };
    if (name == "ids") {
      // Offsets stay offsets where they can.
      const bool are_read = is_read || !positions_.offsets || positions_.order;
      Binding ids(name, are_read ? positions_.find_ids(steps_) : unread(all), all,
                  positions_.slices * positions_.segments);
      ids.offsets = positions_.offsets;
      ids.order = positions_.order;
      return ids;
    }
    if (name == "row") {
      Binding rows(name, positions_.find_rows(steps_), all);
      rows.refusal = positions_.check_indices;
      return rows;
    }
    if (name == "weights") return {name, is_read ? weights(type) : unread(all), all};
    if (name == "positions") return {name, std::max<int64_t>(positions_.count, 1)};
    if (const std::optional<Binding> option = bind_option(operation_, name, result_of(type)))
      return *option;
    const int slot = name == "result" ? kResult : name == "upstream" ? kUpstream : 0;
    const Shape shape = flat(slot, width);
    return {name, is_read ? steps_.as_type(call_.input(slot), type) : unread(shape), shape};
  }

  void run(const Variant& variant, Type type, int slot) {
    const Recipe& recipe = recipe_of(variant);
    if (steps_.planner.chosen == nullptr) {
      steps_.planner.chosen = &variant;
      if (std::string* reason = steps_.planner.reason) *reason = variant.description;
    }
    const int64_t width = width_of(recipe) < 0 ? positions_.width : width_of(recipe);
    std::vector<Binding> bindings;
    for (int number = 0; number < recipe.inputs; ++number)
      bindings.push_back(bind(recipe, number, type, width));
    const auto make = [&](const Tensor& target) {
      bindings.emplace_back(op_.tensor(slot).name, target, flat(slot, width));
      steps_.formula(variant, bindings);
    };
    const bool gives_positions = op_.tensor(slot).types == kIndexTypes;
    steps_.write_as(
        call_.tensors[slot], gives_positions ? Type::i32 : result_of(type), [&](const Tensor& out) {
          const Positions& of = positions_;
          if (op_.tensor(slot).shape != Rule::weights || call_.axis == call_.batch_axes)
            return make(out);
          const Tensor each = steps_.make(type, shape_of(of.batches, of.outer, of.count));
          make(each);
          steps_.formula(
              "d_sum.outer", type,
              {{"data", each, each.shape}, {"out", out, shape_of(of.batches, of.count)}});
        });
  }

  Steps& steps_;
  const Operation& operation_;
  const Operator& op_;
  const Call& call_;
  Positions positions_;
};

}  // namespace

bool by_widening(Steps& steps) {
  const Operation& operation = steps.planner.operation;
  const bool may_widen = operation.op.family == Family::sum && operation.type() != Type::i64 &&
                         operation.route.working == Type::i64 && operation.forced == nullptr &&
                         operation.tuning == nullptr && operation.peers == nullptr;
  const Variants variants =
      operation.catalog.formulas(operation.signature.device.device_type, "sum.widening");
  bool is_done = false;
  if (may_widen && !variants.empty())
    steps.briefly(
        [&] { is_done = FormulaCaller(steps).fill(kInputs, variants, operation.type()); });
  return is_done && !steps.planner.bounding();
}

void by_formula(Steps& steps) {
  FormulaCaller caller(steps);
  for (int slot = kInputs; slot < kTensors; ++slot) {
    if (steps.planner.operation.signature.types[slot]) caller.fill(slot);
  }
  if (steps.planner.chosen == nullptr) steps.planner.chosen = steps.planner.operation.variants[0];
}

}  // namespace segfold::core
