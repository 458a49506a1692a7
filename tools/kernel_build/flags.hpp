// The command line of `segfold build`, as typed. docs/named-kernels.md explains each flag.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/common/request.hpp"

namespace segfold::build {

// Unset where it was not given. "?" leaves it to run time.
using Flag = std::optional<std::string>;

struct Flags {
  std::string op;  // or a formula's file
  std::string name;
  std::string type;
  std::vector<std::string> shapes;
  Flag id_type, out_type;
  Flag weights;  // their type, or "true" for the result's
  tools::PerOption<Flag> options;
  bool indices = false;
  Flag ids, tuning, variant, schedule;
  std::vector<std::string> reducers;
  std::vector<std::string> extents, gradient, grouped;
  Flag device;
  std::vector<std::string> targets;
  std::vector<std::string> emit;
  Flag cross_cxx, depfile;
  std::string output = ".";
  // For `segfold run` and `segfold tune`. In place of a kernel, this file gets an encoded
  // jit::Compiled, whose reducers are kept beside it for next time. For one of our own operators it
  // has a kernel for each of these places in gen::stages_of(), and a stage with only their layouts.
  Flag part;
  std::vector<size_t> stages;
  Flag request;  // the file of an encoded jit::Request, which a formula's part is made of
};

}  // namespace segfold::build
