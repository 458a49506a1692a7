// Segfold's C++ interface (C++17): a thin, header-only layer over segfold.h.
//
//   std::vector<float> prices = {5, 1, 7, 2};
//   std::vector<int> shops = {1, 0, 1, 0};
//   std::vector<float> cheapest(2);
//   segfold::unsorted_segment_min(prices, shops, 2, cheapest);  // {1, 5}
//
// A failure throws segfold::Error. docs/operators.md says what each operator means.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "segfold/segfold.h"

// Views convert implicitly on purpose, and Call holds C arrays so that nested braces fill it.
// NOLINTBEGIN(google-explicit-constructor,modernize-*)
namespace segfold {

class Error : public std::runtime_error {
 public:
  Error(segfold_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] segfold_status status() const noexcept { return status_; }

 private:
  segfold_status status_;
};

// The 16-bit floats, as their bits. Segfold needs no arithmetic on them in the caller's code.
struct Float16 {
  uint16_t bits;
};
struct Bfloat16 {
  uint16_t bits;
};

template <class T>
constexpr DLDataType type_of() {
  constexpr auto kBits = static_cast<uint8_t>(8 * sizeof(T));
  if constexpr (std::is_same_v<T, bool>) {
    return {kDLBool, kBits, 1};
  } else if constexpr (std::is_same_v<T, Bfloat16>) {
    return {kDLBfloat, kBits, 1};
  } else if constexpr (std::is_same_v<T, Float16> || std::is_floating_point_v<T>) {
    return {kDLFloat, kBits, 1};
  } else {
    static_assert(std::is_integral_v<T>, "Segfold has no element type for this C++ type");
    return {std::is_signed_v<T> ? kDLInt : kDLUInt, kBits, 1};
  }
}

namespace detail {

inline void check(segfold_status status) {
  if (status != SEGFOLD_OK) throw Error(status, segfold_last_error());
}

// The element type of a range that has data(), with its const.
template <class Container, class = decltype(&*std::begin(std::declval<Container&>()))>
using Element = std::remove_pointer_t<decltype(std::data(std::declval<Container&>()))>;

// A strided view has data() and size() too, so any range but a vector or an array is walked.
template <class Container>
auto* contiguous_data(Container& values) {
  using Iterator = decltype(std::begin(values));
  using Vector = std::vector<std::remove_cv_t<Element<Container>>>;
  if constexpr (!std::is_pointer_v<Iterator> &&
                !std::is_same_v<Iterator, typename Vector::iterator> &&
                !std::is_same_v<Iterator, typename Vector::const_iterator>) {
    Iterator next = std::begin(values);
    for (size_t at = 0; at < static_cast<size_t>(std::size(values)); ++at, ++next) {
      if (&*next == std::data(values) + at) continue;
      throw Error(SEGFOLD_INVALID_ARGUMENT,
                  "a container must be contiguous; give this one's pointer, shape and strides");
    }
  }
  return std::data(values);
}

template <class T, class Void>
using IfPointsTo = std::enable_if_t<std::is_convertible_v<T*, Void*>>;

}  // namespace detail

// Up to SEGFOLD_MAX_RANK extents or strides: {}, {rows}, {rows, width}, or a container of them.
class Shape {
 public:
  template <class... Ints, class = std::enable_if_t<(std::is_integral_v<Ints> && ...)>>
  constexpr Shape(Ints... values)
      : values_{static_cast<int64_t>(values)...}, rank_(sizeof...(Ints)) {}

  template <class Container, class = detail::Element<const Container>>
  Shape(const Container& values)
      : Shape(from(detail::contiguous_data(values), std::size(values))) {}

  template <class Int>
  static Shape from(const Int* values, size_t rank) {
    if (rank > SEGFOLD_MAX_RANK) {
      throw Error(SEGFOLD_LIMIT_EXCEEDED, "a tensor's rank must be from 0 to 8");
    }
    Shape shape;
    for (; shape.rank_ < rank; ++shape.rank_) {
      shape.values_[shape.rank_] = static_cast<int64_t>(values[shape.rank_]);
    }
    return shape;
  }

  [[nodiscard]] size_t size() const { return rank_; }
  [[nodiscard]] const int64_t* data() const { return values_.data(); }
  [[nodiscard]] const int64_t* begin() const { return data(); }
  [[nodiscard]] const int64_t* end() const { return data() + rank_; }
  int64_t operator[](size_t axis) const { return values_[axis]; }

