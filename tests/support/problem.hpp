// A call described in host memory, and the same call ready to run on a device.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "segfold/segfold.hpp"
#include "tests/support/device.hpp"
#include "tests/support/host_tensor.hpp"

namespace segfold::test {

using Outputs = std::vector<HostTensor>;
using PreparedHandle = std::shared_ptr<segfold_prepared>;

struct Problem {
  segfold_operator op{};
  std::vector<HostTensor> inputs{};
  int64_t num_segments = 0;
  Axes axes{};
  bool keep_dims = false;
  DLDataType count_type = kI32;  // of a search's or a count's result
  Layout output_layout = Layout::dense;
  Edge edge = Edge::end;
  bool prepared = false;  // run in a workspace of exactly the size that the library asks for
  Options options{};
  int64_t axis = 0, batch_dims = 0;
  std::optional<HostTensor> weights{}, result{}, upstream{};
  std::optional<DLDataType>
      out_type{};  // of a sum, product or mean, if not the least that it may be

  // The same problem, with drop_large_ids if its ids need that.
  [[nodiscard]] Problem dropping() const;

  // Outputs of the reference's shapes, full of poison.
  [[nodiscard]] Outputs blank_outputs() const;

  // What the reference finds wrong with the outputs, or "".
  [[nodiscard]] std::string check(const Outputs& outputs) const;

  [[nodiscard]] std::string describe() const;
};

// Copies of a problem's tensors on a device. Tests of bad arguments edit the public members.
class Staged {
 public:
  Staged(Device& device, const Problem& problem);
  Staged(const Staged&) = delete;
  Staged& operator=(const Staged&) = delete;

  // Poisons the outputs, then runs the call, eagerly or prepared as the problem says.
  segfold_status run();
  segfold_status run(const segfold_prepared* prepared, size_t workspace_bytes);

  // These throw if the library refuses.
  [[nodiscard]] PreparedHandle prepare() const;
  [[nodiscard]] size_t workspace_size(const segfold_prepared* prepared) const;

  [[nodiscard]] Outputs fetch() const;
  [[nodiscard]] bool inputs_are_untouched() const;
  [[nodiscard]] bool outputs_are_untouched() const;

  [[nodiscard]] const Problem& problem() const { return problem_; }

  std::array<DLTensor, 3> inputs{};
  std::array<DLTensor, 3> outputs{};
  std::array<DLTensor, 3> extras{};  // those of weights, result and upstream that there are
  segfold_call call{};
  segfold_options options{};

 private:
  void poison_outputs();
  [[nodiscard]] bool holds(const std::vector<Memory>& memory,
                           const std::vector<HostTensor>& tensors) const;

  Device& device_;
  Problem problem_;
  Outputs blanks_;
  std::vector<HostTensor> extras_;
  std::vector<Memory> extra_memory_;
  std::vector<Memory> input_memory_;
  std::vector<Memory> output_memory_;
};

// The names that options.variant can take for an operator and the type of its first input.
std::vector<std::string> variants(segfold_operator op, DLDataType type, DLDeviceType device);

}  // namespace segfold::test
