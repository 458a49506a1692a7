#include "tools/common/npy.hpp"

#include <algorithm>
#include <cctype>
#include <set>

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

// Any other ending may be part of a name, such as mktemp's.
void check_npy_name(const std::filesystem::path& path) {
  static const std::set<std::string> others = {
      ".csv",  ".tsv",     ".txt",         ".json",  ".jsonl", ".yaml", ".xml", ".xls",
      ".xlsx", ".parquet", ".feather",     ".arrow", ".orc",   ".npz",  ".pkl", ".pickle",
      ".pt",   ".pth",     ".safetensors", ".h5",    ".hdf5",  ".nc",   ".mat", ".mtx",
      ".zarr", ".gz",      ".bz2",         ".xz",    ".zst",   ".zip"};
  if (path.empty()) fail("-o was given an empty file name");
  std::string ending = path.extension();
  for (char& letter : ending)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (!others.contains(ending)) return;
  fail("{}: -o writes NumPy's .npy format, and not {}; name it .npy, or leave out -o to print it",
       path.string(), ending);
}

void write_npy(OutputFile& file, const HostTensor& tensor) {
  file.write(format_npy_header(tensor.type(), tensor.shape(), tensor.order()));
  file.write(tensor.bytes());
}

}  // namespace segfold::tools