  // The product of the extents.
  [[nodiscard]] size_t elements() const {
    size_t count = 1;
    bool overflow = false;
    for (const int64_t extent : *this) {
      if (extent == 0) return 0;
      overflow |= extent < 0 || __builtin_mul_overflow(count, extent, &count);
    }
    if (overflow) throw Error(SEGFOLD_INVALID_ARGUMENT, "a shape is negative or too large");
    return count;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    return a.rank_ == b.rank_ && a.values_ == b.values_;
  }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

 private:
  std::array<int64_t, SEGFOLD_MAX_RANK> values_;
  size_t rank_;
};

// A view of memory that the caller owns. Use it as Tensor or MutableTensor.
template <class Void>
class BasicTensor {
 public:
  // Strides count elements. Without them the tensor is dense, in row-major order.
  BasicTensor(Void* data, DLDataType type, const Shape& shape, const Shape& strides = {})
      : data_(data), type_(type), shape_(shape), strides_(strides) {
    if (strides.size() != 0 && strides.size() != shape.size()) {
      throw Error(SEGFOLD_INVALID_ARGUMENT, "a tensor needs one stride for each extent");
    }
  }

  template <class T, class = detail::IfPointsTo<T, Void>>
  BasicTensor(T* data, const Shape& shape, const Shape& strides = {})
      : BasicTensor(data, type_of<std::remove_const_t<T>>(), shape, strides) {}

  // A contiguous container, as a tensor of rank 1.
  template <class Container, class = detail::IfPointsTo<detail::Element<Container>, Void>>
  BasicTensor(Container&& values)
      : BasicTensor(detail::contiguous_data(values), Shape(std::size(values))) {}

  // A contiguous container, as a dense tensor with as many elements.
  template <class Container, class = detail::IfPointsTo<detail::Element<Container>, Void>,
            class = std::enable_if_t<std::is_class_v<std::remove_reference_t<Container>>>>
  BasicTensor(Container&& values, const Shape& shape)
      : BasicTensor(detail::contiguous_data(values), shape) {
    if (shape.elements() != static_cast<size_t>(std::size(values))) {
      throw Error(SEGFOLD_INVALID_ARGUMENT, "a shape of " + std::to_string(shape.elements()) +
                                                " elements was given for a container of " +
                                                std::to_string(std::size(values)));
    }
  }

  BasicTensor(const DLTensor& tensor)
      : data_(tensor.data),
        byte_offset_(tensor.byte_offset),
        type_(tensor.dtype),
        device_(tensor.device) {
    if (tensor.ndim > 0 && tensor.shape == nullptr) {
      throw Error(SEGFOLD_INVALID_ARGUMENT, "a DLTensor's shape is null");
    }
    const auto rank = static_cast<size_t>(tensor.ndim);
    shape_ = Shape::from(tensor.shape, rank);
    if (tensor.strides != nullptr) strides_ = Shape::from(tensor.strides, rank);
  }

  // What one call wrote, another may read.
  template <class Other, class = detail::IfPointsTo<Other, Void>>
  BasicTensor(const BasicTensor<Other>& other) : BasicTensor(other.dlpack()) {}

  // The same view, of a pointer into the memory of a GPU.
  [[nodiscard]] BasicTensor on_cuda(int ordinal = 0) const {
    BasicTensor view = *this;
    view.device_ = {kDLCUDA, ordinal};
    return view;
  }

  [[nodiscard]] const Shape& shape() const { return shape_; }

  // The result points into this view.
  [[nodiscard]] DLTensor dlpack() const {
    return {const_cast<void*>(data_),
            device_,
            static_cast<int32_t>(shape_.size()),
            type_,
            const_cast<int64_t*>(shape_.data()),
            strides_.size() == 0 ? nullptr : const_cast<int64_t*>(strides_.data()),
            byte_offset_};
  }

 private:
  Void* data_;
  uint64_t byte_offset_ = 0;
  DLDataType type_;
  DLDevice device_ = {kDLCPU, 0};
  Shape shape_;
  Shape strides_;
};

using Tensor = BasicTensor<const void>;
using MutableTensor = BasicTensor<void>;

// Any number, kept exactly; or none.
class Scalar {
 public:
  Scalar() = default;

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Scalar(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      scalar_.kind = SEGFOLD_SCALAR_FLOAT;
      scalar_.value.f = static_cast<double>(value);
    } else if constexpr (std::is_signed_v<T>) {
      scalar_.kind = SEGFOLD_SCALAR_INT;
      scalar_.value.i = int64_t{value};
    } else {
      scalar_.kind = SEGFOLD_SCALAR_UINT;
      scalar_.value.u = uint64_t{value};
    }
  }

