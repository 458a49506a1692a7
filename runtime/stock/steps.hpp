// A call that takes several steps: conversions, work on ids, formulas and tuned kernels. They are
// written once, as plain code, which first runs dry to size the workspace.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/exec/operand.hpp"
#include "runtime/schema/recipe.hpp"

namespace segfold::core {

// What a formula's tensor of that name stands for.
struct Binding {
  Binding(std::string_view name, const Tensor& tensor, const Shape& shape, int64_t range = -1)
      : name(name), tensor(tensor), shape(shape), range(range) {}
  Binding(std::string_view name, std::integral auto bits) : name(name), bits(bits) {}

  std::string_view name;
  std::optional<Tensor> tensor;  // of any layout, and with as many elements as `shape`
  Shape shape{};
  int64_t range = -1;                    // of an id
  std::optional<Tensor> order, offsets;  // of an id that is grouped; with no order, sorted
  std::function<void()> refusal;         // of an id, as in FormulaArguments
  uint64_t bits = 0;                     // of a scalar
};

template <class... Extents>
Shape shape_of(Extents... extents) {
  return {sizeof...(extents), {int64_t{extents}...}};
}

// `count` elements of a dense tensor.
Tensor slice_of(const Tensor& dense, int64_t first, int64_t count);

inline int32_t* ints(const Tensor& dense) { return reinterpret_cast<int32_t*>(dense.data); }

class Steps {
 public:
  // `run` is null for the dry run.
  Steps(Planner& planner, const Run* run) : planner(planner), run_(run) {}

  [[nodiscard]] size_t bytes() const { return std::max(peak_, planner.used); }

  // Calls work(run), unless this is the dry run.
  void when_running(const auto& work) const {
    if (run_ != nullptr) work(*run_);
  }

  // Calls work(), and then takes back the room that it took.
  void briefly(const auto& work) {
    const size_t before = planner.used;
    work();
    peak_ = bytes();
    planner.used = before;
  }

  // These are dense, and in the workspace.
  Tensor make(Type type, const Shape& shape);
  Tensor scalar(Type type, uint64_t bits);

  // These return the tensor itself where that will do.
  Tensor dense(const Tensor& tensor);
  Tensor as_type(const Tensor& tensor, Type type);
  // As int32 or int64, with 2^63 - 1 for any greater value.
  Tensor as_index(const Tensor& tensor);

  // Calls fill(a tensor of that type and of out's shape), and leaves the values in `out`.
  void write_as(const Tensor& out, Type type, const auto& fill) {
    if (is_alike(out.type, type)) return fill(retyped(out, type));
    const Tensor made = make(type, out.shape);
    fill(made);
    convert(made, out);
  }
  // Calls fill(a dense tensor like `out`), and leaves the values in `out`.
  void write_dense(const Tensor& out, const auto& fill) {
    const Operand room(planner, out);
    fill(dense_like(out, run_ != nullptr ? room.at(*run_) : nullptr));
    when_running([&](const Run& run) { room.store(run); });
  }

  void formula(const Variant& variant, std::span<const Binding> bindings);
  // The first variant for the type.
  void formula(std::string_view name, Type type, std::initializer_list<Binding> bindings);

  // A call that with_tuned_plan() takes.
  void tuned(const Operation& operation, const Call& call);
  // Calls script(the steps of another call). The dry run sizes `call`. A real one takes `smaller`,
  // which the data has shown to be enough, unless that would need more room.
  void nested(const Operation& operation, const Call& call, const Call& smaller,
              void (*script)(Steps&));
  // Calls plan(a planner of that call, its own when_running).
  void within(const Operation& operation, const Call& call, const auto& plan) {
    Planner inner(operation, call);
    inner.used = planner.used;
    inner.reason = planner.reason;
    inner.sample = IdSample{};  // the dry run has no ids to look at
    plan(inner, [&](const auto& work) {
      when_running([&](Run run) {
        run.mode = operation.meaning.mode;
        work(run);
      });
    });
    planner.chosen = inner.chosen;
    peak_ = std::max(peak_, inner.used);
  }

  Planner& planner;

 private:
  // 64-bit integers differ only in how they are read.
  static bool is_alike(Type a, Type b) {
    return a == b || (a == Type::u64 && b == Type::i64) || (a == Type::i64 && b == Type::u64);
  }
  static Tensor retyped(Tensor tensor, Type type) {
    tensor.type = type;
    return tensor;
  }
  // The first variant of a stock formula for the type, and for the type of its result if given.
  [[nodiscard]] const Variant& find(std::string_view name, Type type,
                                    std::optional<Type> result = {}) const;
  void convert(const Tensor& from, const Tensor& to);

  const Run* run_;
  size_t peak_ = 0;
};

}  // namespace segfold::core
