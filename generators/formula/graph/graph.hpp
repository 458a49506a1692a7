// A typed formula as a graph, in which equal values are one value. Each is a tensor over named
// axes, and comes after its operands.
//
// Nothing here is absent. A read through an id that is not valid gives any value, and whoever makes
// one also makes the condition that leaves it out.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "generators/formula/nodes.hpp"

namespace segfold::formula {

using Id = int;                    // of a value
using Axes = std::vector<int>;     // into Graph::axes
using Mask = std::vector<Id>;      // conditions that must all hold
using Places = std::map<int, Id>;  // a subscript for some axes: an axis, a number or an id

// The elements in a cache line. A row of more is wide.
inline constexpr double kLine = 16;

bool is_subset(const std::vector<int>& part, const std::vector<int>& whole);
bool overlap(const std::vector<int>& a, const std::vector<int>& b);
std::vector<int> without(std::vector<int> items, const std::vector<int>& others);
std::vector<int> joined(std::vector<int> items, const std::vector<int>& others);

struct Value {
  enum class Kind : uint8_t {
    number,
    axis,    // the position on axis `index`
    extent,  // the size of extent `index`
    input,   // tensor `index` of the program, whose dimensions are `over`
    stored,  // the same of a recipe; with the reducer `bits`, its last axis is packed
    id,      // its operand, checked against the range `index`, whose dimensions are `over`
    valid,   // whether its operand is from 0 to below extent `index`
    read,    // its first operand, with the others in place of that one's axes
    call,
    // Its first operand, along `over`. Then come an id for each axis of `into`, a mask, and for
    // some reducers a second value. That of kth varies along the result's axes.
    reduce,
    within,  // has the same fields, and gives each element a value of its group
  };

  Kind kind = Kind::number;
  core::Type type = core::Type::boolean;
  Function function = Function::add;
  Reducer reducer = Reducer::sum;
  int index = -1;                // of a user's reducer: the statement that names it
  std::optional<Number> number;  // of a reduction: its result for no elements
  int64_t ddof = 0;
  bool is_exclusive = false, is_reversed = false;  // of a scan
  bool is_tiled = false;  // a sum that is a matrix product, or its term: see products.cpp
  std::vector<Id> operands;
  Axes over, into;

  // These follow from the rest.
  Axes axes;   // that it varies along, in the order that suits memory
  Axes along;  // those of them that are last in some tensor that it reads...
  Axes ends;   // ...and in one that has several

  [[nodiscard]] bool is(Function what) const { return kind == Kind::call && function == what; }
  [[nodiscard]] bool is_grouped() const { return !into.empty(); }
  [[nodiscard]] std::vector<Id> keys() const {
    return {operands.begin() + 1, operands.begin() + 1 + std::ssize(into)};
  }
  [[nodiscard]] Mask mask() const {
    return {operands.begin() + 1 + std::ssize(into), operands.end() - (has_second() ? 1 : 0)};
  }
  [[nodiscard]] bool has_second() const {
    return reducer == Reducer::decayed_sum || reducer == Reducer::kth ||
           reducer == Reducer::softmax_sum;
  }
  [[nodiscard]] bool is_sort() const { return reducer == Reducer::rank || reducer == Reducer::kth; }
  // A scan or a sort, which takes each group's elements as a sequence.
  [[nodiscard]] bool is_ordered() const {
    return is_sort() || (kind == Kind::within && reducer != Reducer::prod_others);
  }
};

// The axes of a scan's or a sort's elements, in order. With its keys, those before the sequence
// number the groups. The extras are of a kth's result alone.
struct Sequence {
  Axes before, over, after, extras;
};

// A whole number, plus a multiple of some axes.
struct Affine {
  int64_t constant = 0;
  std::map<int, int64_t> terms;
};

// An id that is affine, and so is checked from the extents alone.
struct Reach {
  std::string name;
  int range;
  Affine id;
};

inline bool is_plain_sum(const Value& value) {
  return value.kind == Value::Kind::reduce && value.reducer == Reducer::sum && !value.number;
}

// A tensor of the program as a value. It may be the same along some of its axes.
struct Named {
  Id value = -1;
  Axes axes;
  int tensor = -1;
  bool is_whole = true;  // no element of it can be absent
};

class Graph {
 public:
  explicit Graph(Program typed);

