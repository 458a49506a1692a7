// The reference for any call with segments: lists one column of one segment, and works on that.
#include <functional>
#include <numeric>
#include <optional>

#include "tools/reference/reference_parts.hpp"
#include "tools/reference/view.hpp"

namespace segfold::reference {
namespace {

using Extents = std::vector<int64_t>;

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();

Extents part_of(const DLTensor& tensor, int64_t from, int64_t to) {
  return {tensor.shape + from, tensor.shape + to};
}
int64_t product(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}
Extents joined(std::initializer_list<Extents> parts) {
  Extents all;
  for (const Extents& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// The data's shape is batches, outer, rows and row.
struct Parts {
  explicit Parts(const segfold_call& call)
      : reducer(reducer_of(call.op)), keys(*call.inputs[reducer == Reducer::sizes ? 0 : 1]) {
    const DLTensor& data = *call.inputs[0];
    const int64_t batch = call.batch_dims;
    const int64_t axis = call.axis == 0 ? batch : (call.axis + data.ndim) % data.ndim;
    positions = part_of(keys, batch, keys.ndim);
    const int64_t end = axis + (reducer == Reducer::gather ? 1 : std::ssize(positions));
    batches = part_of(data, 0, batch);
    outer = part_of(data, batch, axis);
    rows = part_of(data, axis, end);
    row = part_of(data, end, data.ndim);
    segments = reducer == Reducer::gather ? rows[0] : call.num_segments;
    if (form_of(call.op) != Form::csr) return;
    segments = positions[0] - 1;
    positions = call.inputs[2] != nullptr ? Extents{call.inputs[2]->shape[batch]} : rows;
  }

  Reducer reducer;
  const DLTensor& keys;
  Extents batches, outer, rows, row, positions;
  int64_t segments;
};

// A true result, and the magnitudes that its rounding errors are relative to.
struct Estimate {
  Number value = 0, scale = 0;
};

// One element of a column.
struct Member {
  Number x, weight;
  int64_t position;
  Number result, upstream;  // its own, or its segment's
};
using Column = std::vector<Member>;

template <class Term>
Estimate sum_of(const Column& column, const Term& term) {
  Estimate total;
  for (const Member& member : column) {
    total.value += term(member);
    total.scale += std::abs(term(member));
  }
  return total;
}
Estimate relative(Number value) { return {value, std::abs(value)}; }

// What follows from a column that is not empty.
class Facts {
 public:
  Facts(Reducer reducer, const Column& column, Number ddof)
      : reducer_(reducer),
        column_(column),
        freedom_(std::max<Number>(static_cast<Number>(column.size()) - ddof, 0)),
        total_(sum_of(column, [](const Member& m) { return m.weight * m.x; })),
        mass_(sum_of(column, [](const Member& m) { return m.weight; })),
        best_(&column.front()) {
    const bool least = reducer == Reducer::min || reducer == Reducer::argmin;
    for (const Member& member : column) {
      const auto [a, b] = least ? std::pair(member.x, best_->x) : std::pair(best_->x, member.x);
      const bool below = a < b || (a == b && std::signbit(a) && !std::signbit(b));
      if (!std::isnan(best_->x) && (below || std::isnan(member.x))) best_ = &member;
    }
    exponentials_ = sum_of(column, [&](const Member& m) { return std::exp(shifted(m)); }).value;
    ties_ = sum_of(column, [&](const Member& m) { return is_tied(m) ? 1.0L : 0.0L; }).value;
    flow_ = sum_of(column, [&](const Member& m) {
      return reducer == Reducer::softmax ? (m.result == 0 ? 0 : m.result * m.upstream) : m.upstream;
    });
  }

  [[nodiscard]] Estimate result() const {
    switch (reducer_) {
      case Reducer::sum: return total_;
      case Reducer::mean: return mean();
      case Reducer::prod: return relative(product_without(nullptr));
      case Reducer::var: return relative(variance());
      case Reducer::stddev: return relative(std::sqrt(variance()));
      case Reducer::logsumexp:
        if (std::isinf(best_->x)) return {best_->x};
        return {best_->x + std::log(exponentials_), std::abs(best_->x) + 1};
      case Reducer::first: return {column_.front().x};
      case Reducer::last: return {column_.back().x};
      case Reducer::argmin:
      case Reducer::argmax: return {static_cast<Number>(best_->position)};
      case Reducer::sizes: return {static_cast<Number>(column_.size())};
      default: return {best_->x};
    }
  }

  [[nodiscard]] Estimate result(const Member& member) const {
    const bool log = reducer_ == Reducer::log_softmax;
    if (best_->x == -kInfinity) return {log ? -kInfinity : 0};
    if (log) return {shifted(member) - std::log(exponentials_), std::abs(shifted(member)) + 1};
    const Number share = std::exp(shifted(member)) / exponentials_;
    return {share, share == 0 ? 0 : share * (std::abs(shifted(member)) + 1)};
  }

  [[nodiscard]] Estimate gradient(const Member& m) const {
    const Number d = m.upstream;
    switch (reducer_) {
      case Reducer::sum: return relative(m.weight * d);
      case Reducer::mean: return over_mass(relative(m.weight * d));
      case Reducer::prod: return relative(product_without(&m) * d);
      case Reducer::var:
      case Reducer::stddev: {
        if (reducer_ == Reducer::stddev && m.result == 0) return {};
        const Number slope = d / freedom_ / (reducer_ == Reducer::stddev ? m.result : 0.5L);
        return {slope * (m.x - mean().value), std::abs(slope) * (std::abs(m.x) + mean().scale)};
      }
      case Reducer::logsumexp: {
        const Estimate share = result(m);
        return share.value == 0 ? share : Estimate{share.value * d, share.scale * std::abs(d)};
      }
      case Reducer::first: return {&m == &column_.front() ? d : 0};
      case Reducer::last: return {&m == &column_.back() ? d : 0};
      case Reducer::softmax:
        if (m.result == 0) return {};
        return {m.result * (d - flow_.value), m.result * (std::abs(d) + flow_.scale)};
      case Reducer::log_softmax: {
        if (best_->x == -kInfinity) return {};
        const Number share = std::exp(m.result);
        return {d - (share == 0 ? 0 : share * flow_.value), std::abs(d) + flow_.scale};
      }
      default: return relative(is_tied(m) ? d / ties_ : 0);
    }
  }

  [[nodiscard]] Estimate gradient_of_weight(const Member& m) const {
    if (reducer_ == Reducer::sum) return relative(m.x * m.upstream);
    return over_mass(
        {m.upstream * (m.x - mean().value), std::abs(m.upstream) * (std::abs(m.x) + mean().scale)});
  }

 private:
  [[nodiscard]] Number shifted(const Member& m) const { return m.x - best_->x; }
  [[nodiscard]] bool is_tied(const Member& m) const { return m.x == best_->x || std::isnan(m.x); }
  [[nodiscard]] Estimate over_mass(const Estimate& some) const {
    if (mass_.value == 0) return {};
    return {some.value / mass_.value, some.scale * mass_.scale / (mass_.value * mass_.value)};
  }
  [[nodiscard]] Estimate mean() const { return over_mass(total_); }
  [[nodiscard]] Number variance() const {
    // Even a Number would round the mean of large integers.
    const auto offset = [&](const Member& m) { return m.x - column_.front().x; };
    const Number centre = sum_of(column_, offset).value / mass_.value;
    const auto square = [&](const Member& m) { return std::pow(offset(m) - centre, 2); };
    return freedom_ > 0 ? sum_of(column_, square).value / freedom_ : NAN;
  }
  [[nodiscard]] Number product_without(const Member* one) const {
    Number product = 1;
    for (const Member& member : column_) product *= &member == one ? 1 : member.x;
    return product;
  }

  Reducer reducer_;
  const Column& column_;
  Number freedom_;
  Estimate total_, mass_, flow_;
  const Member* best_;
  Number exponentials_ = 0, ties_ = 0;
};

// The same for the reducers to which its order matters.
class Sequence {
 public:
  Sequence(Reducer reducer, const Column& column, const segfold_options& options)
      : reducer_(reducer), column_(column), options_(options), order_(column.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](size_t k) {
      return std::isnan(column[k].x) ? std::pair(true, 0.0L) : std::pair(false, column[k].x);
    });
    const double at =
        (reducer == Reducer::median ? 0.5 : options.q) * static_cast<double>(column.size() - 1);
    low_ = order_[static_cast<size_t>(std::floor(at))];
    high_ = order_[static_cast<size_t>(std::ceil(at))];
    share_ = std::isnan(column[order_.back()].x) ? NAN : at - std::floor(at);
  }

  [[nodiscard]] Estimate quantile() const {
    const Number low = column_[low_].x, high = column_[high_].x;
    if (share_ == 0) return relative(low);
    return {(1 - share_) * low + share_ * high, std::abs(low) + std::abs(high)};
  }

  // Each member's result, or its gradient.
  [[nodiscard]] std::vector<Estimate> for_each(bool backward, bool wraps) const {
    std::vector<Estimate> all(column_.size());
    if (reducer_ == Reducer::rank) {
      for (size_t rank = 0; rank < all.size(); ++rank) all[order_[rank]] = {Number(rank)};
    } else if (reducer_ == Reducer::cumsum) {
      Estimate total;
      for (size_t step = 0; step < all.size(); ++step) {
        const size_t k = (options_.reverse != 0) != backward ? all.size() - 1 - step : step;
        const Estimate before = total;
        const Number x = backward ? column_[k].upstream : column_[k].x;
        total = wraps
                    ? Estimate{Number(element_of<uint64_t>(total.value) + element_of<uint64_t>(x))}
                    : Estimate{total.value + x, total.scale + std::abs(x)};
        all[k] = options_.exclusive != 0 ? before : total;
      }
    } else if (!std::isnan(share_)) {
      all[high_] = {share_ * column_[0].upstream, std::abs(column_[0].upstream)};
      all[low_] = {(1 - share_) * column_[0].upstream, std::abs(column_[0].upstream)};
    }
    return all;
  }

 private:
  Reducer reducer_;
  const Column& column_;
  const segfold_options& options_;
  std::vector<size_t> order_;
  size_t low_, high_;
  Number share_;  // of the way from the one to the other
};

Number rounded(DLDataType type, Number value) {
  with_type(type, [&]<class T>(T) { value = value_of(element_of<T>(value)); });
  return value;
}

class ColumnChecker {
 public:
  ColumnChecker(const segfold_call& call, const segfold_options& options)
      : call_(call),
        options_(options),
        axes_(call),
        reducer_(axes_.reducer),
        backward_(is_backward(call.op)),
        data_(*call.inputs[0]),
        outer_(product(axes_.outer)),
        rows_(product(axes_.rows)),
        count_(product(axes_.positions)),
        width_(product(axes_.row)) {
    for (auto [tensor, elements] : {std::pair(call.inputs[2], &indices_),
                                    {call.weights, &weights_},
                                    {call.result, &result_},
                                    {call.upstream, &upstream_}}) {
      if (tensor != nullptr) elements->emplace(*tensor);
    }
  }

