#include "tests/contract/training.hpp"

#include <algorithm>
#include <numeric>

namespace segfold::test {
namespace {

using reference::is_backward;

Extents joined(std::initializer_list<Extents> parts) {
  Extents all;
  for (const Extents& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

MATCHER(is_same_number, "") {
  const auto [a, b] = arg;
  return a == b || (std::isnan(a) && std::isnan(b));
}

bool adds(Reducer reducer) { return reducer == Reducer::sum || reducer == Reducer::mean; }

DLDataType widest(DLDataType integer) { return highest(integer) > INT64_MAX ? kU64 : kI64; }

DLDataType any_type(segfold_operator op, Random& random) {
  const Reducer reducer = reference::reducer_of(op);
  if (random.one_in(2)) return kF32;
  if (is_backward(op) || reducer == Reducer::softmax || reducer == Reducer::log_softmax)
    return random.pick(kFloats);
  return (adds(reducer) || reducer > Reducer::mean) && random.one_in(8) ? kBool
                                                                        : random.pick(kNumeric);
}

// Small numbers with ties and zeros, whose sums and products stay in range.
HostTensor any_data(Reducer reducer, DLDataType type, const Extents& shape, Random& random) {
  if (type.code == kDLBool) return random.truths(type, shape, true, 2);
  if (!is_float(type)) {
    const bool as_float =
        (reducer >= Reducer::mean && reducer <= Reducer::logsumexp) || is_quantile(reducer);
    return as_float ? random.integers(type, shape, 0, 100) : random.anything(type, shape);
  }
  const int64_t rarity = random.pick(std::array{6, 100, 1 << 30});
  return tabulate(type, shape, [&](int64_t i) -> Number {
    if (random.one_in(rarity)) return kNan;
    if (reducer == Reducer::prod) return i % 97 == 0 ? 0 : 1 + (random.below(9) - 4) / 64.0L;
    return (random.below(65) - 32) / 8.0L;
  });
}

HostTensor any_integers(const Extents& shape, int64_t least, int64_t most, Random& random) {
  DLDataType type = random.one_in(2) ? kI32 : random.pick(kIntegers);
  if (highest(type) < most) type = kI64;
  return random.integers(type, shape, std::max<Number>(least, lowest(type)), most);
}

}  // namespace

std::vector<segfold_operator> segment_operators() {
  std::vector<segfold_operator> all;
  for (int op = 1; segfold_operator_name(op) != nullptr; ++op) {
    if (reference::has_segments(op)) all.push_back(static_cast<segfold_operator>(op));
  }
  return all;
}

Problem TrainingTest::any_forward(Form form, Reducer reducer, DLDataType type, const Sizes& sizes) {
  const auto some_axes = [&] {
    return random.one_in(4) ? random.pick(std::array<Extents, 4>{{{2}, {4}, {2, 2}, {0}}})
                            : Extents{};
  };
  const Extents batches = some_axes();
  const Extents outer = reducer == Reducer::sizes ? Extents{} : some_axes();
  const bool gathers = form != Form::unsorted && sizes.rows > 0 && random.one_in(3);
  Extents rows = {sizes.rows};
  if (form == Form::unsorted && sizes.rows % 2 == 0 && random.one_in(4)) rows = {2, sizes.rows / 2};
  const Extents positions = joined({batches, gathers ? Extents{sizes.rows + 3} : rows});
  if (reducer == Reducer::gather) rows = {sizes.segments};
  const Extents row = sizes.width == 1 && random.one_in(2) ? Extents{} : Extents{sizes.width};
  const Extents shape = joined({batches, outer, rows, row});

  Problem problem{operator_of(form, reducer), {any_data(reducer, type, shape, random)}};
  if (form != Form::csr && reducer != Reducer::gather) problem.num_segments = sizes.segments;
  const HostTensor keys = form == Form::csr ? any_integers(joined({batches, {sizes.segments + 1}}),
                                                           0, positions.back(), random)
                                            : any_integers(positions, -1, sizes.segments, random);
  problem.inputs.push_back(form == Form::unsorted || keys.size() == 0 ? keys : sorted(keys));
  if (gathers) problem.inputs.push_back(any_integers(positions, 0, sizes.rows - 1, random));
  if (reducer == Reducer::sizes) problem.inputs.erase(problem.inputs.begin());
  problem.batch_dims = std::ssize(batches);
  if (!outer.empty()) {
    problem.axis = std::ssize(batches) + std::ssize(outer);
    if (random.one_in(2)) problem.axis -= std::ssize(shape);
  }
  add_options(problem, positions);
  return problem.dropping();
}

void TrainingTest::add_options(Problem& problem, const Extents& positions) {
  const Reducer reducer = reference::reducer_of(problem.op);
  const DLDataType type = problem.inputs[0].type();
  problem.count_type = random.pick(kIndexTypes);
  problem.options.threads = 1 + static_cast<int>(random.below(3));
  problem.options.skip_nan = reducer < Reducer::sizes && random.one_in(3);
  if ((reducer <= Reducer::last || is_quantile(reducer)) && random.one_in(3))
    problem.options.empty_value = 1;
  if (reducer == Reducer::var || reducer == Reducer::stddev) problem.options.ddof = random.below(3);
  if (reducer == Reducer::quantile) problem.options.q = random.pick(std::array{0.0, 0.3, 0.9, 1.0});
  problem.options.exclusive = reducer == Reducer::cumsum && random.one_in(2);
  problem.options.reverse = reducer == Reducer::cumsum && random.one_in(2);
  if (reducer == Reducer::prod && random.one_in(3))
    problem.out_type = is_float(type) ? kF64 : widest(type);
  if (!adds(reducer)) return;
  if (reducer == Reducer::sum && !is_float(type) && random.one_in(2))
    problem.out_type = widest(type);
  if (random.one_in(5)) problem.out_type = type.bits <= 16 && random.one_in(2) ? kF32 : kF64;
  if (!random.one_in(2)) return;
  const DLDataType out = problem.blank_outputs()[0].type();
  const DLDataType weights = is_float(out) && out.bits == 16 && random.one_in(2) ? kF32 : out;
  problem.weights = random.integers(weights, positions, weights.code == kDLUInt ? 0 : -1, 3);
}

Problem TrainingTest::any_call(segfold_operator op, std::optional<DLDataType> type,
                               std::optional<Sizes> sizes) {
  const Sizes some{random.pick(std::array{0, 1, 7, 40, 40, 150}),
                   random.pick(std::array{0, 1, 1, 1, 3, 4, 4, 9, 37}),
                   random.pick(std::array{0, 1, 5, 5, 20})};
  Problem problem = any_forward(reference::form_of(op), reference::reducer_of(op),
                                type.value_or(any_type(op, random)), sizes.value_or(some));
  if (!is_backward(op)) return problem;
  const HostTensor out = problem.blank_outputs()[0];
  return backward_of(problem, random.integers(out.type(), out.shape(), -9, 9));
}

Problem TrainingTest::backward_of(const Problem& forward, const HostTensor& upstream) {
  Problem problem = forward.dropping();
  problem.op = operator_of(reference::form_of(forward.op), reference::reducer_of(forward.op), true);
  problem.result = compute(forward)[0];
  problem.upstream = upstream;
  return problem;
}

void TrainingTest::expect_in_every_way(Reducer reducer, const HostTensor& data,
                                       const Extents& lengths, const Numbers& expected,
                                       const Options& options, const Numbers& upstream) {
  Extents ids;
  Extents offsets = {0};
  for (const int64_t length : lengths) {
    ids.insert(ids.end(), length, std::ssize(offsets) - 1);
    offsets.push_back(offsets.back() + length);
  }
  ids.resize(data.shape()[0], std::ssize(lengths));  // any further rows are dropped
  for (const Way way : kWays) {
    const Extents& keys = way.form == Form::csr ? offsets : ids;
    Problem problem{.op = operator_of(way.form, reducer),
                    .inputs = {data, tensor(kI32, Numbers(keys.begin(), keys.end()))},
                    .num_segments = std::ssize(lengths),
                    .options = options};
    if (way.gather)
      problem.inputs.push_back(tabulate(kI64, {std::ssize(ids)}, [](int64_t i) { return i; }));
    if (!upstream.empty())
      problem =
          backward_of(problem, tensor(data.type(), problem.blank_outputs()[0].shape(), upstream));
    const Outputs found = compute(problem);
    EXPECT_THAT(found[0].values(), testing::Pointwise(is_same_number(), expected))
        << problem.describe();
    expect_reference(problem);
  }
}

}  // namespace segfold::test
