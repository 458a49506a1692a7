// Calls each kernel of CMakeLists.txt, and checks it against a plain loop or a known answer.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <random>
#include <segfold/segfold.hpp>

#include "any_row.hpp"
#include "least.hpp"
#include "logsumexp.hpp"
#include "matches.hpp"
#include "max_1024.hpp"
#include "max_16x16.hpp"
#include "max_256.hpp"
#include "max_64x32.hpp"
#include "max_fixed.hpp"
#include "max_float.hpp"
#include "ranks.hpp"
#include "sumsq.hpp"
#include "variance.hpp"

namespace {

namespace kernels = segfold::kernels;
using segfold::Shape;
using Floats = std::vector<float>;
using Ints = std::vector<int>;

constexpr int kRows = 128;

void check(const char* name, bool right) {
  if (!right) throw std::runtime_error(std::string(name) + ": a wrong result");
  std::cout << name << ": ok\n";
}

// float16 has no standard C++20 type. These serve normal numbers, and drop the low bits.
segfold::Float16 to_half(float value) {
  int exponent = 0;
  const float fraction = std::frexp(std::max(std::abs(value), 0x1p-14F), &exponent);
  const int bits = (exponent + 13) * 1024 + static_cast<int>(fraction * 2048);
  return {static_cast<uint16_t>(bits + (value < 0 ? 0x8000 : 0))};
}

template <class T>
std::vector<T> stored_as(const Floats& values) {
  if constexpr (std::is_same_v<T, float>) {
    return values;
  } else {
    std::vector<T> halves(values.size());
    std::transform(values.begin(), values.end(), halves.begin(), to_half);
    return halves;
  }
}

Floats normal_values(size_t count) {
  std::mt19937 engine(count);
  std::normal_distribution<float> normal(1, 10);
  Floats values(count);
  for (float& value : values) value = normal(engine);
  return values;
}

Ints sorted_ids(int segments) {
  std::mt19937 engine(segments);
  Ints ids(kRows);
  for (int& id : ids) id = static_cast<int>(engine() % segments);
  std::replace(ids.begin(), ids.end(), 1, 2);  // leaves one segment empty
  std::sort(ids.begin(), ids.end());
  return ids;
}

// kernel(data, ids, out)
template <class T>
void check_max(const char* name, const auto& kernel, const Shape& in, const Shape& out,
               const Ints& ids) {
  const size_t width = in.elements() / kRows;
  const Floats values = normal_values(in.elements());
  Floats expected(out.elements(), -65504);
  for (size_t i = 0; i < values.size(); ++i) {
    float& greatest = expected[ids[i / width] * width + i % width];
    greatest = std::max(greatest, values[i]);
  }
  const std::vector<T> data = stored_as<T>(values);
  std::vector<T> result(out.elements());
  kernel(segfold::Tensor(data, in), ids, segfold::MutableTensor(result, out));
  const auto bytes = [](const std::vector<T>& all) {
    return std::string(reinterpret_cast<const char*>(all.data()), all.size() * sizeof(T));
  };
  check(name, bytes(result) == bytes(stored_as<T>(expected)));
}

template <class Arguments>
auto by_name(void (*kernel)(const Arguments&)) {
  return [kernel](const auto& data, const Ints& ids, const auto& out) {
    kernel({.data = data, .ids = ids, .out = out});
  };
}

void check_segment_max() {
  using Half = segfold::Float16;
  check_max<Half>("max_256", by_name(kernels::max_256), {kRows, 256}, {5, 256}, sorted_ids(5));
  check_max<Half>("max_16x16", by_name(kernels::max_16x16), {kRows, 16, 16}, {6, 16, 16},
                  sorted_ids(6));
  check_max<Half>("max_1024", by_name(kernels::max_1024), {kRows, 1024}, {4, 1024}, sorted_ids(4));
  check_max<Half>("max_64x32", by_name(kernels::max_64x32), {kRows, 64, 32}, {9, 64, 32},
                  sorted_ids(9));

  const auto into_8 = [](const auto& data, const Ints& ids, const auto& out) {
    kernels::max_float({.data = data, .ids = ids, .num_segments = 8, .out = out});
  };
  check_max<float>("max_float", into_8, {kRows, 256}, {8, 256}, sorted_ids(8));

  Ints in_file;  // as in ids.npy
  int id = 0;
  for (const int rows : {20, 1, 43, 0, 30, 9, 25}) in_file.insert(in_file.end(), rows, id++);
  const auto without_ids = [](const auto& data, const Ints&, const auto& out) {
    kernels::max_fixed({.data = data, .out = out});
  };
  check_max<float>("max_fixed", without_ids, {kRows, 1024}, {7, 1024}, in_file);
}

void check_least() {
  Floats data(60);
  std::iota(data.begin(), data.end(), 0.0F);
  const Ints ids = {3, 0, 1, -1};
  Floats out(60);
  Floats expected(data.begin() + 15, data.begin() + 45);
  expected.insert(expected.end(), 15, FLT_MAX);
  expected.insert(expected.end(), data.begin(), data.begin() + 15);
  const auto least = [&](const Shape& shape) {
    kernels::least({.data = {data, shape}, .ids = ids, .num_segments = 4, .out = {out, shape}});
  };
  least({4, 5, 3});
  check("least", out == expected);

  Floats stock(60);
  segfold::unsorted_segment_min({data, {4, 5, 3}}, ids, 4, {stock, {4, 5, 3}});
  check("the stock library", stock == expected);

  try {
    least({4, 3, 5});
  } catch (const segfold::Error& error) {
    return check(error.what(), error.status() == SEGFOLD_INVALID_ARGUMENT);
  }
  check("a wrong shape", false);
}

void check_dense() {
  const std::array<bool, 6> flags = {true, true, true, false, false, false};
  std::array<bool, 3> rows{};
  kernels::any_row({.out = rows, .x = {flags, {3, 2}}});
  check("any_row", rows == std::array{true, true, false});

  const Ints a = {1, 20, 5};
  const Ints b = {2, 20, 5};
  Ints count(1);
  kernels::matches({.a = a, .b = b, .out = count});
  check("matches", count[0] == 2);

  const Ints table = {0, 3, 9, 9, 10, 1, 2, 3, 4, 5};
  const Ints values = {2, 4, 9, 0, 2, 6};
  Ints places(6);
  kernels::ranks({.out = {places, {2, 3}}, .sorted = {table, {2, 5}}, .values = {values, {2, 3}}});
  check("ranks", places == Ints{1, 2, 4, 0, 2, 5});
}

bool near(const Floats& result, const Floats& expected) {
  return std::equal(result.begin(), result.end(), expected.begin(), [](float a, float b) {
    return a == b || std::abs(a - b) <= 1e-5 * std::abs(a);
  });
}

void check_reducers() {
  constexpr size_t kWidth = 64;
  const Floats data = normal_values(kRows * kWidth);
  Ints ids = sorted_ids(5);
  std::shuffle(ids.begin(), ids.end(), std::mt19937(kRows));
  Floats expected(5 * kWidth);
  for (size_t i = 0; i < data.size(); ++i) {
    expected[ids[i / kWidth] * kWidth + i % kWidth] += data[i] * data[i];
  }
  Floats squares(expected.size());
  kernels::sumsq(
      {.data = {data, {kRows, 64}}, .ids = ids, .num_segments = 5, .out = {squares, {5, 64}}});
  check("sumsq", near(squares, expected));

  // exp(1000) is far past float32.
  const Floats scores = {1000, 1000, -1000, 0, 1};
  const Ints offsets = {0, 3, 3, 5};
  Floats totals(3);
  kernels::logsumexp({.data = scores, .offsets = offsets, .out = totals});
  check("logsumexp",
        near(totals, {1000 + std::log(2.0F), -INFINITY, std::log(1 + std::exp(1.0F))}));

  // Two segments: 1 and 3, and then 1 to 100.
  Floats values(102, 1);
  values[1] = 3;
  std::iota(values.begin() + 2, values.end(), 1.0F);
  Ints owners(102, 1);
  owners[0] = owners[1] = 0;
  Floats spreads(2);
  kernels::variance({.data = values, .ids = owners, .num_segments = 2, .out = spreads});
  check("variance", near(spreads, {1, 833.25}));
}

}  // namespace

int main() try {
  check_segment_max();
  check_least();
  check_dense();
  check_reducers();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