  void run() {
    const bool log = reducer_ == Reducer::log_softmax && !backward_;
    expected_.assign(product(segments_shape(call_, 0)), {log                         ? -kInfinity
                                                         : reducer_ == Reducer::rank ? -1
                                                                                     : 0});
    of_weights_.resize(product(axes_.batches) * count_);
    for (int64_t batch = 0; batch < product(axes_.batches); ++batch) {
      const std::vector<Extents> members = group(batch);
      for (int64_t slice = batch * outer_; slice < (batch + 1) * outer_; ++slice) {
        for (int64_t segment = 0; segment < axes_.segments; ++segment) {
          for (int64_t x = 0; x < width_; ++x) visit(slice, segment, members[segment], x);
        }
      }
    }
    if (call_.outputs[0] != nullptr) compare("output", *call_.outputs[0], expected_);
    if (call_.outputs[1] != nullptr) compare("d_weights", *call_.outputs[1], of_weights_);
  }

 private:
  // The positions in each segment.
  [[nodiscard]] std::vector<Extents> group(int64_t batch) const {
    const Integers keys(axes_.keys);
    std::vector<Extents> members(axes_.segments);
    if (form_of(call_.op) == Form::csr) {
      for (int64_t at = batch * (axes_.segments + 1); Extents & some : members) {
        for (int64_t position = keys[at++]; position < keys[at]; ++position)
          some.push_back(position);
      }
      return members;
    }
    for (int64_t position = 0; position < count_; ++position) {
      const int64_t id = keys[(batch * count_) + position];
      if (id >= 0 && id < axes_.segments) members[id].push_back(position);
    }
    return members;
  }