  [[nodiscard]] segfold_scalar get() const { return scalar_; }

 private:
  segfold_scalar scalar_{};
};

// A file written by `segfold tune`.
class Tuning {
 public:
  explicit Tuning(const std::string& path) {
    segfold_tuning* tuning = nullptr;
    detail::check(segfold_tuning_load(path.c_str(), &tuning));
    tuning_.reset(tuning);
  }

  [[nodiscard]] const segfold_tuning* get() const { return tuning_.get(); }

 private:
  std::unique_ptr<segfold_tuning, void (*)(segfold_tuning*)> tuning_{nullptr, segfold_tuning_free};
};

// How a call is computed. segfold_options describes each field.
struct Options {
  Scalar empty_value{};
  bool skip_nan = false;
  bool validate = false;
  bool deterministic = true;
  int threads = 0;
  std::string variant{};
  const Tuning* tuning = nullptr;
  int64_t ddof = 0;
  segfold_pool pool{};
  bool drop_large_ids = false;
  double q = 0;
  bool exclusive = false;
  bool reverse = false;

  // The result points into these options.
  [[nodiscard]] segfold_options get() const {
    return {sizeof(segfold_options),
            empty_value.get(),
            skip_nan ? 1 : 0,
            validate ? 1 : 0,
            deterministic ? 0 : 1,
            threads,
            variant.empty() ? nullptr : variant.c_str(),
            tuning == nullptr ? nullptr : tuning->get(),
            ddof,
            pool,
            drop_large_ids ? 1 : 0,
            q,
            exclusive ? 1 : 0,
            reverse ? 1 : 0};
  }
};

using Axes = std::vector<int32_t>;

// Any operator with its arguments, as in segfold_call: {SEGFOLD_SEGMENT_MAX, {data, ids}, {out}, 4}
struct Call {
  segfold_operator op{};
  std::optional<Tensor> inputs[3]{};
  std::optional<MutableTensor> outputs[2]{};
  int64_t num_segments = 0;
  Axes axes{};
  bool keep_dims = false;
  void* stream = nullptr;
  int64_t axis = 0;
  int64_t batch_dims = 0;
  std::optional<Tensor> weights{};
  std::optional<Tensor> result{};
  std::optional<Tensor> upstream{};
  std::optional<MutableTensor> count{};
};

namespace detail {

// Calls `function` with the call as C sees it, and throws if it fails.
template <class Function>
void with_c_call(const Call& call, Function function) {
  std::array<DLTensor, 9> tensors;
  const auto lend = [&](size_t slot, const auto& view) -> const DLTensor* {
    return view ? &(tensors[slot] = view->dlpack()) : nullptr;
  };
  const segfold_call c_call = {
      sizeof(segfold_call),
      call.op,
      {lend(0, call.inputs[0]), lend(1, call.inputs[1]), lend(2, call.inputs[2])},
      {lend(3, call.outputs[0]), lend(4, call.outputs[1])},
      call.num_segments,
      call.axes.data(),
      static_cast<int32_t>(call.axes.size()),
      call.keep_dims ? 1 : 0,
      call.stream,
      call.axis,
      call.batch_dims,
      lend(5, call.weights),
      lend(6, call.result),
      lend(7, call.upstream),
      lend(8, call.count)};
  check(function(&c_call));
}

}  // namespace detail

inline void run(const Call& call, const Options& options = {}) {
  const segfold_options c_options = options.get();
  detail::with_c_call(call, [&](auto* c_call) { return segfold_run(c_call, &c_options); });
}

// The shape to allocate for an output. The call needs no outputs and no data pointers.
inline Shape output_shape(const Call& call, int index = 0) {
  int32_t rank = 0;
  std::array<int64_t, SEGFOLD_MAX_RANK> shape{};
  detail::with_c_call(
      call, [&](auto* c_call) { return segfold_output_shape(c_call, index, &rank, shape.data()); });
  return Shape::from(shape.data(), static_cast<size_t>(rank));
}

struct Explanation {
  std::string variant;
  std::string reason;
  size_t scratch_bytes;
};

