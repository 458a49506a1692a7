// A registry, indexed for dispatch on this machine.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "runtime/schema/registry.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::core {

using Variants = std::span<const Variant* const>;

// The causes that only the ids' values show.
struct IdSample {
  int64_t hot = 0;
  int64_t runs = 0;
};

// Bytes. These are for a machine that is not known.
struct Caches {
  int64_t second = 512 << 10;
  int64_t third = 32 << 20;
};
Caches machine_caches();

// What the value of each Cause follows from, for one call.
struct Causes {
  int64_t width = 1;
  int64_t rows = 0;
  int64_t length = 0;
  int64_t segments = 0;
  bool unsorted = false;
  bool indexed = false;
  bool dense = true;
  bool aligned = false;
  bool relaxed = false;
  bool counted = false;
  bool labelled = false;
  int64_t hot = 0;
  int64_t runs = 0;
  int64_t threads = 1;
  bool strided = false;
  Caches caches{};

  [[nodiscard]] int64_t value(Cause cause, const Variant& variant) const;
  // The first condition that does not hold, or null.
  [[nodiscard]] const Condition* unmet(const Conditions& conditions, const Variant& variant) const;
  [[nodiscard]] bool allow(const Variant& variant) const {
    return unmet(variant.needs, variant) == nullptr;
  }
};

constexpr int bytes_of(const StateLayout& layout) {
  int bytes = 0;
  for (const int each : layout.bytes) bytes += each;
  return bytes;
}

// Of a variant of Family::formula. Its kernels are in variant.formula.
const Recipe& recipe_of(const Variant& variant);
std::span<const Kernel> kernels_of(const Variant& variant);

// The first variant that can serve the call and is meant for it; failing that, any that can; or
// null.
const Variant* default_variant(Variants variants, const Causes& causes);

class Catalog {
 public:
  explicit Catalog(const Registry& registry);

  // Those that this machine can run, the preferred instruction set first.
  [[nodiscard]] Variants variants(int32_t device_type, Family family, Type type) const;

  // The variants of a stock formula, for all types, in the same order.
  [[nodiscard]] Variants formulas(int32_t device_type, std::string_view name) const;

  [[nodiscard]] bool has_operator(const char* name) const;

  // Null for the CPU. Throws if the registry lacks the device.
  [[nodiscard]] Gpu* gpu(int32_t device_type) const;

 private:
  static constexpr int kDevices = 3;
  static int index(int device, Family family, Type type);

  const Registry& registry_;
  std::array<std::vector<const Variant*>, size_t{kDevices} * kFamilyCount * kTypeCount> variants_;
  std::map<std::pair<int, std::string_view>, std::vector<const Variant*>> formulas_;
};

}  // namespace segfold::core
