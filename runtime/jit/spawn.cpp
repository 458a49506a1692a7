#include "runtime/jit/spawn.hpp"

#include <spawn.h>
#include <unistd.h>

#include <system_error>

namespace segfold::jit {

pid_t spawn(Program program) {
  auto& [command, streams, only_variable] = program;
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  const std::array<char*, 2> variables = {only_variable ? only_variable->data() : nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; streams && number <= STDERR_FILENO; ++number)
    posix_spawn_file_actions_adddup2(&actions, (*streams)[number], number);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (streams) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, &attributes, words.data(),
                                 only_variable ? variables.data() : environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
}

}  // namespace segfold::jit
