// Memory on the first GPU. The driver is loaded when first needed, so the tools start without one.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace segfold::tools {

namespace detail {
void* cuda_function(const char* name);
void check_cuda(const char* name, int result);
}  // namespace detail

// Calls a function of the driver in the primary context of GPU 0, and throws if it fails. `name` is
// the exported symbol, with any "_v2". The arguments must have exactly the types in cuda.h.
template <class... Arguments>
void cuda_call(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(detail::cuda_function(name));
  detail::check_cuda(name, function(arguments...));
}

// Copies of a buffer share its memory. Transfers are ordered with the default stream.
class DeviceBuffer {
 public:
  explicit DeviceBuffer(size_t bytes);

  [[nodiscard]] void* data() const { return memory_.get(); }
  void upload(std::span<const std::byte> from) const;
  void download(std::span<std::byte> to) const;

 private:
  std::shared_ptr<void> memory_;
};

}  // namespace segfold::tools
