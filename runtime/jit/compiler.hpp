// Compiles a formula in a child process, so that Halide's LLVM never meets another in this one.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>

#include "runtime/jit/request.hpp"

namespace segfold::jit {

struct Toolchain {
  std::filesystem::path worker;  // segfold-kernels
  // The folder of libHalide.so. It is asked only when there is something to compile, and throws an
  // error that says how to get Halide.
  std::function<std::filesystem::path()> halide;
  // Optional. It is called every kPollPeriod of waiting for a compiler, and may throw to end that.
  std::function<void()> check_interrupt;
};

inline constexpr std::chrono::milliseconds kPollPeriod{5};

// The worker reads an encoded Request from its standard input, and writes an encoded Compiled to
// its standard output. Or it writes a message to its standard error, and exits with this status if
// the fault is the formula's.
inline constexpr int kMistakeStatus = 2;

// Throws formula::Mistake, or std::runtime_error for any other failure.
Compiled compile(const Toolchain& toolchain, const Request& request);

}  // namespace segfold::jit
