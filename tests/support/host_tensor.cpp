#include "tests/support/host_tensor.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace segfold::test {
namespace {

using reference::with_type;

// bits() and set_bits() copy the low bytes of a uint64_t.
static_assert(std::endian::native == std::endian::little);

constexpr int64_t kCacheLine = 64;

Extents strides_for(const Extents& shape, Layout layout) {
  const size_t rank = shape.size();
  Extents strides(rank);
  int64_t stride = layout == Layout::stepped ? 2 : 1;
  for (size_t step = 0; step < rank; ++step) {
    const size_t axis = layout == Layout::transposed ? step : rank - 1 - step;
    strides[axis] = layout == Layout::reversed ? -stride : stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  if (rank > 0 && layout == Layout::padded) strides[0] += 4;
  if (rank > 0 && layout == Layout::flipped) strides[0] = -strides[0];
  if (rank > 0 && layout == Layout::broadcast) strides[0] = 0;
  return strides;
}

}  // namespace

std::string name_of(DLDataType type) {
  const std::string bits = std::to_string(type.bits);
  switch (type.code) {
    case kDLBool: return "bool";
    case kDLInt: return "int" + bits;
    case kDLUInt: return "uint" + bits;
    case kDLBfloat: return "bfloat" + bits;
    default: return "float" + bits;
  }
}

Number highest(DLDataType type) {
  Number value = 0;
  with_type(type, [&]<class T>(T) { value = reference::highest<T>(); });
  return value;
}

Number lowest(DLDataType type) {
  Number value = 0;
  with_type(type, [&]<class T>(T) { value = reference::lowest<T>(); });
  return value;
}

Number from_bits(DLDataType type, uint64_t bits) {
  Number value = 0;
  with_type(type, [&]<class T>(T) {
    value = reference::load<T>(std::as_bytes(std::span(&bits, 1)).data());
  });
  return value;
}

HostTensor::HostTensor(DLDataType type, Extents shape, Layout layout)
    : type_(type),
      shape_(std::move(shape)),
      layout_(layout),
      strides_(strides_for(shape_, layout)),
      walk_(dlpack(nullptr, {})) {
  if (size() == 0) return;
  int64_t bytes = element_bytes();
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    const int64_t reach = (shape_[axis] - 1) * strides_[axis] * element_bytes();
    bytes += std::abs(reach);
    origin_ -= std::min<int64_t>(reach, 0);
  }
  if (layout == Layout::shifted || layout == Layout::misaligned) {
    origin_ = layout == Layout::shifted ? element_bytes() : 1;
    bytes = (origin_ + bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  }
  storage_.assign(bytes, kPoison);
}

uint64_t HostTensor::bits(int64_t position) const {
  uint64_t bits = 0;
  std::memcpy(&bits, &storage_[origin_ + walk_[position]], element_bytes());
  return bits;
}

void HostTensor::set_bits(int64_t position, uint64_t bits) {
  std::memcpy(&storage_[origin_ + walk_[position]], &bits, element_bytes());
}

Number HostTensor::get(int64_t position) const { return from_bits(type_, bits(position)); }

void HostTensor::set(int64_t position, Number value) {
  with_type(type_, [&]<class T>(T) {
    const T element = reference::element_of<T>(value);
    std::memcpy(&storage_[origin_ + walk_[position]], &element, sizeof element);
  });
}

Numbers HostTensor::values() const {
  Numbers values(size());
  for (int64_t i = 0; i < size(); ++i) values[i] = get(i);
  return values;
}

HostTensor HostTensor::with_layout(Layout layout) const {
  HostTensor copy(type_, shape_, layout);
  for (int64_t i = 0; i < size(); ++i) copy.set_bits(i, bits(i));
  return copy;
}

bool HostTensor::gaps_are_untouched() const {
  return layout_ == Layout::dense || same_bytes(with_layout(layout_), *this);
}

DLTensor HostTensor::dlpack() const { return dlpack(storage_.data(), {kDLCPU, 0}); }

DLTensor HostTensor::dlpack(const void* base, DLDevice device) const {
  return {const_cast<void*>(base),
          device,
          static_cast<int32_t>(shape_.size()),
          type_,
          const_cast<int64_t*>(shape_.data()),
          layout_ == Layout::dense ? nullptr : const_cast<int64_t*>(strides_.data()),
          static_cast<uint64_t>(origin_)};
}

std::string HostTensor::describe() const {
  constexpr std::array kNames = {"",         " padded",  " stepped",    " transposed", " reversed",
                                 " flipped", " shifted", " misaligned", " broadcast"};
  std::ostringstream text;
  text << name_of(type_) << "[";
  for (size_t axis = 0; axis < shape_.size(); ++axis) text << (axis > 0 ? "," : "") << shape_[axis];
  text << "]" << kNames.at(static_cast<size_t>(layout_));
  return text.str();
}

bool same_bytes(const HostTensor& a, const HostTensor& b) {
  const size_t bytes = a.storage().size();
  return bytes == b.storage().size() &&
         (bytes == 0 || std::memcmp(a.storage().data(), b.storage().data(), bytes) == 0);
}

HostTensor tabulate(DLDataType type, const Extents& shape,
                    const std::function<Number(int64_t)>& value_at) {
  HostTensor result(type, shape);
  for (int64_t i = 0; i < result.size(); ++i) result.set(i, value_at(i));
  return result;
}

HostTensor tensor(DLDataType type, const Extents& shape, const Numbers& values) {
  if (Shape(shape).elements() != values.size()) {
    throw std::invalid_argument("the values do not fill the shape");
  }
  return tabulate(type, shape, [&](int64_t i) { return values[i]; });
}

HostTensor tensor(DLDataType type, const Numbers& values) {
  return tensor(type, {std::ssize(values)}, values);
}

HostTensor filled(DLDataType type, const Extents& shape, Number value) {
  const uint64_t bits = tensor(type, {value}).bits(0);
  HostTensor result(type, shape);
  for (int64_t i = 0; i < result.size(); ++i) result.set_bits(i, bits);
  return result;
}

}  // namespace segfold::test
