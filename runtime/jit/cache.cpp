// An entry is a sealed key and value, named by the key's hash. It appears whole, by a rename, and
// is checked whenever it is read. So no file is locked, and a killed process holds nothing.
#include "runtime/jit/cache.hpp"

#include <fcntl.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/jit/file.hpp"

namespace segfold::jit {
namespace {

namespace fs = std::filesystem;

constexpr off_t kMostBytes = off_t{256} << 20;

std::string hash_of(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

fs::path variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The entries have a folder to themselves, as the one that the user names may be shared, or hold
// other things.
fs::path cache_folder() {
  fs::path root = variable("SEGFOLD_CACHE_DIR");
  if (root.empty()) {
    fs::path caches = variable("XDG_CACHE_HOME");
    if (!caches.is_absolute()) caches = variable("HOME") / ".cache";
    if (!caches.is_absolute()) throw std::runtime_error("HOME is not set");
    root = caches / "segfold";
  }
  return root / ("kernels-" + std::to_string(geteuid()));
}

// Entries are machine code, so none is trusted that another user could have written.
bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::optional<Compiled> find(const std::string& key) {
  try {
    const fs::path path = cache_folder() / hash_of(key);
    const File entry(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), path);
    if (!is_private(entry.status()) || entry.status().st_size > kMostBytes) return std::nullopt;
    const std::string bytes = entry.read();
    const std::vector<std::string_view> fields = unseal(bytes, 2);
    if (fields[0] != key) return std::nullopt;
    futimens(entry.descriptor(), nullptr);  // the longest unused go first
    return decode_compiled(fields[1]);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // missing or damaged
  }
}

// What a killed process left half written grows old and goes like any entry.
void make_room(const fs::path& folder, off_t needed) {
  std::vector<std::tuple<time_t, off_t, fs::path>> files;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) continue;
    files.emplace_back(status.st_mtime, status.st_size, path);
  }
  std::ranges::sort(files, std::greater());
  for (const auto& [used, bytes, path] : files) {
    needed += bytes;
    if (needed > kMostBytes) unlink(path.c_str());
  }
}

void store(const std::string& key, const Compiled& compiled) {
  const fs::path folder = cache_folder();
  if (fs::create_directories(folder.parent_path())) {
    fs::permissions(folder.parent_path(), fs::perms::owner_all);
  }
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  if (lstat(folder.c_str(), &status) == 0 && !is_private(status)) {
    throw std::runtime_error(folder.string() + " is not private to this user");
  }
  const std::string bytes = seal({key, encode(compiled)});
  const fs::path path = folder / hash_of(key);
  std::string draft = path.string() + ".XXXXXX";
  const File entry(mkostemp(draft.data(), O_CLOEXEC), folder);
  make_room(folder, std::ssize(bytes));
  entry.write(bytes);
  fs::rename(draft, path);
}

Compiled find_or_compile(const Toolchain& toolchain, const Request& request, const std::string& key,
                         std::string& warning) {
  if (std::optional<Compiled> found = find(key)) return *std::move(found);
  Compiled compiled = compile(toolchain, request);
  try {
    store(key, compiled);
  } catch (const std::runtime_error& error) {
    warning =
        "compiled formulas cannot be kept (" + std::string(error.what()) +
        "), so each process compiles them again. Set SEGFOLD_CACHE_DIR to a folder of your own";
  }
  return compiled;
}

// What the threads that want one key share. If one fails, the next tries for itself.
struct Shared {
  std::timed_mutex turn;
  std::optional<Compiled> compiled;
};

struct Wanted {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Shared>> by_key;
};

// A forked child starts anew, as the threads that hold its locks are gone.
Wanted* wanted = new Wanted;
[[maybe_unused]] const int watches_forks =
    pthread_atfork(nullptr, nullptr, [] { wanted = new Wanted; });

std::shared_ptr<Shared> share(const std::string& key) {
  const std::lock_guard lock(wanted->mutex);
  std::erase_if(wanted->by_key, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Shared> shared = wanted->by_key[key].lock();
  if (!shared) wanted->by_key[key] = shared = std::make_shared<Shared>();
  return shared;
}

}  // namespace

Compiled compile_cached(const Toolchain& toolchain, const Request& request, std::string& warning) {
  // The worker holds the whole compiler, so its bytes tell this build from any other.
  const File worker(open(toolchain.worker.c_str(), O_RDONLY | O_CLOEXEC), toolchain.worker);
  const std::string key = seal({hash_of(worker.read()), encode(request)});
  const std::shared_ptr<Shared> shared = share(key);
  std::unique_lock turn(shared->turn, std::defer_lock);
  while (!turn.try_lock_for(kPollPeriod)) {
    if (toolchain.check_interrupt) toolchain.check_interrupt();
  }
  if (!shared->compiled) shared->compiled = find_or_compile(toolchain, request, key, warning);
  return *shared->compiled;
}

}  // namespace segfold::jit
