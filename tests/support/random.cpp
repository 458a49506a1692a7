#include "tests/support/random.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace segfold::test {
namespace {

uint64_t sign_bit(DLDataType type) { return uint64_t{1} << (type.bits - 1U); }

uint64_t infinity_bits(DLDataType type) {
  const unsigned wide = type.bits == 32 ? 23 : 52;
  const unsigned narrow = type.code == kDLBfloat ? 7 : 10;
  return sign_bit(type) - (uint64_t{1} << (type.bits == 16 ? narrow : wide));
}

}  // namespace

Extents Random::permutation(int64_t count) {
  Extents order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), engine_);
  return order;
}

uint64_t Random::edge_bits(DLDataType type) {
  const uint64_t sign = sign_bit(type);
  const uint64_t side = one_in(2) ? sign : 0;
  if (!is_float(type)) return side | pick(std::array<uint64_t, 4>{0, 1, sign - 2, sign - 1});
  const uint64_t infinity = infinity_bits(type);
  return side | pick(std::array<uint64_t, 8>{0, 0, 1, sign - infinity - 1, infinity - 1, infinity,
                                             infinity + 1, sign - 1});
}

HostTensor Random::anything(DLDataType type, const Extents& shape, int64_t rarity) {
  HostTensor result(type, shape);
  const uint64_t sign = sign_bit(type);
  const uint64_t bound = is_float(type) ? infinity_bits(type) : sign;
  for (int64_t i = 0; i < result.size(); ++i) {
    const uint64_t bits = engine_();
    const uint64_t ordinary = ((bits >> 1U) % bound) | (bits % 2 * sign);
    result.set_bits(i, one_in(rarity) ? edge_bits(type) : ordinary);
  }
  return result;
}

HostTensor Random::normal(DLDataType type, const Extents& shape, double mean, double deviation) {
  std::normal_distribution<double> distribution(mean, deviation);
  return tabulate(type, shape, [&](int64_t) { return distribution(engine_); });
}

HostTensor Random::integers(DLDataType type, const Extents& shape, int64_t least, int64_t most) {
  return tabulate(type, shape, [&](int64_t) { return least + below(most - least + 1); });
}

// Odd integers never multiply to 0, and floats near 1 stay in range. Each sign counts.
HostTensor Random::factors(DLDataType type, const Extents& shape, int64_t length) {
  if (!is_float(type)) {
    HostTensor result(type, shape);
    for (int64_t i = 0; i < result.size(); ++i) result.set_bits(i, engine_() | 1U);
    return result;
  }
  const double spread = 1.0 / static_cast<double>(length + 1);
  return tabulate(type, shape, [&](int64_t) {
    const double magnitude = 1 + (spread * (fraction() - 0.5));
    return one_in(2) ? magnitude : -magnitude;
  });
}

HostTensor Random::data_for(Reducer reducer, DLDataType type, const Extents& shape,
                            int64_t length) {
  const int64_t rarity = 4 * (length + 1);
  if (reducer == Reducer::prod) return factors(type, shape, length);
  if (reducer == Reducer::min || reducer == Reducer::max || !is_float(type)) {
    return anything(type, shape, rarity);
  }
  // A row could hide in the error bound of a long sum, but whole numbers must add up exactly.
  if (length > 100) return integers(type, shape, -3, 3);
  return tabulate(type, shape, [&](int64_t) -> Number {
    return one_in(4 * rarity) ? from_bits(type, edge_bits(type)) : (fraction() * 20) - 9;
  });
}

HostTensor Random::truths(DLDataType type, const Extents& shape, bool rare, int64_t rarity) {
  HostTensor result(type, shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    result.set_bits(i, one_in(rarity) == rare ? 1 + below(255) : 0);
  }
  return result;
}

HostTensor sorted(const HostTensor& tensor) {
  HostTensor result(tensor.type(), tensor.shape());
  const int64_t length = tensor.shape().back();
  std::vector<std::pair<Number, uint64_t>> row(length);
  for (int64_t start = 0; start < tensor.size(); start += length) {
    for (int64_t i = 0; i < length; ++i) row[i] = {tensor.get(start + i), tensor.bits(start + i)};
    const auto nans = std::partition(row.begin(), row.end(),
                                     [](const auto& entry) { return !std::isnan(entry.first); });
    std::sort(row.begin(), nans, [](const auto& a, const auto& b) { return a.first < b.first; });
    for (int64_t i = 0; i < length; ++i) result.set_bits(start + i, row[i].second);
  }
  return result;
}

}  // namespace segfold::test
