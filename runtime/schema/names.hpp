// The words for the registry's enumerations, as the kernel table and messages spell them.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "runtime/schema/registry.hpp"

namespace segfold::core {

template <class Enum>
inline constexpr auto kNames = nullptr;

template <>
inline constexpr std::array<std::string_view, kFamilyCount> kNames<Family> = {
    "extreme", "sum", "prod", "truth", "equal", "search", "ids", "pack", "formula"};

template <>
inline constexpr std::array<std::string_view, 5> kNames<Backend> = {"baseline", "avx2", "avx512",
                                                                    "cuda", "opencl"};

template <>
inline constexpr std::array<std::string_view, 7> kNames<Strategy> = {
    "gather", "scatter", "fold", "bisect", "compare", "support", "formula"};

template <>
inline constexpr std::array<std::string_view, kStageCount> kNames<Stage> = {
    "accumulate",  "merge",    "finish",    "scatter",  "state_scatter", "collect",
    "fold",        "refold",   "count",     "total32",  "total64",       "search32",
    "search64",    "disorder", "narrow",    "iota",     "offsets",       "group_few",
    "tail_ranges", "pack",     "transpose", "complete", "check"};

template <>
inline constexpr std::array<std::string_view, kCauseCount> kNames<Cause> = {
    "width",   "state_bytes", "rows",    "segments", "length",  "copy_bytes", "unsorted",
    "indexed", "dense",       "aligned", "relaxed",  "counted", "labelled",   "hot",
    "runs",    "visits",      "volume",  "strided",  "l2",      "l3"};

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return kNames<Enum>[static_cast<size_t>(value)];
}

template <class Enum>
constexpr std::optional<Enum> find_name(std::string_view name) {
  for (size_t i = 0; i < kNames<Enum>.size(); ++i) {
    if (kNames<Enum>[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

constexpr bool is_gpu(Backend backend) { return backend >= Backend::cuda; }

}  // namespace segfold::core
