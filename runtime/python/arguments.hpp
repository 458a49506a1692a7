// Python values as the C interface's arguments, and its statuses as Python's exceptions.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/internal.hpp"
#include "runtime/schema/operators.hpp"

namespace segfold::python {

namespace nb = nanobind;

struct Tuning {
  std::unique_ptr<segfold_tuning, decltype(&segfold_tuning_free)> loaded;
  std::vector<tuning::Entry> entries;  // for formulas
  size_t digest = 0;                   // stands for it in a graph
};

// Raises the exception for a failure, with the library's message.
void check(segfold_status status);

const core::Operator& operator_numbered(int32_t number);

// Messages start with `op`, as the library's do.
int32_t read_int32(const char* op, const char* name, nb::handle value);

// Python follows NumPy's names where they differ.
const char* keyword_of(const core::Option& option);

// Such options may follow the required inputs without their names, in the order of kOptions.
bool is_positional(const core::Option& option);

// All of a call but its tensors and stream, read from keywords. None stands for the default.
class Settings {
 public:
  explicit Settings(const core::Operator& op) : op(op) {}
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;

  // It borrows a variant's name and a Tuning.
  void set(std::string_view keyword, nb::handle value);

  [[nodiscard]] bool gives(int slot) const;

  // `raw` has inputs that the library has accepted.
  [[nodiscard]] core::Type type_of_output(const segfold_call& raw, int slot) const;

  const core::Operator& op;
  segfold_call call{.size = sizeof call};
  segfold_options options{.size = sizeof options, .q = op.takes("q") ? core::kNoQuantile : 0};
  std::optional<core::Type> out_type;
  bool counts_segments = op.takes("num_segments");

 private:
  void set_option(const core::Option& option, nb::handle value);
  void set_outputs(nb::handle names);

  std::vector<int32_t> axes_;
  uint32_t optional_outputs_ = 0;  // a bit for each slot
  bool has_axis_ = false;
};

// Sets num_segments to the largest id + 1. It needs no GIL.
segfold_status count_segments(const core::Operator& op, segfold_call& raw);

}  // namespace segfold::python
