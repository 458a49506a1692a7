// What the members of a named kernel's arguments take, in its NAME.hpp. It needs no library.
#pragma once

#include "segfold/segfold.hpp"

// These convert implicitly on purpose.
// NOLINTBEGIN(google-explicit-constructor,modernize-*)
namespace segfold {

// A tensor of T, which is const unless the kernel writes it, and void if it may have several types.
// It has no default, so that a call cannot leave it out. A container or a pointer of another type
// does not compile. That of a view or a DLTensor is checked in the call.
template <class T>
class Argument {
  using Void = std::conditional_t<std::is_const_v<T>, const void, void>;
  using Number = std::conditional_t<std::is_void_v<T>, char, std::remove_const_t<T>>;
  template <class Other>
  using IfTakes = std::enable_if_t<std::is_convertible_v<Other*, T*>>;

 public:
  template <class Container, class = IfTakes<detail::Element<Container>>>
  Argument(Container&& values) : view_(values) {}
  template <class Container, class = IfTakes<detail::Element<Container>>,
            class = std::enable_if_t<std::is_class_v<std::remove_reference_t<Container>>>>
  Argument(Container&& values, const Shape& shape) : view_(values, shape) {}
  template <class Other, class = IfTakes<Other>>
  Argument(Other* data, const Shape& shape, const Shape& strides = {})
      : view_(data, shape, strides) {}
  template <class Other, class = detail::IfPointsTo<Other, Void>>
  Argument(const BasicTensor<Other>& view) : view_(view.dlpack()) {}
  Argument(const DLTensor& tensor) : view_(tensor) {}

  // An input of rank 0, on the CPU. A float does not become an integer.
  template <class Other,
            std::enable_if_t<std::is_arithmetic_v<Other> && std::is_const_v<T> &&
                                 !std::is_void_v<T> && std::is_arithmetic_v<Number> &&
                                 (std::is_integral_v<Other> || std::is_floating_point_v<Number>),
                             int> = 0>
  Argument(Other number)
      : view_(nullptr, type_of<Number>(), {}), number_(static_cast<Number>(number)) {
    if (std::is_integral_v<Number> &&
        (static_cast<Other>(*number_) != number || (*number_ > Number{}) != (number > Other{})))
      throw Error(SEGFOLD_INVALID_ARGUMENT, std::to_string(number) + " does not fit its type");
  }

  // The result points into this.
  [[nodiscard]] DLTensor dlpack() const {
    DLTensor tensor = view_.dlpack();
    if (number_) tensor.data = const_cast<Number*>(&*number_);
    return tensor;
  }

 private:
  BasicTensor<Void> view_;
  std::optional<Number> number_;
};

// Segment i is rows offsets[i] to offsets[i + 1] - 1.
struct Csr {
  Tensor offsets;
};

// An id that is named in GROUPED: as segfold_ids.
template <class T>
class Ids {
 public:
  // The call groups them.
  template <class Given, class = std::enable_if_t<std::is_constructible_v<Argument<T>, Given>>>
  Ids(Given&& ids) : ids_(std::in_place, std::forward<Given>(ids)) {}

  // With what group_segments made of them.
  Ids(const Argument<T>& ids, const Tensor& order, const Tensor& offsets)
      : ids_(ids), order_(order), offsets_(offsets) {}
  Ids(const Csr& rows) : offsets_(rows.offsets) {}

  // For as long as this and the result last.
  struct Tensors {
    std::optional<DLTensor> ids, order, offsets;

    [[nodiscard]] segfold_ids get() const {
      return {ids ? &*ids : nullptr, order ? &*order : nullptr, offsets ? &*offsets : nullptr};
    }
  };
  [[nodiscard]] Tensors dlpack() const { return {of(ids_), of(order_), of(offsets_)}; }

 private:
  template <class View>
  static std::optional<DLTensor> of(const std::optional<View>& view) {
    return view ? std::optional(view->dlpack()) : std::nullopt;
  }

  std::optional<Argument<T>> ids_;
  std::optional<Tensor> order_, offsets_;
};

}  // namespace segfold
// NOLINTEND(google-explicit-constructor,modernize-*)
