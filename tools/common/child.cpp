#include "tools/common/child.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "runtime/jit/spawn.hpp"
#include "tools/common/fail.hpp"

namespace segfold::tools {

void Channel::send(std::string text) const {
  std::ranges::replace(text, '\n', ' ');
  text += '\n';
  ::send(socket_, text.data(), text.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Channel::receive(double seconds) {
  while (pending_.find('\n') == std::string::npos) {
    pollfd watched{socket_, POLLIN, 0};
    timed_out_ = poll(&watched, 1, seconds < 1e6 ? static_cast<int>(seconds * 1000) : -1) == 0;
    std::array<char, 4096> block;
    const ssize_t count = timed_out_ ? 0 : read(socket_, block.data(), block.size());
    if (count <= 0) return std::nullopt;
    pending_.append(block.data(), count);
  }
  std::string line = pending_.substr(0, pending_.find('\n'));
  pending_.erase(0, line.size() + 1);
  return line;
}

Child::Child() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  channel_ = Channel(ends[0]);
  far_end_ = ends[1];
}

Child::Child(const std::function<void(Channel&)>& body) : Child() {
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  setpgid(id_, 0);  // in both processes, as either may run first
  if (id_ != 0) {
    close(far_end_);
    return;
  }
  close(std::exchange(channel_, Channel(far_end_)).socket());
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  // The child must never return into its parent's own code.
  if (getppid() == parent) [&]() noexcept { body(channel_); }();
  _exit(0);
}

Child::Child(const std::vector<std::string>& command) : Child() {
  id_ = jit::spawn({command, {{STDIN_FILENO, far_end_, far_end_}}});
  close(far_end_);
}

Child::~Child() {
  close(channel_.socket());
  if (id_ <= 0) return;
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

Child::End Child::wait() {
  if (channel_.timed_out()) return {.how = "hung"};
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  if (WIFSIGNALED(status)) return {.how = fmt::format("crashed ({})", strsignal(WTERMSIG(status)))};
  return {WEXITSTATUS(status), fmt::format("exited with status {}", WEXITSTATUS(status))};
}

Child::End Child::finish(std::string& said, double seconds) {
  while (const auto line = channel_.receive(seconds)) said += *line + '\n';
  return wait();
}

std::string output_of(const std::vector<std::string>& command) {
  std::string said;
  const Child::End end = Child(command).finish(said);
  if (said.ends_with('\n')) said.pop_back();
  if (end.status == 0) return said;
  constexpr std::string_view kOwnName = "segfold: ";
  if (said.starts_with(kOwnName)) fail("{}", said.substr(kOwnName.size()));
  fail("{} {}:\n{}", command[0], end.how, said);
}

}  // namespace segfold::tools
