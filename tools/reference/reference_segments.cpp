// The reference's segment operators: list each segment's rows, then fold them one at a time.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "tools/reference/reference_parts.hpp"
#include "tools/reference/view.hpp"

namespace segfold::reference {
namespace {

// Segment s holds rows[starts[s]] up to rows[starts[s + 1]].
struct Groups {
  std::vector<int32_t> rows;
  std::vector<int64_t> starts;
};

// Dropped rows form one more segment, the last.
Groups group_by_id(const Integers& ids, int64_t segments) {
  const auto segment_of = [&](int64_t row) {
    const int64_t id = ids[row];
    return id < 0 || id >= segments ? segments : id;
  };
  Groups groups{std::vector<int32_t>(ids.size()), std::vector<int64_t>(segments + 2)};
  for (int64_t row = 0; row < ids.size(); ++row) ++groups.starts[segment_of(row) + 1];
  std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
  std::vector<int64_t> next = groups.starts;
  for (int64_t row = 0; row < ids.size(); ++row) {
    groups.rows[next[segment_of(row)]++] = static_cast<int32_t>(row);
  }
  return groups;
}

Groups group_by_offsets(const Integers& offsets) {
  Groups groups;
  for (int64_t i = 0; i < offsets.size(); ++i) groups.starts.push_back(offsets[i]);
  groups.rows.resize(groups.starts.back());
  std::iota(groups.rows.begin(), groups.rows.end(), 0);
  return groups;
}

Groups group_rows(const segfold_call& call) {
  const Integers ids(*call.inputs[1]);
  Groups groups =
      form_of(call.op) == Form::csr ? group_by_offsets(ids) : group_by_id(ids, call.num_segments);
  if (call.inputs[2] != nullptr) {
    const Integers indices(*call.inputs[2]);
    for (int32_t& row : groups.rows) row = static_cast<int32_t>(indices[row]);
  }
  return groups;
}

template <class T>
using Value = decltype(value_of(T{}));

// The results that pass.
template <class T>
struct Accepted {
  enum class Kind : uint8_t { empty, exact, between, anything };
  Kind kind;
  Value<T> least{};
  Value<T> most{};

  static Accepted exactly(Value<T> value) { return {Kind::exact, value, value}; }

  template <class Wide>
  static Accepted around(Wide value, Wide error) {
    if (!std::isfinite(value)) return exactly(static_cast<Value<T>>(value));
    return {Kind::between, value_of(element_of<T>(value - error)),
            value_of(element_of<T>(value + error))};
  }

  [[nodiscard]] bool holds(Value<T> found) const {
    return kind == Kind::exact ? identical(found, least)
                               : kind == Kind::anything || (least <= found && found <= most);
  }
};

template <class T>
struct Extreme {
  bool largest;
  bool skip_nan;
  bool empty = true;
  Value<T> best{};

  static bool below(Value<T> a, Value<T> b) {
    return a < b || (a == b && std::signbit(a) && !std::signbit(b));
  }

  void add(Value<T> x) {
    if (std::isnan(x) && skip_nan) return;
    if (empty || std::isnan(x) || (largest ? below(best, x) : below(x, best))) best = x;
    empty = false;
  }

  [[nodiscard]] Accepted<T> result(int64_t /*rows*/) const {
    return empty ? Accepted<T>{Accepted<T>::Kind::empty} : Accepted<T>::exactly(best);
  }
};

template <class T>
struct Wrapping {
  bool multiply;
  uint64_t total = multiply ? 1 : 0;

  void add(T x) {
    const auto bits = static_cast<std::make_unsigned_t<T>>(x);
    total = multiply ? total * bits : total + bits;
  }

  [[nodiscard]] Accepted<T> result(int64_t /*rows*/) const {
    return Accepted<T>::exactly(static_cast<T>(total));
  }
};

// The library accumulates in Value<T>, and the reference in something wider.
template <class T>
struct Precision {
  using Wide = std::conditional_t<std::is_same_v<T, double>, long double, double>;
  static constexpr Wide kRoundoff = std::numeric_limits<Value<T>>::epsilon() / 2;
  static constexpr Wide kLargest = std::numeric_limits<Value<T>>::max();
  static constexpr Wide kSmallest = std::numeric_limits<Value<T>>::min();

  static Wide growth(int64_t rows) {
    return std::expm1(static_cast<double>(rows) * static_cast<double>(kRoundoff));
  }
};

template <class T>
struct FloatSum {
  using P = Precision<T>;
  using Wide = typename P::Wide;

  bool mean;
  bool blocked;
  bool saw_nan = false;
  bool whole = true;
  Wide total = 0;
  Wide magnitude = 0;

  void add(Value<T> x) {
    total += x;
    saw_nan |= std::isnan(x);
    if (std::isfinite(x)) magnitude += std::abs(x);
    if (whole) whole = x == std::trunc(x);
  }

  [[nodiscard]] Wide error(int64_t rows) const {
    if (whole && magnitude <= 1 / P::kRoundoff) return 0;
    const Wide relative = blocked ? std::min<Wide>(P::growth(rows), 0x1p-12) : P::growth(rows);
    return (relative * magnitude) + (static_cast<Wide>(rows) * P::kSmallest);
  }

