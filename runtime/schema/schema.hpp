// The terms in which operators.hpp says what an operator is.
#pragma once

#include <array>
#include <cstring>
#include <type_traits>

#include "runtime/schema/types.hpp"
#include "segfold/segfold.h"

namespace segfold::core {

// A field of segfold_call or segfold_options that a user may set by name.
struct Option {
  // `axes` and `scalar` stand for num_axes and kind, which are 0 unless the option is given. A
  // `real` is a double, which is got and set as its bits.
  enum class Kind : uint8_t { flag, int32, int64, real, axes, scalar };
  enum class Home : uint8_t { call, options };

  const char* name;
  Kind kind;
  Home home;
  size_t offset, bytes;
  const char* about;
  uint32_t mode = 0;  // what one of segfold_options adds to the kernels' mode, if it is set

  // 0 if its home is the other struct.
  template <class Struct>
  [[nodiscard]] int64_t get(const Struct& from) const {
    if ((home == Home::call) != std::is_same_v<Struct, segfold_call>) return 0;
    const auto read = [&](auto value) -> int64_t {
      std::memcpy(&value, reinterpret_cast<const char*>(&from) + offset, sizeof value);
      return value;
    };
    return bytes == 8 ? read(int64_t{}) : read(int32_t{});
  }

  void set(segfold_call& call, segfold_options& options, int64_t value) const {
    char* to =
        home == Home::call ? reinterpret_cast<char*>(&call) : reinterpret_cast<char*>(&options);
    const auto write = [&](auto number) { std::memcpy(to + offset, &number, sizeof number); };
    bytes == 8 ? write(value) : write(static_cast<int32_t>(value));
  }

  [[nodiscard]] constexpr bool is_number() const {
    return kind != Kind::axes && kind != Kind::scalar;
  }
};

// What a tensor's elements mean. Ids, sorted ids and offsets are keys: they put rows into segments.
enum class Role : uint8_t { values, ids, sorted_ids, offsets, indices };

// The shape that a tensor must have. A position is a row of the first input, or one of the indices.
// With batch_dims, the shapes of keys, indices and weights start with the batches.
enum class Rule : uint8_t {
  any,
  rows,       // of rank 1 or more
  vector,     // of rank 1
  positions,  // [positions]
  bounds,     // [segments + 1]
  prefix,     // that of the first input's axes from `axis`, which then number its rows
  labels,     // any; the first input has a row for each segment
  first,      // the first input's
  second,     // the second input's
  queries,    // the first input's but for the last axis; any, if that has rank 1
  segments,   // the first input's, with the segments in place of its rows
  gathered,   // the first input's, with the positions in place of its rows
  weights,    // an element for each position
  elements,   // [elements of the first input]
  reduced,    // the first input's, without `axes`
  total,      // [1], for a count of the first input's elements
  table,      // [rows] or [rows, columns]
  entries,    // [rows of the first input]
  one,        // [1]
};

// In place of a set of types, those that follow from the type of the first input.
enum Like : uint32_t {
  kAsFirst = 1U << 16U,
  kAsSum,    // it, or a wider one; by default, integers get 64 bits
  kAsMean,   // the floats among those
  kAsFloat,  // it, or float64 if it is no float
};

struct Argument {
  const char* name = nullptr;  // null in a slot that is not used
  Rule shape = Rule::any;
  uint32_t types = kAsFirst;  // a bit for each, of which an output's default is the lowest
  Role role = Role::values;
  bool optional = false;

  [[nodiscard]] constexpr bool is_vector() const {
    return shape == Rule::vector || shape == Rule::positions || shape == Rule::bounds;
  }
};

// A tensor's slot: the inputs, and then the outputs.
inline constexpr int kIndices = 2;
inline constexpr int kWeights = 3;
inline constexpr int kResult = 4;
inline constexpr int kUpstream = 5;
inline constexpr int kInputs = 6;
inline constexpr int kTensors = 9;

// Of a segfold_call.
template <class RawCall>
constexpr auto& tensor_at(RawCall& call, int slot) {
  switch (slot) {
    case kWeights: return call.weights;
    case kResult: return call.result;
    case kUpstream: return call.upstream;
    case kTensors - 1: return call.count;
    default: return slot < kInputs ? call.inputs[slot] : call.outputs[slot - kInputs];
  }
}

inline constexpr std::array<const char*, kTensors> kFields = {
    "inputs[0]", "inputs[1]",  "inputs[2]",  "weights", "result",
    "upstream",  "outputs[0]", "outputs[1]", "count"};

// The way to run. Each is a class in runtime/plans/, or a function in runtime/stock/.
enum class Plan : uint8_t { segment, group, truth, equal, search, formula, unique };

// What operators share when they differ only in their arithmetic.
struct Form {
  std::array<Argument, kInputs> inputs;
  std::array<Argument, kTensors - kInputs> outputs;
  uint32_t options;  // a bit for each of kOptions
  Plan plan;
  bool merges = false;     // ranks can each reduce some rows, and then merge their states
  bool subtracts = false;  // the result rests on differences, so no integer may be rounded first
};

}  // namespace segfold::core
