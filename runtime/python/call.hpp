// One operator call on Python's arrays: borrow the inputs, allocate the results, run.
#pragma once

#include <array>

#include "runtime/python/arguments.hpp"
#include "runtime/python/exchange.hpp"

namespace segfold::python {

// Plain NumPy arrays are handled here, as a tiny call has about a microsecond to spend. For
// anything else, an Exchange supplies the memory, the stream and the results.
class Call {
 public:
  explicit Call(int32_t op);

  // False unless segfold/_calls.py would pass these on as they are. That also says what is wrong
  // with a call's form. The arrays must all be of the class `kind`, or NumPy's if that is None.
  bool bind_plain(const nb::tuple& arguments, const nb::dict& keywords, nb::handle kind);

  // The arrays of any framework and the options, by name.
  void bind(const nb::dict& given);

  // Allocates the outputs that were not given, and runs without the GIL.
  void run();

  [[nodiscard]] nb::object result(int slot) const;
  [[nodiscard]] nb::list results() const;

  // By default the largest id + 1.
  int64_t num_segments();

 private:
  void set(std::string_view keyword, nb::handle value);
  [[nodiscard]] bool has(int slot) const;
  [[nodiscard]] bool has_plain_types() const;
  bool borrow_from_numpy(int slot);
  void borrow_from_exchange();
  void provide_output(int slot);

  const core::Operator& op_;
  Settings settings_;
  std::array<nb::handle, core::kTensors> arrays_;
  std::array<nb::object, core::kTensors - core::kInputs> allocated_;
  std::array<nb::object, 2> pair_;  // of an out, whose list another thread could change
  std::array<Borrowed, core::kTensors> borrowed_;
  std::optional<Exchange> exchange_;
};

}  // namespace segfold::python
