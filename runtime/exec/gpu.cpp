#include "runtime/exec/gpu.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "runtime/exec/error.hpp"

namespace segfold::core {
namespace {

// Never destroyed, as a call may come at exit.
struct Tags {
  std::mutex mutex;
  std::map<std::string, int32_t> numbers;
};
Tags& tags = *new Tags;

}  // namespace

int32_t fault_tag(const std::string& words) {
  const std::scoped_lock lock(tags.mutex);
  return tags.numbers.try_emplace(words, tags.numbers.size() + 1).first->second;
}

void report_fault(Gpu& gpu, int ordinal) {
  uint64_t* const word = gpu.fault_word(ordinal);
  if (word == nullptr || std::atomic_ref(*word) == 0) return;
  const uint64_t fault = std::atomic_ref(*word).exchange(0);
  const std::scoped_lock lock(tags.mutex);
  for (const auto& [words, tag] : tags.numbers) {
    if (std::cmp_equal(tag, fault >> 32))
      fail(SEGFOLD_INVALID_DATA, "an earlier call of ", words, "; see position ",
           fault & UINT32_MAX);
  }
}

}  // namespace segfold::core