// How run() would serve the call.
inline Explanation explain(const Call& call, const Options& options = {}) {
  const segfold_options c_options = options.get();
  segfold_explanation found = {sizeof found, nullptr, nullptr, 0};
  detail::with_c_call(call,
                      [&](auto* c_call) { return segfold_explain(c_call, &c_options, &found); });
  return {found.variant, found.reason, found.scratch_bytes};
}

// Waits for the stream, or for all work on the GPUs in use, and throws if any ids were bad.
inline void check(void* stream = nullptr) { detail::check(segfold_check(stream)); }

// The largest id + 1. On CUDA it waits for the stream.
inline int64_t count_segments(const Tensor& ids, void* stream = nullptr) {
  const DLTensor tensor = ids.dlpack();
  int64_t count = 0;
  detail::check(segfold_count_segments(&tensor, stream, &count));
  return count;
}

inline void set_threads(int threads) { detail::check(segfold_set_threads(threads)); }
inline int get_threads() { return segfold_get_threads(); }

// An operator with fixed types, device and options, which runs on any shapes in the caller's
// workspace.
class Prepared {
 public:
  explicit Prepared(const Call& call, const Options& options = {}) {
    const segfold_options c_options = options.get();
    segfold_prepared* prepared = nullptr;
    detail::with_c_call(
        call, [&](auto* c_call) { return segfold_prepare(c_call, &c_options, &prepared); });
    prepared_.reset(prepared);
  }

  // Serves `call`, and every call of that layout with no larger extent.
  [[nodiscard]] size_t workspace_size(const Call& call) const {
    size_t bytes = 0;
    detail::with_c_call(
        call, [&](auto* c_call) { return segfold_workspace_size(get(), c_call, &bytes); });
    return bytes;
  }

  void run(const Call& call, void* workspace, size_t bytes) const {
    detail::with_c_call(
        call, [&](auto* c_call) { return segfold_run_prepared(get(), c_call, workspace, bytes); });
  }

  [[nodiscard]] const segfold_prepared* get() const { return prepared_.get(); }

 private:
  std::unique_ptr<segfold_prepared, void (*)(segfold_prepared*)> prepared_{nullptr,
                                                                           segfold_prepared_free};
};

// The signatures of the operators below. Each ends with options and a CUDA stream.
namespace detail {

struct UnsortedSegments {
  segfold_operator op;
  void operator()(const Tensor& data, const Tensor& ids, int64_t num_segments,
                  const MutableTensor& out, const Options& options = {},
                  void* stream = nullptr) const {
    run({op, {data, ids}, {out}, num_segments, {}, false, stream}, options);
  }
};

struct SortedSegments : UnsortedSegments {
  using UnsortedSegments::operator();
  void operator()(const Tensor& data, const Tensor& ids, const Tensor& indices,
                  int64_t num_segments, const MutableTensor& out, const Options& options = {},
                  void* stream = nullptr) const {
    run({op, {data, ids, indices}, {out}, num_segments, {}, false, stream}, options);
  }
};

struct TwoInputs {
  segfold_operator op;
  void operator()(const Tensor& first, const Tensor& second, const MutableTensor& out,
                  const Options& options = {}, void* stream = nullptr) const {
    run({op, {first, second}, {out}, 0, {}, false, stream}, options);
  }
};

struct CsrSegments : TwoInputs {
  using TwoInputs::operator();
  void operator()(const Tensor& data, const Tensor& offsets, const Tensor& indices,
                  const MutableTensor& out, const Options& options = {},
                  void* stream = nullptr) const {
    run({op, {data, offsets, indices}, {out}, 0, {}, false, stream}, options);
  }
};

struct AxisReduction {
  segfold_operator op;
  void operator()(const Tensor& x, const Axes& axes, bool keep_dims, const MutableTensor& out,
                  const Options& options = {}, void* stream = nullptr) const {
    run({op, {x}, {out}, 0, axes, keep_dims, stream}, options);
  }
  void operator()(const Tensor& x, const Axes& axes, const MutableTensor& out,
                  const Options& options = {}, void* stream = nullptr) const {
    (*this)(x, axes, false, out, options, stream);
  }
};

}  // namespace detail

// NOLINTBEGIN(readability-identifier-naming): these constants are called like functions.

