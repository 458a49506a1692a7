#include "tools/tune/store.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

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

std::vector<fs::path> Store::paths_of(const Candidate& candidate) const {
  if (!subject_.formula) return {folder_ / (candidate.kernel_name() + ".kernels")};
  std::vector<fs::path> paths;
  for (const formula::Program& program : subject_.formula->programs) {
    paths.push_back(folder_ / fmt::format("{}_{:016x}.kernels",
                                          paths.empty() ? "formula" : "gradient",
                                          hash_of(candidate.lines.only_for(program).text)));
  }
  return paths;
}

bool Store::has(const fs::path& path) const {
  std::error_code missing;
  const fs::file_time_type written = fs::last_write_time(path, missing);
  return !missing && written >= oldest_;
}

bool Store::has(const Candidate& candidate) const {
  return candidate.kernels != nullptr ||
         std::ranges::all_of(paths_of(candidate), [&](const fs::path& path) { return has(path); });
}

std::vector<std::string> Store::command_for(const Candidate& candidate, size_t part) const {
  const fs::path output = paths_of(candidate)[part];
  if (const auto& call = subject_.formula)
    return tools::compiler_command(*call, call->request(part, backend_, candidate.lines), output);
  std::vector<std::string> command = subject_.build_flags();
  command.insert(
      command.begin(),
      {tools::companion("segfold-build"), "--name=part", "--part=" + output.string(),
       "--target=" + tools::target_of(backend_, arch_),
       fmt::format("--variant={}:{}", core::name_of(candidate.spec.strategy), candidate.knobs())});
  if (!subject_.is_formula())
    command.push_back(fmt::format("--stages={}", fmt::join(own_stages(subject_, candidate), ",")));
  return command;
}

size_t Store::parallelism() { return std::min(core::default_threads(), kMostCompilers); }

std::vector<std::string> Store::compile(const std::vector<const Candidate*>& batch) const {
  std::map<fs::path, tools::Child> compilers;
  for (const Candidate* candidate : batch) {
    for (size_t part = 0; const fs::path& path : paths_of(*candidate)) {
      if (!has(path) && !compilers.contains(path))
        compilers.try_emplace(path, command_for(*candidate, part));
      ++part;
    }
  }
  std::map<fs::path, std::string> said;
  for (auto& [path, compiler] : compilers) said[path] = failure_of(compiler);
  std::vector<std::string> failures(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    for (const fs::path& path : paths_of(*batch[i])) failures[i] += said[path];
  }
  return failures;
}

void Store::require(const Candidate& candidate) const {
  if (has(candidate)) return;
  if (!compiles_)
    tools::fail("the work folder has no candidates for this call, machine and release");
  if (compile({&candidate})[0].empty()) return;
  for (size_t part = 0; part < paths_of(candidate).size(); ++part)
    tools::output_of(command_for(candidate, part));  // which throws all that it says
}

}  // namespace segfold::tune
