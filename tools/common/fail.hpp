// In the tools a failure is an exception, whose message main() prints.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace segfold::tools {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw std::runtime_error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace segfold::tools
