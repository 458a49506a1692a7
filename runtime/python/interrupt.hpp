// Ctrl-C, and warnings, for code that runs without the GIL.
#pragma once

#include <string>

namespace segfold::python {

// On the main thread, runs Python's signal handlers. If one raises, this leaves its exception set
// and throws std::runtime_error.
void check_interrupt();

// For a call that fails to XLA, which would replace that exception: the main thread raises it once
// it next runs Python.
void raise_later();

// From any thread. The main thread issues a RuntimeWarning once it next runs Python.
void warn_later(std::string text);

}  // namespace segfold::python
