#include "tools/bench/floor.hpp"

#include <atomic>
#include <cstring>

#include "tools/bench/inputs.hpp"
#include "tools/bench/timing.hpp"

namespace segfold::bench {
namespace {

constexpr int64_t kBytes = int64_t{512} << 20;
constexpr size_t kTask = size_t{4} << 20;

// Reads one task's bytes as several streams, which lets more misses be in flight.
[[gnu::target_clones("avx512f", "avx2", "default")]] uint64_t read(const std::byte* data,
                                                                   int streams) {
  using Half = uint64_t __attribute__((vector_size(32), may_alias));
  const auto* lines = reinterpret_cast<const Half*>(data);
  const size_t length = kTask / sizeof(Half) / streams / 4 * 4;
  Half low{};
  Half high{};
  for (size_t at = 0; at < length; at += 4) {
    for (const Half* line = lines + at; line < lines + streams * length; line += length) {
      low |= line[0] | line[2];
      high |= line[1] | line[3];
    }
  }
  low |= high;
  return low[0] | low[1] | low[2] | low[3];
}

}  // namespace

size_t bytes_moved(tools::Job& job) {
  size_t bytes = 0;
  for (const auto& tensor : job.inputs()) bytes += tensor.bytes().size();
  for (const auto& tensor : job.fetch_outputs()) bytes += tensor.bytes().size();
  return bytes;
}

Bandwidth::Bandwidth(bool cuda, int threads) : threads_(threads) {
  if (cuda) {
    device_ = {tools::DeviceBuffer(kBytes), tools::DeviceBuffer(kBytes)};
    return;
  }
  host_ = allocate(core::Type::u8, {kBytes});
  std::memset(host_->bytes().data(), 1, kBytes);
  double best = 0;
  int fastest = 1;
  for (const int streams : {1, 2, 4, 8}) {
    streams_ = streams;
    const double rate = median({measure(), measure(), measure()});
    if (rate > best) std::tie(best, fastest) = std::pair(rate, streams);
  }
  streams_ = fastest;
}

double Bandwidth::measure() const {
  if (!host_) {
    constexpr int kCopies = 8;
    return 2.0 * kCopies * kBytes / seconds_of([&] {
             for (int i = 0; i < kCopies; ++i) {
               tools::cuda_call("cuMemcpyDtoD_v2", device_[0].data(), device_[1].data(),
                                size_t{kBytes});
             }
             tools::cuda_call("cuCtxSynchronize");
           });
  }
  std::atomic<size_t> next = 0;
  std::atomic<uint64_t> seen = 0;
  return kBytes / seconds_of([&] {
           on_threads(threads_, [&](int) {
             for (size_t at = next.fetch_add(kTask); at < kBytes; at = next.fetch_add(kTask)) {
               seen |= read(&host_->bytes()[at], streams_);
             }
           });
         });
}

}  // namespace segfold::bench
