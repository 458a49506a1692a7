#include "tools/cli/print.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace segfold::tools {
namespace {

// Either 16-bit float, exactly.
float widen(uint64_t bits, int mantissa_bits) {
  const auto unit = 1U << static_cast<unsigned>(mantissa_bits);
  const auto magnitude = static_cast<unsigned>(bits & 0x7fffU);
  const auto exponent = static_cast<int>(magnitude / unit);
  const auto top = static_cast<int>(0x7fffU / unit);
  const unsigned fraction = magnitude % unit;
  float value = fraction == 0 ? std::numeric_limits<float>::infinity() : std::nanf("");
  if (exponent < top) {
    value = std::ldexp(static_cast<float>(exponent == 0 ? fraction : unit + fraction),
                       std::max(exponent, 1) - top / 2 - mantissa_bits);
  }
  return bits == magnitude ? value : -value;
}

template <class Float>
void print_float(Float value) {
  fmt::print("{}", std::isnan(value) ? std::fabs(value) : value);  // never "-nan"
}

void print_element(const core::TypeInfo& type, const std::byte* element) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  std::memcpy(&bits, element, static_cast<size_t>(type.bytes));
  if (type.type == core::Type::f64) {
    print_float(std::bit_cast<double>(bits));
  } else if (type.type == core::Type::f32) {
    print_float(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  } else if (type.is_float()) {
    print_float(widen(bits, type.mantissa_bits));
  } else if (type.code == kDLBool) {
    fmt::print("{}", bits != 0);
  } else if (type.code == kDLUInt) {
    fmt::print("{}", bits);
  } else {
    const int spare = 64 - type.bits();
    fmt::print("{}", static_cast<int64_t>(bits << spare) >> spare);
  }
}

// Prints the block that starts at `next` and spans the axes from `axis` on. Returns its end.
const std::byte* print_block(const HostTensor& tensor, size_t axis, const std::byte* next) {
  const Extents& shape = tensor.shape();
  if (axis == shape.size()) {
    const core::TypeInfo& type = core::info(tensor.type());
    print_element(type, next);
    return next + type.bytes;
  }
  const std::string separator =
      axis + 1 == shape.size() ? ", " : ",\n" + std::string(axis + 1, ' ');
  fmt::print("[");
  for (int64_t i = 0; i < shape[axis]; ++i) {
    if (i > 0) fmt::print("{}", separator);
    next = print_block(tensor, axis + 1, next);
  }
  fmt::print("]");
  return next;
}

}  // namespace

void print_tensor(const HostTensor& tensor) {
  // Spelling out the empty rows of a shape such as [2000000000, 0] would help nobody.
  if (tensor.bytes().empty()) {
    fmt::print("[]");
  } else {
    print_block(tensor, 0, tensor.bytes().data());
  }
  fmt::print("\n");
}

}  // namespace segfold::tools