  // Values stay where they are while others are added.
  const Value& operator[](Id id) const { return values_[id]; }
  [[nodiscard]] Id size() const { return static_cast<Id>(values_.size()); }

  // These leave out what changes nothing.
  Id add(Value value);
  Id number(Number number, core::Type type);
  Id axis(int axis);
  Id valid(Id id, int extent);
  Id inside(Id id, int extent);
  Id read(Id source, const Places& places);
  Id call(Function function, std::vector<Id> operands);
  Id convert(Id value, core::Type type);
  Id cast(Id value, core::Type type);  // which also rounds to a half type
  // The same kind of value, of other operands.
  Id rebuilt(Id id, std::vector<Id> operands);
  // Like `group`, a reduction, but with this reducer, value and mask.
  Id reduce(const Value& group, Reducer reducer, Id value, const Mask& mask, Id second = -1);

  Id all(const Mask& mask);
  // The value, or 0 where the mask does not hold.
  Id masked(Id value, const Mask& mask);
  [[nodiscard]] Mask conditions(Id condition) const;
  Mask read(const Mask& mask, const Places& places);
  // Takes out, and returns, the conditions that vary along any of these axes.
  Mask take_along(Mask& mask, const Axes& along) const;

  [[nodiscard]] Places places_of(const Value& read) const;
  // What takes a reduction's result back to each element, and where there is one to take.
  [[nodiscard]] static Places places_by_key(const Value& group);
  Mask valid_keys(const Value& group);
  [[nodiscard]] Axes axes_of(std::span<const Id> values) const;
  [[nodiscard]] Sequence sequence_of(const Value& ordered) const;
  [[nodiscard]] std::optional<Affine> affine(Id id, int depth = 0) const;

  // The first axis of this extent that is not taken.
  int free_axis(int extent, const Axes& taken);
  Axes axes_for(const std::vector<int>& shape);
  // An axis of two positions, which no tensor of the program has.
  int pair_axis(const Axes& taken);
  [[nodiscard]] const Extent& extent_of(int axis) const {
    return program.extents[axes[axis].extent];
  }
  [[nodiscard]] std::vector<int> extents_of(const Axes& some) const;
  // The product of their extents, if those are all constants. It saturates.
  [[nodiscard]] std::optional<int64_t> constant_size(const Axes& some) const;
  [[nodiscard]] int64_t least_size(const Axes& some) const;
  // The same for any, where an extent that calls decide is guessed from how it is used.
  [[nodiscard]] double typical_size(const Axes& some) const;
  // The one that is too long to reduce in one piece, if any is.
  [[nodiscard]] std::optional<int> long_axis(const Axes& reduced) const;

  // All that these need, in order. With `heeds_saved`, a saved value needs nothing.
  [[nodiscard]] std::vector<Id> needed(const std::vector<Id>& roots,
                                       bool heeds_saved = false) const;
  [[nodiscard]] std::vector<Id> roots() const;

  Program program;
  std::vector<Axis> axes;
  std::vector<Named> results;
  std::vector<Reach> reaches;
  std::map<int, Named> defined;     // by their tensors, with any value where they are absent
  std::map<Id, Named> saved;        // inputs that hold a value, which then need not be computed
  std::map<Id, std::string> names;  // for people

 private:
  void find_axes(Value& value) const;
  [[nodiscard]] Axes last_axes(const Value& value, Axes Value::*member) const;

  std::vector<double> typical_;  // for each extent
  int pair_ = -1;                // the extent
  std::deque<Value> values_;
  std::map<std::vector<int64_t>, Id> known_;
};

// A value with each of a rule's names in its place: see tables.cpp. Mixed types become floats. With
// `keeps_zero`, a product is 0 wherever the one called d is.
using Meanings = std::map<std::string_view, Id>;
Id instantiate(Graph& graph, std::string_view rule, const Meanings& meanings,
               bool keeps_zero = false);

}  // namespace segfold::formula