  static void add(Estimate& total, const Estimate& more) {
    total = {total.value + more.value, total.scale + more.scale};
  }

  void visit(int64_t slice, int64_t segment, const Extents& positions, int64_t x) {
    const int64_t start = slice / outer_ * count_;
    const int64_t own = (((slice * axes_.segments) + segment) * width_) + x;
    const auto in_data = [&](int64_t position) {
      if (reducer_ == Reducer::gather) return own;
      const auto row = indices_ ? static_cast<int64_t>((*indices_)[start + position]) : position;
      return (((slice * rows_) + row) * width_) + x;
    };
    const auto in_result = [&](int64_t position) {
      return is_for_each_row(reducer_) ? (((slice * count_) + position) * width_) + x : own;
    };
    Column column;
    for (const int64_t p : positions) {
      if (options_.skip_nan != 0 && std::isnan(data_[in_data(p)])) continue;
      column.push_back({data_[in_data(p)], weights_ ? (*weights_)[start + p] : 1, p,
                        result_ ? (*result_)[in_result(p)] : 0,
                        upstream_ ? (*upstream_)[in_result(p)] : 0});
    }
    longest_ = std::max(longest_, std::ssize(column));
    if (column.empty()) {
      if (!backward_ && !is_for_each_row(reducer_)) expected_[own] = {fill()};
      return;
    }
    if (reducer_ >= Reducer::median && reducer_ <= Reducer::rank) {
      const Sequence sequence(reducer_, column, options_);
      if (!backward_ && is_quantile(reducer_)) {
        expected_[own] = sequence.quantile();
        return;
      }
      const auto all = sequence.for_each(backward_, !is_float(call_.outputs[0]->dtype));
      for (size_t k = 0; const Member& m : column) {
        Estimate& place = expected_[backward_ ? in_data(m.position) : in_result(m.position)];
        backward_ ? add(place, all[k++]) : static_cast<void>(place = all[k++]);
      }
      return;
    }
    const Facts facts(reducer_, column, static_cast<Number>(options_.ddof));
    if (!backward_ && !is_for_each_row(reducer_)) {
      const bool wraps = !is_float(call_.outputs[0]->dtype) &&
                         (reducer_ == Reducer::sum || reducer_ == Reducer::prod);
      expected_[own] = wraps ? wrapped(column) : facts.result();
      return;
    }
    for (const Member& m : column) {
      const bool gathers = reducer_ == Reducer::gather;
      if (!backward_) {
        expected_[in_result(m.position)] = gathers ? Estimate{m.x} : facts.result(m);
        continue;
      }
      const Estimate gradient = gathers ? relative(m.upstream) : facts.gradient(m);
      add(expected_[in_data(m.position)],
          {gradient.value, gradient.scale + std::abs(gradient.value)});
      if (weights_) add(of_weights_[start + m.position], facts.gradient_of_weight(m));
    }
  }

