// The call that is being tuned: an operator's or a formula's.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "runtime/internal.hpp"
#include "tools/common/host_tensor.hpp"
#include "tools/tune/candidates.hpp"

namespace segfold::tune {

class Rig;
class Store;

// Making one touches no GPU, so that a machine without one can compile for it, and so that workers
// can still be forked.
class Subject {
 public:
  virtual ~Subject() = default;

  [[nodiscard]] std::string name() const {
    return problem.op != nullptr ? problem.op->name : "formula";
  }
  [[nodiscard]] bool on_gpu() const { return device.device_type != kDLCPU; }

  // Such as "segment_max of float32 [8, 4], int32 [8]".
  [[nodiscard]] virtual std::string describe() const = 0;
  // How the ids are spread; empty unless it is an operator with segments.
  [[nodiscard]] virtual std::map<std::string, double> id_statistics() const { return {}; }
  // Text that differs between calls, down to their values.
  [[nodiscard]] virtual std::string fingerprint() const = 0;

  // The knobs, and how many schedules can serve the call.
  virtual void print_space(core::Backend backend) const = 0;
  // Those schedules, for any backend.
  [[nodiscard]] virtual Candidates space(core::Backend backend) const = 0;
  // Those that this machine can measure, with no schedule twice.
  [[nodiscard]] virtual Candidates candidates(const Store& store) const = 0;

  // Differs between calls whose kernels do, and is fit for a folder's name.
  [[nodiscard]] virtual std::string kernels_key() const = 0;
  [[nodiscard]] virtual std::vector<std::string> compile_command(const Candidate& candidate,
                                                                 const Store& store) const = 0;

  [[nodiscard]] virtual std::unique_ptr<Rig> make_rig(const Store& store) const = 0;

  tuning::Problem problem;
  DLDevice device{};
  int threads = 1;
  std::filesystem::path compiler;               // the program that makes candidates
  std::vector<std::filesystem::path> reducers;  // the files of the user's own
};

inline size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

inline size_t hash_of(const tools::HostTensor& tensor) {
  const std::span<char> bytes = tensor.elements<char>();
  return hash_of(std::string_view(bytes.data(), bytes.size()));
}

}  // namespace segfold::tune