  [[nodiscard]] Accepted<T> result(int64_t rows) const {
    const Wide bound = error(rows);
    if (!saw_nan && rows > 1 && magnitude + bound > P::kLargest) {
      return {Accepted<T>::Kind::anything};
    }
    if (!mean) return Accepted<T>::around(total, bound);
    const auto count = static_cast<Wide>(rows);
    return Accepted<T>::around(total / count,
                               (bound + (3 * P::kRoundoff * std::abs(total))) / count);
  }
};

template <class T>
struct FloatProduct {
  using P = Precision<T>;
  using Wide = typename P::Wide;

  bool saw_nan = false;
  Wide total = 1;
  Wide rise = 1;  // the largest and smallest finite product that some order passes through
  Wide fall = 1;

  [[nodiscard]] bool in_range() const { return rise < P::kLargest / 2 && fall > P::kSmallest * 2; }

  void add(Value<T> x) {
    saw_nan |= std::isnan(x);
    if (!in_range()) return;
    total *= x;
    if (std::isfinite(x) && x != 0) (std::abs(x) > 1 ? rise : fall) *= std::abs(x);
  }

  [[nodiscard]] Accepted<T> result(int64_t rows) const {
    if (saw_nan) return Accepted<T>::exactly(NAN);
    if (!in_range()) return {Accepted<T>::Kind::anything};
    return Accepted<T>::around(total, P::growth(rows) * std::abs(total));
  }
};

template <class T>
Number fill_value(Reducer reducer, const segfold_options& options) {
  const segfold_scalar& given = options.empty_value;
  if (given.kind == SEGFOLD_SCALAR_FLOAT) return given.value.f;
  if (given.kind == SEGFOLD_SCALAR_INT) return given.value.i;
  if (given.kind == SEGFOLD_SCALAR_UINT) return given.value.u;
  if (options.skip_nan != 0 && !std::is_integral_v<T>) return NAN;  // only a min or max has it here
  if (reducer == Reducer::min) return highest<T>();
  if (reducer == Reducer::max) return lowest<T>();
  return reducer == Reducer::prod ? 1 : 0;
}

template <class T, class Fold>
void check_folds(const segfold_call& call, const segfold_options& options, const Fold& start) {
  const DLTensor& data = *call.inputs[0];
  const DLTensor& out = *call.outputs[0];
  const Walk rows(data, 0, call.inputs[1]->ndim);
  const Walk columns(data, call.inputs[1]->ndim, data.ndim);
  const Walk results(out);
  const int64_t width = columns.size();
  if (results.size() == 0) return;

  const Groups groups = group_rows(call);
  const auto fill =
      Accepted<T>::exactly(value_of(element_of<T>(fill_value<T>(reducer_of(call.op), options))));
  std::vector<Fold> folds;
  for (int64_t segment = 0; segment < out.shape[0]; ++segment) {
    folds.assign(width, start);
    for (int64_t i = groups.starts[segment]; i < groups.starts[segment + 1]; ++i) {
      const std::byte* row = origin(data) + rows[groups.rows[i]];
      for (int64_t x = 0; x < width; ++x) folds[x].add(load<T>(row + columns[x]));
    }
    const int64_t count = groups.starts[segment + 1] - groups.starts[segment];
    for (int64_t x = 0; x < width; ++x) {
      Accepted<T> accepted = count == 0 ? fill : folds[x].result(count);
      if (accepted.kind == Accepted<T>::Kind::empty) accepted = fill;
      const int64_t position = (segment * width) + x;
      const auto found = load<T>(origin(out) + results[position]);
      if (!accepted.holds(found))
        mismatch("output", position, found, accepted.least, accepted.most);
    }
  }
}

template <class T>
void check_typed(const segfold_call& call, const segfold_options& options) {
  const Reducer reducer = reducer_of(call.op);
  if (reducer == Reducer::min || reducer == Reducer::max) {
    check_folds<T>(call, options, Extreme<T>{reducer == Reducer::max, options.skip_nan != 0});
  } else if constexpr (std::is_integral_v<T>) {
    if (reducer == Reducer::mean) throw std::runtime_error("integers have no mean");
    check_folds<T>(call, options, Wrapping<T>{reducer == Reducer::prod});
  } else if (reducer == Reducer::prod) {
    check_folds<T>(call, options, FloatProduct<T>{});
  } else {
    check_folds<T>(call, options,
                   FloatSum<T>{reducer == Reducer::mean, options.nondeterministic == 0});
  }
}

}  // namespace

void check_segment_reduction(const segfold_call& call, const segfold_options& options) {
  with_type(call.inputs[0]->dtype, [&]<class T>(T) { check_typed<T>(call, options); });
}

void check_grouping(const segfold_call& call) {
  const Groups groups = group_by_id(Integers(*call.inputs[0]), call.num_segments);
  const Integers order(*call.outputs[0]);
  const Integers offsets(*call.outputs[1]);
  for (int64_t i = 0; i < offsets.size(); ++i) {
    expect_exactly("offsets", i, offsets[i], groups.starts[i]);
  }
  for (int64_t i = 0; i < order.size(); ++i) {
    expect_exactly<int64_t>("order", i, order[i], groups.rows[i]);
  }
}

}  // namespace segfold::reference