  [[nodiscard]] Estimate wrapped(const Column& column) const {
    uint64_t total = reducer_ == Reducer::prod ? 1 : 0;
    for (const Member& member : column) {
      const uint64_t term = element_of<uint64_t>(member.x) * element_of<uint64_t>(member.weight);
      total = reducer_ == Reducer::prod ? total * term : total + term;
    }
    return {static_cast<Number>(total)};
  }

  [[nodiscard]] Number fill() const {
    const segfold_scalar& given = options_.empty_value;
    if (given.kind == SEGFOLD_SCALAR_FLOAT) return given.value.f;
    if (given.kind == SEGFOLD_SCALAR_INT) return given.value.i;
    if (given.kind == SEGFOLD_SCALAR_UINT) return given.value.u;
    if (is_quantile(reducer_)) return NAN;
    const bool has_identity =
        reducer_ == Reducer::sum || reducer_ == Reducer::prod || reducer_ == Reducer::logsumexp;
    if (options_.skip_nan != 0 && is_float(call_.outputs[0]->dtype) && !has_identity) return NAN;
    Number value = reducer_ == Reducer::prod ? 1 : reducer_ == Reducer::logsumexp ? -kInfinity : 0;
    with_type(call_.outputs[0]->dtype, [&]<class T>(T) {
      if (reducer_ <= Reducer::max) value = reducer_ == Reducer::min ? highest<T>() : lowest<T>();
    });
    return reducer_ == Reducer::argmin || reducer_ == Reducer::argmax ? -1 : value;
  }

