// Turns a fuzzer's bytes into decisions. Zeros, and running out, give the ordinary choice.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>

namespace segfold::fuzz {

class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : rest_(bytes) {}

  uint8_t byte() {
    if (rest_.empty()) return 0;
    const uint8_t next = rest_.front();
    rest_ = rest_.subspan(1);
    return next;
  }

  int below(int count) { return byte() % count; }
  bool coin() { return below(2) == 1; }

  // Rare enough that most random calls have no fault or one, and so get past the first checks.
  bool rarely() { return byte() >= 253; }

  template <class T>
  T one_of(std::initializer_list<T> values) {
    return values.begin()[below(static_cast<int>(values.size()))];
  }

  // A number at or beside a boundary that some check must get right.
  int64_t edge() {
    constexpr int64_t kOne = 1;
    const auto base =
        static_cast<uint64_t>(one_of<int64_t>({0, 8, kOne << 16, kOne << 31, kOne << 32, kOne << 61,
                                               kOne << 62, std::numeric_limits<int64_t>::max()}));
    const uint64_t beside = base + static_cast<uint64_t>(below(3)) - 1;
    return static_cast<int64_t>(coin() ? -beside : beside);
  }

  int64_t small_or_edge(int count) { return rarely() ? edge() : below(count); }

 private:
  std::span<const uint8_t> rest_;
};

}  // namespace segfold::fuzz
