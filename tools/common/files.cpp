#include "tools/common/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "tools/common/fail.hpp"

namespace segfold::tools {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void fail_on(const fs::path& path, std::string_view action, int error = errno) {
  fail("{}: cannot {}: {}", path.string(), action, std::generic_category().message(error));
}

// Unlike fs::canonical, this follows a link to a file that does not exist yet.
fs::path follow_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

}  // namespace

MappedFile map_file(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_on(path, "read");
  if (S_ISDIR(status.st_mode)) fail_on(path, "read", EISDIR);
  if (!S_ISREG(status.st_mode)) {
    fail("{}: cannot map a pipe or a device; save it to a file first", path.string());
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_on(path, "read");
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (memory == MAP_FAILED) fail_on(path, "map", error);
  return {{static_cast<std::byte*>(memory), [size](void* owned) { munmap(owned, size); }}, size};
}

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail_on(path, "write");
  // A rename needs no right to the file itself, and would replace a write-protected one.
  if (exists && access(path.c_str(), W_OK) != 0) fail_on(path, "write");

  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_on(path, "write");
    return;
  }
  target_ = follow_links(path);
  temporary_ = target_.parent_path() / fmt::format(".segfold-{:08x}.tmp", std::random_device()());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_on(path, "write");
  // Some file systems have no permissions to keep, which is no reason to lose the result.
  if (exists) fchmod(descriptor_, status.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_on(path_, "write");
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_on(path_, "write");
  }
  temporary_.clear();
}

}  // namespace segfold::tools
