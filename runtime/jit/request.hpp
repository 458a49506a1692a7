// What is asked of the compiler's process, and what it answers. Both travel as bytes, which only
// the same build need read.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "generators/formula/schedule.hpp"
#include "runtime/schema/recipe.hpp"

namespace segfold::jit {

// All that a formula's kernels depend on.
struct Request {
  std::string text;
  formula::Origin origin = formula::Origin::user;
  std::string steps;               // for formula::derive()
  std::vector<core::Type> types;   // one for each input
  std::vector<int64_t> constants;  // from constants_of()
  core::Backend backend = core::Backend::baseline;
  formula::Schedule schedule = {};
};

struct Compiled {
  core::Recipe recipe;
  std::string object;
};

// What the code may know of the extents of a call. Of a width: its value, or one more than
// Extent::kMostConstant for any larger one. Of a table with fewer rows than its id: -1. Else 0.
std::vector<int64_t> constants_of(const formula::Program& program, std::span<const int64_t> sizes);

// With these types, and with those of its extents fixed. Throws formula::Mistake.
formula::Program specialised(formula::Program program, const std::vector<core::Type>& types,
                             const std::vector<int64_t>& constants);

// The typed program that a request describes. Throws formula::Mistake.
formula::Program program_of(const Request& request, const std::vector<std::string>& reducers = {});

std::string encode(const Request& request);
std::string encode(const Compiled& compiled);

// Fields as one string, with a checksum.
std::string seal(const std::vector<std::string_view>& fields);

// These throw std::runtime_error for damaged bytes.
Request decode_request(std::string_view bytes);
Compiled decode_compiled(std::string_view bytes);
std::vector<std::string_view> unseal(std::string_view bytes, size_t count);

}  // namespace segfold::jit
