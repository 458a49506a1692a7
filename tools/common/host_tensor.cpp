#include "tools/common/host_tensor.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "tools/common/fail.hpp"

namespace segfold::tools {
namespace {

constexpr size_t kCacheLine = 64;

std::shared_ptr<std::byte> allocate(core::Type type, const Extents& shape) {
  const size_t bytes = dense_bytes(type, shape);
  void* memory = std::aligned_alloc(kCacheLine, (bytes / kCacheLine + 1) * kCacheLine);
  if (memory == nullptr)
    fail("out of memory for {}, which is {} bytes", describe(type, shape), bytes);
  return {static_cast<std::byte*>(memory), [](void* owned) { std::free(owned); }};
}

Extents dense_strides(const Extents& shape, Order order) {
  Extents strides(shape.size());
  int64_t stride = 1;
  for (size_t step = 0; step < shape.size(); ++step) {
    const size_t axis = order == Order::fortran ? step : shape.size() - 1 - step;
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

}  // namespace

size_t dense_bytes(core::Type type, const Extents& shape) {
  int64_t bytes = core::info(type).bytes;
  bool empty = false;
  for (const int64_t extent : shape) {
    empty = empty || extent == 0;
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      fail("{} is too large for any array", describe(type, shape));
    }
  }
  return empty ? 0 : static_cast<size_t>(bytes);
}

std::string describe(core::Type type, const Extents& shape) {
  return fmt::format("{} [{}]", core::info(type).name, fmt::join(shape, ", "));
}

HostTensor::HostTensor(core::Type type, const Extents& shape, Order order)
    : HostTensor(type, shape, order, allocate(type, shape)) {}

HostTensor::HostTensor(core::Type type, Extents shape, Order order,
                       std::shared_ptr<std::byte> storage)
    : type_(type),
      shape_(std::move(shape)),
      order_(order),
      bytes_(dense_bytes(type, shape_)),
      storage_(std::move(storage)) {}

MutableTensor HostTensor::view_at(void* data) const {
  return {data, core::info(type_).dlpack(), shape_, dense_strides(shape_, order_)};
}

}  // namespace segfold::tools
