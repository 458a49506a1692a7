// What can be read off the PTX of every CUDA kernel, and off ptxas, without a GPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <vector>

#include "runtime/cuda/limits.hpp"
#include "runtime/exec/catalog.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/schema/registry.hpp"

namespace segfold::test {
namespace {

using core::Stage;
using core::Variant;

std::vector<const Variant*> cuda_variants() {
  std::vector<const Variant*> found;
  const core::Registry& registry = core::stock_registry();
  for (const core::Table* table : std::span(registry.tables, registry.count)) {
    for (const Variant& variant : std::span(table->variants, table->count)) {
      if (variant.backend == core::Backend::cuda) found.push_back(&variant);
    }
  }
  EXPECT_FALSE(found.empty());
  return found;
}

// The PTX of each kernel, by name. Variants share kernels.
std::map<std::string, std::string> all_ptx(bool with_formulas = true) {
  std::map<std::string, std::string> sources;
  for (const Variant* variant : cuda_variants()) {
    for (const core::Kernel* kernel : variant->stages) {
      if (kernel != nullptr) sources[kernel->name] = kernel->source;
    }
    if (variant->formula == nullptr || !with_formulas) continue;
    for (const core::Kernel& kernel : core::kernels_of(*variant))
      sources[kernel.name] = kernel.source;
  }
  return sources;
}

// The lines that match a POSIX pattern.
std::vector<std::string> grep(const std::string& text, const std::string& pattern) {
  const ::testing::Matcher<std::string> matcher = ::testing::ContainsRegex(pattern);
  std::vector<std::string> found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (matcher.Matches(line)) found.push_back(line);
  }
  return found;
}

bool needs(const Variant& variant, core::Cause cause) {
  return std::ranges::any_of(
      std::span(variant.needs.items, variant.needs.count),
      [&](const core::Condition& need) { return need.cause == cause && need.least == 1; });
}

class Ptxas : public ::testing::TestWithParam<const char*> {};

TEST_P(Ptxas, AssemblesEveryKernelAndTheTunedOnesWithoutSpills) {
  const std::string file = core::concat("assembled_", GetParam());
  const std::string command =
      core::concat(std::filesystem::path(SEGFOLD_PTXAS), " --gpu-name=", GetParam(),
                   " --maxrregcount=", cuda::kMaxRegisters, " -o ", file, ".cubin ", file, ".ptx");
  const auto tuned = all_ptx(false);
  // The formulas' kernels are many, and use nothing that differs between the two.
  std::set<std::string> seen;  // twins have one source
  for (const auto& [name, ptx] : all_ptx(GetParam() == std::string_view("sm_90"))) {
    if (!seen.insert(ptx).second) continue;
    std::ofstream(file + ".ptx") << ptx;
    const std::string strict = " --warn-on-spills --warn-on-local-memory-usage --warning-as-error";
    const std::string whole = command + (tuned.contains(name) ? strict : "");
    EXPECT_EQ(std::system(whole.c_str()), 0) << name;  // NOLINT(bugprone-command-processor)
  }
}

INSTANTIATE_TEST_SUITE_P(For, Ptxas, ::testing::Values("sm_80", "sm_90"));

TEST(Ptx, NothingFlushesSubnormalsOrApproximates) {
  for (const auto& [name, ptx] : all_ptx()) {
    EXPECT_THAT(grep(ptx, R"(\.ftz|\.approx|div\.full)"), ::testing::IsEmpty()) << name;
  }
}

// ptxas may fuse only a product and a sum that name no rounding. So a GPU computes what the
// interpreter does.
TEST(Ptx, PtxasMayFuseNothing) {
  for (const auto& [name, ptx] : all_ptx()) {
    EXPECT_THAT(grep(ptx, R"(\s(add|sub|mul)\.f(32|64))"), ::testing::IsEmpty()) << name;
  }
}

TEST(Ptx, NoTunedKernelIsFused) {
  for (const auto& [name, ptx] : all_ptx(false)) {
    EXPECT_THAT(grep(ptx, R"(fma\.)"), ::testing::IsEmpty()) << name;
  }
}

// Oclgrind cannot check what has no OpenCL twin.
TEST(Ptx, NothingSwapsSixtyFourBits) {
  for (const auto& [name, ptx] : all_ptx()) {
    EXPECT_THAT(grep(ptx, R"(\.cas\.b64)"), ::testing::IsEmpty()) << name;
  }
}

TEST(Ptx, VariantsThatNeedAlignmentLoad128Bits) {
  int checked = 0;
  for (const Variant* variant : cuda_variants()) {
    if (!needs(*variant, core::Cause::aligned)) continue;
    for (const Stage stage : {Stage::accumulate, Stage::complete, Stage::scatter, Stage::fold,
                              Stage::count, Stage::search32}) {
      const core::Kernel* kernel = variant->stages[static_cast<int>(stage)];
      if (kernel == nullptr) continue;
      EXPECT_THAT(grep(kernel->source, R"(ld\.global.*\.(v4\.[bfsu]32|v2\.[bfsu]64|b128))"),
                  ::testing::Not(::testing::IsEmpty()))
          << kernel->name;
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

// Halide silently makes a compare-and-swap loop of any update that it does not recognise.
TEST(Ptx, ScattersUseNativeAtomics) {
  int checked = 0;
  for (const Variant* variant : cuda_variants()) {
    if (variant->strategy != core::Strategy::scatter) continue;
    const core::Kernel& kernel = variant->stage(Stage::scatter);
    const char* native = variant->family == core::Family::sum ? ".add." : ".min.s";
    std::vector<::testing::Matcher<std::string>> atomics = {
        ::testing::HasSubstr(std::string(".global") + native)};
    // A chunk of rows is first reduced in shared memory.
    if (std::string_view(variant->description).find("block_rows") != std::string_view::npos) {
      atomics.insert(atomics.begin(), ::testing::HasSubstr(std::string(".shared") + native));
    }
    EXPECT_THAT(grep(kernel.source, R"(\b(atom|red)\.)"), ::testing::ElementsAreArray(atomics))
        << kernel.name;
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace segfold::test
