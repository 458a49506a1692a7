#include "tools/kernel_build/reducer.hpp"

#include <dlfcn.h>

#include <array>
#include <sstream>

#include "generators/kernels/generator.hpp"
#include "generators/lowering/code.hpp"
#include "tools/common/fail.hpp"
#include "tools/kernel_build/toolchain.hpp"

namespace segfold::build {
namespace {

using Halide::Expr;
using tools::fail;

// An integer type takes the whole part of each, and an unsigned one its magnitude.
constexpr std::array<double, 10> kSamples = {1, 2, 3, 0, -1, 0.5, -3.25, 7, 12.75, -20};
constexpr int kSampleCount = kSamples.size();
constexpr size_t kMostValues = 4;  // of a state

std::string types_of(const State& state) {
  std::ostringstream text;
  for (size_t i = 0; i < state.size(); ++i) {
    if (!state[i].defined()) fail("the reducer gives an Expr that is not defined");
    text << (i > 0 ? ", " : "") << state[i].type();
  }
  return "{" + text.str() + "}";
}

void check_form(const Reducer& reducer, Halide::Type type) {
  if (!reducer.lift || !reducer.combine || !reducer.finish) {
    fail("the reducer must have an identity, lift, combine and finish");
  }
  if (reducer.identity.empty() || reducer.identity.size() > kMostValues) {
    fail("the reducer's state has {} values; it must have 1 to {}", reducer.identity.size(),
         kMostValues);
  }
  const std::string wanted = types_of(reducer.identity);
  for (const Expr& value : reducer.identity) {
    const Halide::Type part = value.type();
    if (part.is_scalar() && (part.is_float() ? part.bits() >= 32 : part.bits() >= 8)) continue;
    fail("the reducer's state is {}; it may hold integers, float32 and float64", wanted);
  }
  const auto check = [&](const char* function, const State& state) {
    if (types_of(state) == wanted) return;
    fail("the reducer's {} gives {}, but its identity is {}; cast one of them", function,
         types_of(state), wanted);
  };
  const State lifted = reducer.lift(Halide::Param<>(type));
  check("lift", lifted);
  check("combine", reducer.combine(lifted, lifted));
  types_of({reducer.finish(lifted, 1)});
}

// Two ways to reduce the same values. They are compared by their results, because equal results
// need not have equal states.
struct Law {
  const char* broken;
  const char* left_text;  // {0}, {1} and {2} are the values
  const char* right_text;
  State left, right;
  int count;
};

std::vector<Law> laws_of(const Reducer& reducer, const std::array<Expr, 3>& values,
                         const State& by_kernel) {
  const auto& join = reducer.combine;
  const State& none = reducer.identity;
  const State a = reducer.lift(values[0]);
  const State b = reducer.lift(values[1]);
  const State c = reducer.lift(values[2]);
  const char* const identity = "identity is not an identity of combine";
  const char* const pair = "combine({0}, {1})";
  return {
      {"combine is not commutative", pair, "combine({1}, {0})", join(a, b), join(b, a), 2},
      {"combine is not associative", "combine(combine({0}, {1}), {2})",
       "combine({0}, combine({1}, {2}))", join(join(a, b), c), join(a, join(b, c)), 3},
      {identity, "combine(identity, {0})", "{0} alone", join(none, a), a, 1},
      {identity, "combine({0}, identity)", "{0} alone", join(a, none), a, 1},
      {identity, "combine(combine(identity, {0}), {1})", pair, join(join(none, a), b), join(a, b),
       2},
      // Lanes and chunks that get no row meet like this.
      {identity, "combine(combine(identity, identity), {0})", "{0} alone",
       join(join(none, none), a), a, 1},
      {"kernel was miscompiled, which is a fault in Segfold", "the kernel's fold of {0}, {1}, {2}",
       "a scalar fold", by_kernel, join(join(join(none, a), b), c), 3},
  };
}

Expr agree(const Expr& a, const Expr& b) {
  if (!a.type().is_float()) return a == b;
  const Expr tolerance = cast(a.type(), Expr(a.type().bits() == 64 ? 1e-9 : 1e-4));
  const Expr near =
      is_finite(a) && is_finite(b) && abs(a - b) <= tolerance * max(1, max(abs(a), abs(b)));
  return a == b || near || (is_nan(a) && is_nan(b));
}

Halide::Buffer<double> samples_of(Halide::Type type) {
  Halide::Buffer<double> samples(kSampleCount);
  for (int i = 0; i < kSampleCount; ++i) {
    const double value = type.is_float() ? kSamples[i] : static_cast<int>(kSamples[i]);
    samples(i) = type.is_uint() ? std::abs(value) : value;
  }
  return samples;
}

// The states that a kernel's loop gives for every triple of samples: column i of item j + 10 k.
// It is the fold, the schedule and the lowering of the real kernels, compiled for this machine.
State fold_triples(const Reducer& reducer, Halide::Type type, Halide::Buffer<double> samples,
                   const Expr& column, const Expr& item) {
  const Halide::ImageParam values(Halide::Float(64), 1);
  const auto read = [&](const Expr& x, const Expr& row, const Expr& pair) {
    const Expr which = mux(row, {x, pair, pair / kSampleCount}) % kSampleCount;
    return reducer.lift(cast(type, values(which)));
  };
  const Halide::Target host = Halide::get_host_target();
  const int bytes = gen::bytes_of(reducer);
  const auto schedule = gen::cpu_schedule({.tile = 4 * bytes}, {.state_bytes = bytes}, host);
  gen::Fold fold =
      gen::fold({reducer, 3,
                 [](const Expr&) {
                   return gen::Range{0, 3};
                 },
                 read, [](const State& state, const Expr&, const Expr&) { return state; }},
                schedule->lanes());
  schedule->fold(fold);

  std::vector<const void*> arguments = {samples.raw_buffer()};
  State state;
  for (const Expr& value : reducer.identity) {
    Halide::Buffer<> plane(value.type(), kSampleCount, kSampleCount * kSampleCount);
    arguments.push_back(plane.raw_buffer());
    state.push_back(plane(column, item));  // which keeps the plane
  }
  gen::run_here(gen::lower_kernel(fold.output, {values}, "fold_triples", host), arguments);
  return state;
}

void check_reducer(const Reducer& reducer, Halide::Type type) {
  check_form(reducer, type);
  const Halide::Buffer<double> samples = samples_of(type);
  const Halide::Var i, j, k;
  const std::vector<Law> laws =
      laws_of(reducer, {cast(type, samples(i)), cast(type, samples(j)), cast(type, samples(k))},
              fold_triples(reducer, type, samples, i, j + kSampleCount * k));

  std::vector<Expr> outputs;
  for (const Law& law : laws) {
    const Expr left = cast(type, reducer.finish(law.left, law.count));
    const Expr right = cast(type, reducer.finish(law.right, law.count));
    for (const Expr& output : {agree(left, right), left, right}) {
      outputs.push_back(Halide::cast<double>(output));
    }
  }
  Halide::Func sides;
  sides(i, j, k) = Halide::Tuple(outputs);
  const Halide::Realization results =
      sides.realize({kSampleCount, kSampleCount, kSampleCount},
                    Halide::get_host_target().with_feature(Halide::Target::StrictFloat));

  for (size_t number = 0; number < laws.size(); ++number) {
    const Law& law = laws[number];
    const auto output = [&](size_t which) { return results[3 * number + which].as<double>(); };
    output(0).for_each_element([&](int a, int b, int c) {
      if (output(0)(a, b, c) != 0) return;
      const auto text = [&](const char* form) {
        return fmt::format(fmt::runtime(form), samples(a), samples(b), samples(c));
      };
      fail("the reducer's {}: {} finishes as {:.9g}, but {} as {:.9g}", law.broken,
           text(law.left_text), output(1)(a, b, c), text(law.right_text), output(2)(a, b, c));
    });
  }
}

}  // namespace

MakeReducer load_reducer(const fs::path& library, const std::set<core::Type>& types) {
  void* handle = dlopen(fs::absolute(library).c_str(), RTLD_NOW);
  if (handle == nullptr) fail("cannot load the reducer: {}", dlerror());
  const auto make =
      reinterpret_cast<MakeReducer>(dlsym(handle, "_ZN7segfold12make_reducerEN6Halide4TypeE"));
  if (make == nullptr)
    fail("the reducer's file must define segfold::Reducer segfold::make_reducer(Halide::Type)");
  for (const core::Type element : types) {
    const Halide::Type type = gen::Elements(element, 0, false).value_type();
    check_reducer(make(type), type);
  }
  return make;
}

MakeReducer keep_reducer(const fs::path& source, const fs::path& library,
                         const std::set<core::Type>& types) {
  if (fs::exists(library)) return load_reducer(library, {});
  const TemporaryFolder folder;
  compile_reducer(source, folder / "reducer.so", folder / "reducer.d", library);
  const MakeReducer make = load_reducer(folder / "reducer.so", types);
  save(library, load(folder / "reducer.so"));
  return make;
}

}  // namespace segfold::build
