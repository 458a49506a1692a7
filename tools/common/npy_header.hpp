// The header of NumPy's .npy format, versions 1 to 3 (see numpy.lib.format).
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tools/common/host_tensor.hpp"

namespace segfold::tools {

struct NpyHeader {
  core::Type type = core::Type::f32;
  Extents shape;
  Order order = Order::c;
  bool swapped = false;  // The byte order is not this machine's.
  size_t data_offset = 0;
};

// Takes a whole file, and throws the cause unless exactly the stated array follows the header.
NpyHeader parse_npy_header(std::span<const std::byte> file);

// All that precedes the data in a version 1 file of this machine's byte order.
std::string format_npy_header(core::Type type, const Extents& shape, Order order = Order::c);

}  // namespace segfold::tools
