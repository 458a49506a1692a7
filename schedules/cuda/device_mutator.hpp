// A rewrite that knows whether it is in code for a GPU.
#pragma once

#include <Halide.h>

namespace segfold::gen {

template <Halide::DeviceAPI api>
class DeviceMutator : public Halide::Internal::IRMutator {
 protected:
  using IRMutator::visit;

  Halide::Internal::Stmt visit(const Halide::Internal::For* loop) override {
    const Halide::Internal::ScopedValue<bool> inside(on_device_,
                                                     on_device_ || loop->device_api == api);
    return IRMutator::visit(loop);
  }

  [[nodiscard]] bool on_device() const { return on_device_; }

 private:
  bool on_device_ = false;
};

}  // namespace segfold::gen
