// The call that is being tuned.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "schedules/table/table.hpp"
#include "tools/bench/rows.hpp"
#include "tools/common/job.hpp"
#include "tools/formula/call.hpp"

namespace segfold::tune {

// Making one touches no GPU, so that a machine without one can compile for it, and so that workers
// can still be forked.
struct Subject {
  // With a reducer's file, `given` is the maximum of the same form, which stands in for it.
  Subject(bench::Workload given, const std::filesystem::path& reducer);
  explicit Subject(tools::FormulaCall given);

  [[nodiscard]] std::string name() const { return workload ? problem.op->name : "formula"; }
  [[nodiscard]] bool on_gpu() const { return device.device_type != kDLCPU; }
  [[nodiscard]] const std::vector<tools::HostTensor>& inputs() const {
    return workload ? workload->inputs : formula->inputs;
  }
  // Whether it runs as a formula, as an operator with a user's reducer does too.
  [[nodiscard]] bool is_formula() const { return base.family == core::Family::formula; }

  // Such as "segment_max of float32 [8, 4], int32 [8]".
  [[nodiscard]] std::string describe() const;
  // How the ids are spread; empty unless it is an operator with segments.
  [[nodiscard]] std::map<std::string, double> id_statistics() const;
  // Text that differs between calls, down to their values.
  [[nodiscard]] std::string fingerprint() const;
  // What tells `segfold build` about an operator.
  [[nodiscard]] std::vector<std::string> build_flags() const;

  std::optional<bench::Workload> workload;    // an operator's,
  std::optional<tools::FormulaCall> formula;  // or else this

  tuning::Problem problem;
  DLDevice device{};
  int threads = 1;
  std::vector<std::filesystem::path> reducers;  // the files of the user's own
  std::string kernels_key;  // differs between calls whose kernels do; fit for a folder's name
  // What all its schedules have in common.
  gen::VariantSpec base{
      .name = "candidate", .family = core::Family::formula, .strategy = core::Strategy::formula};

  // Of an operator.
  core::Causes causes;
  const core::Variant* on_cpu = nullptr;  // the default there
  core::Type out_type{};
};

const core::Catalog& stock_catalog();

core::Operation operation_of(const tools::Job& job,
                             std::shared_ptr<const core::Tuning> tuning = nullptr);

// For a call that the tuned kernels do not take as it is.
[[noreturn]] void refuse_steps(std::string_view op);

inline size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

inline size_t hash_of(const tools::HostTensor& tensor) {
  const std::span<char> bytes = tensor.elements<char>();
  return hash_of(std::string_view(bytes.data(), bytes.size()));
}

}  // namespace segfold::tune