  void compare(const char* name, const DLTensor& tensor, const std::vector<Estimate>& all) const {
    const Elements found(tensor);
    const bool is_double = tensor.dtype.bits == 64;
    const Number terms = longest_ + (backward_ ? (width_ * outer_) : 0) + 32;
    for (int64_t i = 0; i < found.size(); ++i) {
      const auto [value, scale] = all[i];
      if (scale == 0 || !std::isfinite(value)) {
        const Number exact = rounded(tensor.dtype, value);
        // Only what moves or picks elements keeps the sign of a zero.
        if (found[i] != exact || (!backward_ && (reducer_ <= Reducer::max || value != 0)))
          expect_exactly(name, i, found[i], exact);
        continue;
      }
      const Number error =
          (terms * scale * (is_double ? 0x1p-53 : 0x1p-24)) + (is_double ? 0x1p-1022 : 0x1p-126);
      const Number least = rounded(tensor.dtype, value - error);
      const Number most = rounded(tensor.dtype, value + error);
      if (!(least <= found[i] && found[i] <= most)) mismatch(name, i, found[i], least, most);
    }
  }

  const segfold_call& call_;
  const segfold_options& options_;
  Parts axes_;
  Reducer reducer_;
  bool backward_;
  Elements data_;
  std::optional<Elements> indices_, weights_, result_, upstream_;
  int64_t outer_, rows_, count_, width_;
  int64_t longest_ = 0;
  std::vector<Estimate> expected_, of_weights_;
};

}  // namespace

Extents segments_shape(const segfold_call& call, int index) {
  const Parts axes(call);
  if (index == 1) return joined({axes.batches, axes.positions});
  const Extents middle = is_backward(call.op)            ? axes.rows
                         : is_for_each_row(axes.reducer) ? axes.positions
                                                         : Extents{axes.segments};
  return joined({axes.batches, axes.outer, middle, axes.row});
}

void check_columns(const segfold_call& call, const segfold_options& options) {
  ColumnChecker(call, options).run();
}

}  // namespace segfold::reference