// (data, ids, num_segments, out)
inline constexpr detail::UnsortedSegments unsorted_segment_min{SEGFOLD_UNSORTED_SEGMENT_MIN};
inline constexpr detail::UnsortedSegments unsorted_segment_max{SEGFOLD_UNSORTED_SEGMENT_MAX};
inline constexpr detail::UnsortedSegments unsorted_segment_sum{SEGFOLD_UNSORTED_SEGMENT_SUM};
inline constexpr detail::UnsortedSegments unsorted_segment_prod{SEGFOLD_UNSORTED_SEGMENT_PROD};
inline constexpr detail::UnsortedSegments unsorted_segment_mean{SEGFOLD_UNSORTED_SEGMENT_MEAN};
inline constexpr detail::UnsortedSegments unsorted_segment_var{SEGFOLD_UNSORTED_SEGMENT_VAR};
inline constexpr detail::UnsortedSegments unsorted_segment_std{SEGFOLD_UNSORTED_SEGMENT_STD};
inline constexpr detail::UnsortedSegments unsorted_segment_logsumexp{
    SEGFOLD_UNSORTED_SEGMENT_LOGSUMEXP};
inline constexpr detail::UnsortedSegments unsorted_segment_first{SEGFOLD_UNSORTED_SEGMENT_FIRST};
inline constexpr detail::UnsortedSegments unsorted_segment_last{SEGFOLD_UNSORTED_SEGMENT_LAST};
inline constexpr detail::UnsortedSegments unsorted_segment_argmin{SEGFOLD_UNSORTED_SEGMENT_ARGMIN};
inline constexpr detail::UnsortedSegments unsorted_segment_argmax{SEGFOLD_UNSORTED_SEGMENT_ARGMAX};
inline constexpr detail::UnsortedSegments unsorted_segment_softmax{
    SEGFOLD_UNSORTED_SEGMENT_SOFTMAX};
inline constexpr detail::UnsortedSegments unsorted_segment_log_softmax{
    SEGFOLD_UNSORTED_SEGMENT_LOG_SOFTMAX};
inline constexpr detail::UnsortedSegments unsorted_segment_median{SEGFOLD_UNSORTED_SEGMENT_MEDIAN};
inline constexpr detail::UnsortedSegments unsorted_segment_quantile{
    SEGFOLD_UNSORTED_SEGMENT_QUANTILE};
inline constexpr detail::UnsortedSegments unsorted_segment_cumsum{SEGFOLD_UNSORTED_SEGMENT_CUMSUM};
inline constexpr detail::UnsortedSegments unsorted_segment_rank{SEGFOLD_UNSORTED_SEGMENT_RANK};

// (data, ids, [indices,] num_segments, out)
inline constexpr detail::SortedSegments segment_min{{SEGFOLD_SEGMENT_MIN}};
inline constexpr detail::SortedSegments segment_max{{SEGFOLD_SEGMENT_MAX}};
inline constexpr detail::SortedSegments segment_sum{{SEGFOLD_SEGMENT_SUM}};
inline constexpr detail::SortedSegments segment_prod{{SEGFOLD_SEGMENT_PROD}};
inline constexpr detail::SortedSegments segment_mean{{SEGFOLD_SEGMENT_MEAN}};
inline constexpr detail::SortedSegments segment_var{{SEGFOLD_SEGMENT_VAR}};
inline constexpr detail::SortedSegments segment_std{{SEGFOLD_SEGMENT_STD}};
inline constexpr detail::SortedSegments segment_logsumexp{{SEGFOLD_SEGMENT_LOGSUMEXP}};
inline constexpr detail::SortedSegments segment_first{{SEGFOLD_SEGMENT_FIRST}};
inline constexpr detail::SortedSegments segment_last{{SEGFOLD_SEGMENT_LAST}};
inline constexpr detail::SortedSegments segment_argmin{{SEGFOLD_SEGMENT_ARGMIN}};
inline constexpr detail::SortedSegments segment_argmax{{SEGFOLD_SEGMENT_ARGMAX}};
inline constexpr detail::SortedSegments segment_softmax{{SEGFOLD_SEGMENT_SOFTMAX}};
inline constexpr detail::SortedSegments segment_log_softmax{{SEGFOLD_SEGMENT_LOG_SOFTMAX}};
inline constexpr detail::SortedSegments segment_median{{SEGFOLD_SEGMENT_MEDIAN}};
inline constexpr detail::SortedSegments segment_quantile{{SEGFOLD_SEGMENT_QUANTILE}};
inline constexpr detail::SortedSegments segment_cumsum{{SEGFOLD_SEGMENT_CUMSUM}};
inline constexpr detail::SortedSegments segment_rank{{SEGFOLD_SEGMENT_RANK}};

