#include "tools/tune/store.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "runtime/schema/names.hpp"
#include "tools/common/child.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"
#include "tools/formula/compile.hpp"

namespace segfold::tune {
namespace {

namespace fs = std::filesystem;

constexpr double kCompileSeconds = 120;
constexpr int kMostCompilers = 16;
constexpr const char* kDigestFile = "reducers.digest";

std::string failure_of(tools::Child& compiler) {
  std::string said = " ";
  const tools::Child::End end = compiler.finish(said, kCompileSeconds);
  std::ranges::replace(said, '\n', ' ');
  said.pop_back();
  return end.status == 0 ? "" : fmt::format("its compiler {}:{:.300}", end.how, said);
}

// Only a compiler knows what they include, so this cannot be part of the folder's name.
std::string digest_of(const std::vector<fs::path>& reducers) {
  std::string digest;
  for (const fs::path& reducer : reducers) {
    const tools::TemporaryFolder folder;
    tools::output_of({tools::companion("segfold-build"), "--preprocess", reducer, folder / "text"});
    digest += fmt::format("{:016x}\n", hash_of(tools::load(folder / "text")));
  }
  return digest;
}

}  // namespace

std::string build_id() {
  const auto table = static_cast<uint32_t>(std::hash<std::string_view>()(gen::stock_table()));
  return fmt::format("{}-{:08x}", segfold_version(), table);
}

Store::Store(const fs::path& work, const Subject& subject, std::string_view arch,
             core::Backend backend, bool compiles)
    : subject_(subject),
      arch_(arch),
      backend_(backend),
      folder_(fs::absolute(work) / fmt::format("{}-{}-{}-{}", build_id(), arch,
                                               core::name_of(backend), subject.kernels_key)),
      compiles_(compiles) {
  if (!compiles) return;
  const fs::path compiler = tools::companion("../libexec/segfold/segfold-build").lexically_normal();
  if (!fs::exists(compiler))
    tools::fail("{} is missing; --no-compile tunes without it", compiler.string());
  std::ignore = tools::halide_root();  // without it, every candidate would be blamed
  oldest_ = fs::last_write_time(compiler);
  // An unpacked archive may be dated in the future, and then nothing would ever be new enough.
  oldest_ = std::min(oldest_, fs::file_time_type::clock::now() - std::chrono::seconds(2));
  const std::string digest = digest_of(subject.reducers);
  if (digest != reducers_digest()) fs::remove_all(folder_);
  fs::create_directories(folder_);
  if (!digest.empty()) tools::save(folder_ / kDigestFile, digest);
}

std::string Store::reducers_digest() const {
  return fs::exists(folder_ / kDigestFile) ? tools::load(folder_ / kDigestFile) : "";
}

fs::path Store::path_of(const Candidate& candidate) const {
  return folder_ / (candidate.kernel_name() + ".kernels");
}

bool Store::has(const Candidate& candidate) const {
  if (candidate.kernels != nullptr) return true;
  std::error_code missing;
  const fs::file_time_type written = fs::last_write_time(path_of(candidate), missing);
  return !missing && written >= oldest_;
}

std::vector<std::string> Store::command_for(const Candidate& candidate) const {
  std::vector<std::string> flags = subject_.build_flags(folder_);
  if (!subject_.is_formula())
    flags.push_back(fmt::format("--stages={}", fmt::join(own_stages(subject_, candidate), ",")));
  return tools::compiler_command(flags, candidate.spec, path_of(candidate), arch_);
}

size_t Store::parallelism() { return std::min(core::default_threads(), kMostCompilers); }

std::vector<std::string> Store::compile(const std::vector<const Candidate*>& batch) const {
  std::deque<tools::Child> compilers;
  for (const Candidate* candidate : batch) compilers.emplace_back(command_for(*candidate));
  std::vector<std::string> failures(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) failures[i] = failure_of(compilers[i]);
  return failures;
}

void Store::require(const Candidate& candidate) const {
  if (has(candidate)) return;
  if (!compiles_)
    tools::fail("the work folder has no candidates for this call, machine and release");
  tools::output_of(command_for(candidate));
}

}  // namespace segfold::tune
