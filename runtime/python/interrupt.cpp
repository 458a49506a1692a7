#include "runtime/python/interrupt.hpp"

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>

namespace segfold::python {
namespace {

namespace nb = nanobind;

// No other runs signal handlers, and any other that asks for the GIL at exit is ended.
bool is_main_thread() { return gettid() == getpid(); }

// Python makes the call with the GIL. It returns -1 if it has set an exception.
template <class Call>
void later(Call call) {
  const auto make = [](void* erased) {
    return (*std::unique_ptr<Call>(static_cast<Call*>(erased)))();
  };
  if (Py_IsInitialized() != 0) Py_AddPendingCall(make, new Call(std::move(call)));
}

}  // namespace

void check_interrupt() {
  if (!is_main_thread()) return;
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw std::runtime_error("interrupted");
}

void raise_later() {
  if (!is_main_thread()) return;
  const nb::gil_scoped_acquire held;
  if (PyErr_Occurred() == nullptr) return;
  later([error = nb::python_error()]() mutable {
    error.restore();
    return -1;
  });
}

void warn_later(std::string text) {
  later([text = std::move(text)] {
    return PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", text.c_str());
  });
}

}  // namespace segfold::python