// (data, offsets, [indices,] out)
inline constexpr detail::CsrSegments csr_segment_min{{SEGFOLD_CSR_SEGMENT_MIN}};
inline constexpr detail::CsrSegments csr_segment_max{{SEGFOLD_CSR_SEGMENT_MAX}};
inline constexpr detail::CsrSegments csr_segment_sum{{SEGFOLD_CSR_SEGMENT_SUM}};
inline constexpr detail::CsrSegments csr_segment_prod{{SEGFOLD_CSR_SEGMENT_PROD}};
inline constexpr detail::CsrSegments csr_segment_mean{{SEGFOLD_CSR_SEGMENT_MEAN}};
inline constexpr detail::CsrSegments csr_segment_var{{SEGFOLD_CSR_SEGMENT_VAR}};
inline constexpr detail::CsrSegments csr_segment_std{{SEGFOLD_CSR_SEGMENT_STD}};
inline constexpr detail::CsrSegments csr_segment_logsumexp{{SEGFOLD_CSR_SEGMENT_LOGSUMEXP}};
inline constexpr detail::CsrSegments csr_segment_first{{SEGFOLD_CSR_SEGMENT_FIRST}};
inline constexpr detail::CsrSegments csr_segment_last{{SEGFOLD_CSR_SEGMENT_LAST}};
inline constexpr detail::CsrSegments csr_segment_argmin{{SEGFOLD_CSR_SEGMENT_ARGMIN}};
inline constexpr detail::CsrSegments csr_segment_argmax{{SEGFOLD_CSR_SEGMENT_ARGMAX}};
inline constexpr detail::CsrSegments csr_segment_softmax{{SEGFOLD_CSR_SEGMENT_SOFTMAX}};
inline constexpr detail::CsrSegments csr_segment_log_softmax{{SEGFOLD_CSR_SEGMENT_LOG_SOFTMAX}};
inline constexpr detail::CsrSegments csr_segment_median{{SEGFOLD_CSR_SEGMENT_MEDIAN}};
inline constexpr detail::CsrSegments csr_segment_quantile{{SEGFOLD_CSR_SEGMENT_QUANTILE}};
inline constexpr detail::CsrSegments csr_segment_cumsum{{SEGFOLD_CSR_SEGMENT_CUMSUM}};
inline constexpr detail::CsrSegments csr_segment_rank{{SEGFOLD_CSR_SEGMENT_RANK}};

// (x, axes, [keep_dims,] out). No axes, {}, means every axis.
inline constexpr detail::AxisReduction reduce_any{SEGFOLD_REDUCE_ANY};
inline constexpr detail::AxisReduction reduce_all{SEGFOLD_REDUCE_ALL};

// (values, ids, out)
inline constexpr detail::TwoInputs gather_segments{SEGFOLD_GATHER_SEGMENTS};

// (a, b, out)
inline constexpr detail::TwoInputs equal_count{SEGFOLD_EQUAL_COUNT};

// (sorted, values, out)
inline constexpr detail::TwoInputs upper_bound{SEGFOLD_UPPER_BOUND};
inline constexpr detail::TwoInputs lower_bound{SEGFOLD_LOWER_BOUND};

// NOLINTEND(readability-identifier-naming)

inline void group_segments(const Tensor& ids, int64_t num_segments, const MutableTensor& order,
                           const MutableTensor& offsets, const Options& options = {},
                           void* stream = nullptr) {
  run({SEGFOLD_GROUP_SEGMENTS, {ids}, {order, offsets}, num_segments, {}, false, stream}, options);
}

inline void segment_sizes(const Tensor& ids, int64_t num_segments, const MutableTensor& out,
                          const Options& options = {}, void* stream = nullptr) {
  run({SEGFOLD_SEGMENT_SIZES, {ids}, {out}, num_segments, {}, false, stream}, options);
}

// `out` has the shape of `keys`, and `count`, an int32 [1], says how many of its rows are used.
inline void unique(const Tensor& keys, const MutableTensor& out, const MutableTensor& ids,
                   const MutableTensor& count, const Options& options = {},
                   void* stream = nullptr) {
  Call call{SEGFOLD_UNIQUE, {keys}, {out, ids}, 0, {}, false, stream};
  call.count = count;
  run(call, options);
}

}  // namespace segfold
// NOLINTEND(google-explicit-constructor,modernize-*)
