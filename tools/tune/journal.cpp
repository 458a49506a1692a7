#include "tools/tune/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <system_error>

#include "tools/common/fail.hpp"
#include "tools/common/request.hpp"

namespace segfold::tune {
namespace {

void require(bool succeeded, const std::filesystem::path& path) {
  if (!succeeded) tools::fail("{}: {}", path.string(), std::generic_category().message(errno));
}

std::optional<Trial> parse_trial(const std::string& line) {
  std::istringstream stream(line);
  std::array<std::string, 5> fields;
  for (std::string& field : fields) std::getline(stream, field, '\t');
  const auto seconds = tools::parse_number<double>(fields[1]);
  const auto ratio = tools::parse_number<double>(fields[2]);
  const bool ended = ratio ? std::isfinite(*ratio) && *ratio > 0 : !fields[4].empty();
  if (!seconds || !std::isfinite(*seconds) || !ended) return std::nullopt;
  return Trial{fields[0], *seconds, ratio, fields[3], fields[4]};
}

}  // namespace

Journal::Journal(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  require(descriptor_ >= 0, path_);
  // Unlike flock's, this lock is not inherited by a worker that outlives a killed tuner a moment.
  if (lockf(descriptor_, F_TLOCK, 0) != 0 && (errno == EAGAIN || errno == EACCES)) {
    tools::fail("{}: the same search is running in another process", path_.string());
  }
  std::string text(std::filesystem::file_size(path_), '\0');
  require(pread(descriptor_, text.data(), text.size(), 0) == std::ssize(text), path_);
  text.erase(text.rfind('\n') + 1);  // all of it if there is no line break
  require(ftruncate(descriptor_, std::ssize(text)) == 0, path_);

  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::optional<Trial> trial = parse_trial(line);
    if (!trial) {
      tools::fail("{}: line {} is damaged; delete it, or the file to start afresh", path_.string(),
                  trials_.size() + 1);
    }
    trials_.push_back(*trial);
  }
}

Journal::~Journal() { close(descriptor_); }

void Journal::append(Trial trial) {
  std::ranges::replace_if(
      trial.failure, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  const std::string line =
      fmt::format("{}\t{:.3f}\t{}\t{}\t{}\n", trial.schedule, trial.seconds,
                  trial.ratio ? fmt::to_string(*trial.ratio) : "-", trial.code, trial.failure);
  errno = ENOSPC;  // what a short write means
  require(write(descriptor_, line.data(), line.size()) == std::ssize(line), path_);
  trials_.push_back(std::move(trial));
}

}  // namespace segfold::tune
