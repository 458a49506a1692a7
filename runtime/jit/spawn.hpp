// Starts a program, without a shell and without a fork, which a large or threaded process cannot
// afford.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace segfold::jit {

struct Program {
  std::vector<std::string> command;
  // What it has for its standard input, output and error. With these it also has a process group of
  // its own, so that it takes no notice of Ctrl-C: its parent decides what that means.
  std::optional<std::array<int, 3>> streams = {};
  std::optional<std::string> only_variable = {};  // "NAME=VALUE", in place of the environment
};

// Throws std::system_error.
pid_t spawn(Program program);

}  // namespace segfold::jit
