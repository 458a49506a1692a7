#include "runtime/stock/steps.hpp"

#include "runtime/formula/plan.hpp"
#include "runtime/plans/tuned.hpp"

namespace segfold::core {

Tensor slice_of(const Tensor& dense, int64_t first, int64_t count) {
  return {.data = dense.data != nullptr ? dense.data + first * dense.bytes() : nullptr,
          .type = dense.type,
          .count = count,
          .shape = shape_of(count),
          .strides = {1}};
}

Tensor Steps::make(Type type, const Shape& shape) {
  const Tensor like{.type = type, .count = shape.product(0, shape.rank), .shape = shape};
  const Slice slice = planner.take(like.count * like.bytes());
  return dense_like(like, run_ != nullptr ? run_->at(slice) : nullptr);
}

// A copy to a GPU would wait, so there a kernel writes each word.
Tensor Steps::scalar(Type type, uint64_t bits) {
  const Tensor made = make(type, {});
  when_running([&](const Run& run) {
    if (run.gpu == nullptr) return run.write(made.data, &bits, sizeof bits);
    const Kernel& iota = planner.operation.support(Family::ids, Type::i32).stage(Stage::iota);
    for (int word = 0; 4 * word < made.bytes(); ++word) {
      launch<parameters::Iota>(run, iota, {.first = bits >> (32 * word)},
                               Buffer<1>(ints(made) + word, 1));
    }
  });
  return made;
}

Tensor Steps::dense(const Tensor& tensor) {
  const Operand packed(planner, tensor);
  when_running([&](const Run& run) { packed.load(run); });
  return dense_like(tensor, run_ != nullptr ? packed.at(*run_) : nullptr);
}

Tensor Steps::as_type(const Tensor& tensor, Type type) {
  if (is_alike(tensor.type, type)) return retyped(tensor, type);
  const Tensor made = make(type, tensor.shape);
  convert(tensor, made);
  return made;
}

Tensor Steps::as_index(const Tensor& tensor) {
  if ((info(tensor.type).bit() & kIndexTypes) != 0) return tensor;
  const Tensor made = make(Type::i64, tensor.shape);
  convert(tensor, made);
  return made;
}

void Steps::convert(const Tensor& from, const Tensor& to) {
  const Variant& cast = find("cast", from.type, to.type);
  briefly([&] {
    const Tensor source = dense(from);
    write_dense(to, [&](const Tensor& target) {
      Split(from.count, kGpuSlab).for_each([&](Part part) {
        const Shape shape = shape_of(part.count);
        formula(cast,
                std::to_array<Binding>({{"data", slice_of(source, part.first, part.count), shape},
                                        {"out", slice_of(target, part.first, part.count), shape}}));
      });
    });
  });
}

const Variant& Steps::find(std::string_view name, Type type, std::optional<Type> result) const {
  const Operation& operation = planner.operation;
  for (const Variant* variant :
       operation.catalog.formulas(operation.signature.device.device_type, name)) {
    if ((variant->types & info(type).bit()) == 0) continue;
    const Recipe& recipe = recipe_of(*variant);
    if (!result || recipe.tensors[recipe.inputs].type == result) return *variant;
  }
  fail(SEGFOLD_NOT_BUILT, "the ", name, " kernels for ", info(type).name, " are not built");
}

void Steps::formula(std::string_view name, Type type, std::initializer_list<Binding> bindings) {
  formula(find(name, type), bindings);
}

void Steps::formula(const Variant& variant, std::span<const Binding> bindings) {
  const Recipe& recipe = recipe_of(variant);
  FormulaArguments arguments(recipe);
  briefly([&] {
    for (int number = 0; number < std::ssize(arguments.tensors); ++number) {
      const Recipe::Tensor& wanted = recipe.tensors[number];
      const auto given = std::ranges::find(bindings, wanted.name, &Binding::name);
      if (given == bindings.end()) fail(SEGFOLD_INTERNAL_ERROR, "no call gives ", wanted.name);
      arguments.tensors[number] = given->tensor ? *given->tensor : scalar(wanted.type, given->bits);
      arguments.extents.read(number, std::span(given->shape.extents).first(given->shape.rank));
      if (given->range >= 0 && wanted.range >= 0)
        arguments.extents.give(wanted.range, given->range, wanted.name.c_str());
      if (given->refusal) arguments.refusals[number] = given->refusal;
      if (given->offsets) arguments.groups[number] = {given->order, given->offsets};
    }
    const FormulaPlan plan(planner, recipe, kernels_of(variant), arguments);
    when_running([&](const Run& run) { plan.run(run); });
  });
}

void Steps::nested(const Operation& operation, const Call& call, const Call& smaller,
                   void (*script)(Steps&)) {
  const auto take = [&](const Call& which, const Run* run) {
    size_t bytes = 0;
    within(operation, which, [&](Planner& inner, const auto&) {
      inner.assumed = planner.bounding() ? operation.variants.front() : nullptr;
      Steps steps(inner, run);
      script(steps);
      bytes = inner.used = steps.bytes();
    });
    return bytes;
  };
  take(run_ != nullptr && take(smaller, nullptr) <= take(call, nullptr) ? smaller : call, run_);
}

void Steps::tuned(const Operation& operation, const Call& call) {
  within(operation, call, [&](Planner& inner, const auto& when_running) {
    if (planner.bounding()) {
      inner.used = tuned_bound(inner);
      return;
    }
    with_tuned_plan(
        inner, [&](const auto& plan) { when_running([&](const Run& run) { plan.run(run); }); });
  });
}

}  // namespace segfold::core
