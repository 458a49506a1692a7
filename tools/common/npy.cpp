#include "tools/common/npy.hpp"

#include <algorithm>

#include "tools/common/fail.hpp"
#include "tools/common/npy_header.hpp"

namespace segfold::tools {
namespace {

HostTensor swap_bytes(const HostTensor& source) {
  HostTensor swapped(source.type(), source.shape(), source.order());
  const std::byte* from = source.bytes().data();
  const std::span<std::byte> to = swapped.bytes();
  const auto width = static_cast<size_t>(core::info(source.type()).bytes);
  for (size_t at = 0; at < to.size(); at += width) {
    std::reverse_copy(from + at, from + at + width, &to[at]);
  }
  return swapped;
}

}  // namespace

HostTensor parse_npy(const MappedFile& file) {
  const NpyHeader header = parse_npy_header({file.data.get(), file.size});
  const HostTensor view(header.type, header.shape, header.order,
                        {file.data, file.data.get() + header.data_offset});
  return header.swapped ? swap_bytes(view) : view;
}

HostTensor read_npy(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  try {
    return parse_npy(file);
  } catch (const std::runtime_error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

void write_npy(OutputFile& file, const HostTensor& tensor) {
  file.write(format_npy_header(tensor.type(), tensor.shape(), tensor.order()));
  file.write(tensor.bytes());
}

}  // namespace segfold::tools
