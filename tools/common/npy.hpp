// Tensors in and out of NumPy's .npy files.
#pragma once

#include <filesystem>

#include "tools/common/files.hpp"
#include "tools/common/host_tensor.hpp"

namespace segfold::tools {

// The result is a read-only view of the file. Only data of the other byte order is copied.
HostTensor parse_npy(const MappedFile& file);

// Maps and parses. Every message starts with the path.
HostTensor read_npy(const std::filesystem::path& path);

// Throws if the name of an output is empty, or promises another format.
void check_npy_name(const std::filesystem::path& path);

// The caller commits, so that several results can all be written before any takes effect.
void write_npy(OutputFile& file, const HostTensor& tensor);

}  // namespace segfold::tools
