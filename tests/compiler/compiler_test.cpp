// What lowering adds to Halide: right tuple updates, and the directives that it lacks.
#include "generators/compiler/compiler.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "generators/algorithms/dense.hpp"
#include "generators/compiler/store.hpp"

namespace segfold::gen {
namespace {

using Halide::Expr;

// Sums of 1, 2, 3 or 4 times the value, kept in disguise: each step of the disguise adds one
// value's magnitude to another. That is a lawful reducer, in which every new value may read every
// old one.
Reducer disguised_sums(std::mt19937& random) {
  const std::array types = {Halide::Float(32), Halide::Float(64), Halide::Int(32), Halide::Int(64)};
  const size_t size = 2 + random() % 3;
  State zeros;
  while (zeros.size() < size) zeros.push_back(cast(types.at(random() % types.size()), 0));
  std::vector<std::pair<size_t, size_t>> steps(1 + random() % 3);
  for (auto& [to, from] : steps) {
    to = random() % size;
    from = (to + 1 + random() % (size - 1)) % size;
  }
  const auto disguise = [=](State s) {
    for (const auto& [to, from] : steps) s[to] += cast(s[to].type(), abs(s[from]));
    return s;
  };
  const auto reveal = [=](State s) {
    for (const auto& [to, from] : Halide::Internal::reverse_view(steps)) {
      s[to] -= cast(s[to].type(), abs(s[from]));
    }
    return s;
  };
  const auto lift = [=](const Expr& x) {
    State s = zeros;
    for (int i = 0; Expr & value : s) value = cast(value.type(), x * ++i);
    return disguise(s);
  };
  const auto combine = [=](const State& a, const State& b) {
    State s = reveal(a);
    for (size_t i = 0; i < size; ++i) s[i] += reveal(b)[i];
    return disguise(s);
  };
  const auto finish = [=](const State& state, const Expr&) {
    Expr total = 0;
    for (const Expr& value : reveal(state)) total += Halide::cast<int32_t>(value);
    return total;
  };
  return {zeros, lift, combine, finish};
}

TEST(Tuples, RandomCoupledReducersAgreeWithAScalarFold) {
  constexpr int kLength = 43, kItems = 3;
  const Halide::Target host = Halide::get_host_target();
  std::mt19937 random(13);
  for (int trial = 0; trial < 12; ++trial) {
    const Reducer reducer = disguised_sums(random);
    const int bytes = bytes_of(reducer);
    const std::array<Knobs, 4> schedules = {
        {{}, {.tile = 8 * bytes}, {.tile = 64 * bytes, .in_cache = 1}, {.lanes = 4}}};
    const Knobs& knobs = schedules.at(trial % schedules.size());
    const int width = knobs.lanes > 1 ? 1 : 19;
    Halide::Buffer<int32_t> data(width, kLength, kItems), result(width, kItems);
    data.for_each_value([&](int32_t& value) { value = static_cast<int32_t>(random() % 41) - 20; });

    const Halide::ImageParam input(Halide::Int(32), 3);
    const auto schedule = cpu_schedule(knobs, {.state_bytes = bytes}, host);
    Fold folded =
        fold(reduce_axis(reducer, {input.dim(1).extent(), Expr(), 0}, input), schedule->lanes());
    folded.output.bound(folded.x, 0, width);
    schedule->fold(folded);
    run_here(lower_kernel(folded.output, {input}, "coupled", host, {.strict_floats = trial < 8}),
             {data.raw_buffer(), result.raw_buffer()});

    const int size = static_cast<int>(reducer.identity.size());
    Halide::Buffer<int32_t> expected(width, kItems);
    expected.fill(0);
    data.for_each_element([&](int x, int row, int item) {
      expected(x, item) += data(x, row, item) * size * (size + 1) / 2;
    });
    EXPECT_TRUE(std::equal(result.begin(), result.end(), expected.begin())) << "trial " << trial;
  }
}

TEST(Tuples, AnUpdateInPlaceReadsOnlyOldValuesInEverySpecialization) {
  const Halide::Param<int32_t> steps;
  const Halide::Var x;
  const Halide::RDom step(0, steps);
  Halide::Func pair;
  pair(x) = {1.0F, 0.0F};
  pair(x) = {pair(x)[0] + pair(x)[1] + 0.0F * step, pair(x)[0] * 1.0F};
  pair.update().specialize(steps == 10).vectorize(x, 4, Halide::TailStrategy::GuardWithIf);
  const Lowered kernel = lower_kernel(pair, {steps}, "fibonacci", Halide::get_host_target());
  for (const auto& [count, expected] : {std::pair(9, 34.0F), std::pair(10, 55.0F)}) {
    Halide::Buffer<float> next(5), last(5);
    run_here(kernel, {&count, next.raw_buffer(), last.raw_buffer()});
    EXPECT_TRUE(last.all_equal(expected)) << count;
  }
}

// The lowered code of the variant's main stage, or its source if it is for a GPU.
std::string main_code(const VariantSpec& variant) {
  const Context context{stock_target(variant.backend), {}};
  LoweredTable table{"k", context.target};
  table.kernels.add(generate({variant, stages_of(variant).front(), context}, "k"));
  const Compiled compiled = compile(table);
  std::ostringstream text;
  text << compiled.module;
  return compiled.gpu_sources.empty() ? text.str() : compiled.gpu_sources.front();
}

int occurrences(const std::string& text, const std::string& word) {
  return static_cast<int>(Halide::Internal::split_string(text, word).size()) - 1;
}

TEST(Directives, EveryStockVariantThatAsksForAPrefetchHasOne) {
  int asking = 0;
  for (const core::Family family : {core::Family::sum, core::Family::truth}) {
    const Selection selection{core::Backend::avx2, family, parse_types("float32,bool")};
    for (VariantSpec variant : read_table(stock_table(), selection)) {
      if (variant.knobs.prefetch == 0) continue;
      ++asking;
      const int with = occurrences(main_code(variant), "llvm.prefetch");
      variant.knobs.prefetch = 0;  // a scatter of one column still fetches its next block
      EXPECT_GT(with, occurrences(main_code(variant), "llvm.prefetch")) << variant.name;
    }
  }
  EXPECT_GT(asking, 10);
}

TEST(Directives, UnrollingRepeatsAGpuThreadsLoads) {
  const auto loads = [](int unroll) {
    const VariantSpec variant{.backend = core::Backend::opencl,
                              .family = core::Family::sum,
                              .types = core::info(core::Type::f32).bit(),
                              .knobs = {.unroll = unroll, .chunk = 64}};
    return occurrences(main_code(variant), "_data");
  };
  EXPECT_GT(loads(4), loads(1));
  EXPECT_GE(loads(8), loads(4) + 4);
}

// out = scale * in + shift, with the arguments in the order that `order` gives. Each call makes
// other names.
Lowered affine(const std::vector<int>& order, float shift, int alignment = 4) {
  Halide::ImageParam in(Halide::Float(32), 1);
  const Halide::Param<float> scale, unused;
  in.set_host_alignment(alignment);
  const Halide::Var x;
  Halide::Func out;
  out(x) = scale * in(x) + shift;
  const std::vector<Halide::Argument> known = {in, scale, unused};
  std::vector<Halide::Argument> arguments;
  for (const int place : order) arguments.push_back(known[place]);
  return lower_kernel(out, arguments, "affine", Halide::get_host_target());
}

TEST(Twins, AreCompiledOnceAndTakeTheirOwnArguments) {
  DistinctKernels kernels;
  const std::string first = kernels.add(affine({0, 1}, 1));
  EXPECT_EQ(kernels.add(affine({0, 1}, 1)), first);
  EXPECT_NE(kernels.add(affine({2, 1, 0}, 1)), first);
  ASSERT_EQ(kernels.all().size(), 1);

  const Halide::Module module = module_of(kernels.generate(), "twins", Halide::get_host_target());
  Halide::Buffer<float> in(3), out(3);
  in.fill(2);
  const void* const context = nullptr;
  const float unused = 100, scale = 5;
  const std::vector<const void*> arguments = {&context, &unused, &scale, in.raw_buffer(),
                                              out.raw_buffer()};
  Halide::Internal::JITModule(module, module.functions().back()).argv_function()(arguments.data());
  EXPECT_TRUE(out.all_equal(11));
}

TEST(Twins, DifferInNothingThatChangesCode) {
  DistinctKernels kernels;
  kernels.add(affine({0, 1}, 1e-9F));
  kernels.add(affine({0, 1}, 2e-9F));
  kernels.add(affine({0, 1}, 1e-9F, 64));
  EXPECT_EQ(kernels.all().size(), 3);
}

TEST(Store, CompilesOnlyWhatItLacksAndLinksOnlyWhatIsAskedFor) {
  namespace fs = std::filesystem;
  fs::remove_all("store");
  // How many kernels have been compiled in all, and how many the linked object holds.
  const auto build = [](const std::vector<float>& shifts) {
    LoweredTable table{"table", Halide::get_host_target()};
    for (const float shift : shifts) table.kernels.add(affine({0, 1}, shift));
    write_through_store(table, "store", ".");
    int compiled = 0;
    for (const fs::path& file : fs::recursive_directory_iterator("store"))
      compiled += occurrences(file.filename(), "affine_");
    // NOLINTNEXTLINE(bugprone-command-processor)
    EXPECT_EQ(std::system("ld -r -o table.o @table.objects && nm table.o > table.names"), 0);
    const std::vector<char> names = Halide::Internal::read_entire_file("table.names");
    return std::pair(compiled, occurrences({names.begin(), names.end()}, "_argv"));
  };
  EXPECT_EQ(build({1, 2, 1}), std::pair(2, 2));
  EXPECT_EQ(build({2, 1}), std::pair(2, 2));
  EXPECT_EQ(build({3, 1}), std::pair(3, 2));
  EXPECT_EQ(build({}), std::pair(3, 0));
}

}  // namespace
}  // namespace segfold::gen
