// Tuning files: what `segfold tune` measured, and which entry serves a call. docs/tuning.md states
// the format. Tools get all this from the library segfold_tuning.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/dispatch/check.hpp"
#include "runtime/schema/recipe.hpp"

namespace segfold::tuning {

inline constexpr std::string_view kFormatName = "segfold-tuning";
inline constexpr int kFormatVersion = 2;  // a file that only tunes stock operators stays at 1
inline constexpr size_t kMaxFileBytes = size_t{16} << 20;

// In a Query, an extent that is left to run time. It matches any; so does a shape of this rank.
inline constexpr int kFree = -1;

struct Input {
  core::Type type;
  core::Shape shape;
};

// A call without its values.
struct Problem {
  const core::Operator* op = nullptr;
  std::array<std::optional<Input>, core::kInputs> inputs{};
  int64_t segments = 0;  // 0 where the operator has none
  uint32_t axes = 0;     // one bit for each reduced axis, of any and all

  // A formula has these in place of all the above.
  std::string formula = {};                   // as formula::print() gives it
  std::map<std::string, Input> tensors = {};  // its inputs and results

  std::string reducer = {};  // the name of its file, where the operator takes a user's
};

// `extents` has one for each of the outline's, which may be kFree.
Problem problem_of(std::string formula, const core::Recipe& outline,
                   std::span<const int64_t> extents);

Problem problem_of(const core::Operator& op, const core::Signature& signature,
                   const core::Call& call);

struct Timing {
  std::string variant;  // of the stock library, such as "avx2.tile64"
  double ms = 0;
};

struct Entry {
  Problem problem;
  std::map<std::string, double> ids;  // statistics, for the reader

  std::string device;    // "cpu" or "cuda"
  std::string hardware;  // as hardware_name() gives it
  int threads = 1;

  // The winner, which the stock library need not hold: a core::Strategy's name, and text for
  // gen::parse_knobs or a formula's schedule. Neither is checked here, as another release may have
  // written them.
  std::string strategy;
  std::string knobs;
  double ms = 0;

  Timing by_default;
  std::vector<Timing> stock;  // the stock variants that beat the default
  std::optional<double> floor_ms;
};

// Both throw core::Error with SEGFOLD_BAD_FILE, naming the place.
std::vector<Entry> parse(std::string_view text);
std::vector<Entry> read_file(const std::filesystem::path& path);

std::string format(std::span<const Entry> entries);

// Replaces the entry for the same problem, hardware and thread count, or else appends.
void merge(std::vector<Entry>& entries, Entry entry);

struct Query {
  Problem problem;
  std::string_view device;
  std::string_view hardware;  // empty matches any, as when building for another machine
  int threads = 0;            // decides between equally near entries
};

// How far an entry's extents are from the query's, or nothing if it does not match. Where `skipped`
// is not null, it is told why an entry for this operator does not.
std::optional<double> distance(const Entry& entry, const Query& query, std::string* skipped);

// Adds the line "tuning entry N `what`", where N counts from 1.
void remark(std::string* reason, size_t index, std::string_view what);

// The nearest entry that matches and that `usable(entry, std::string* why_not)` accepts, or null.
// Where `reason` is not null, it gets a line for the entry that was chosen and for each skipped one
// of this operator. Otherwise nothing is allocated, and `why_not` is null.
template <class Usable>
const Entry* find(std::span<const Entry> entries, const Query& query, std::string* reason,
                  const Usable& usable) {
  const Entry* nearest = nullptr;
  double least = 0;
  for (size_t index = 0; index < entries.size(); ++index) {
    std::string text;
    std::string* why_not = reason != nullptr ? &text : nullptr;
    const std::optional<double> away = distance(entries[index], query, why_not);
    if (away && usable(entries[index], why_not) && (nearest == nullptr || *away <= least)) {
      nearest = &entries[index];
      least = *away;
    }
    if (!text.empty()) remark(reason, index, "is skipped: " + text);
  }
  if (reason != nullptr && nearest != nullptr) remark(reason, nearest - entries.data(), "chose");
  return nearest;
}

// The nearest entry whose knobs `read` accepts. It throws std::invalid_argument for any others.
template <class Read>
const Entry* find_readable(std::span<const Entry> entries, const Query& query, std::string* reason,
                           const Read& read) {
  return find(entries, query, reason, [&](const Entry& entry, std::string* why_not) {
    try {
      read(entry);
      return true;
    } catch (const std::invalid_argument& error) {
      if (why_not != nullptr) *why_not = error.what();
      return false;
    }
  });
}

// "cpu", "cuda" or, in the tests, "opencl".
std::string_view device_name(DLDevice device);

// The model of this machine's processor, or of one of its GPUs; empty if there is no such GPU.
// Only the first call for a device allocates.
std::string_view hardware_name(DLDevice device);

}  // namespace segfold::tuning
