// A process that may crash or hang without harm to its parent.
#pragma once

#include <sys/types.h>

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace segfold::tools {

// One end of a conversation in lines.
class Channel {
 public:
  explicit Channel(int socket = -1) : socket_(socket) {}

  [[nodiscard]] int socket() const { return socket_; }
  [[nodiscard]] bool timed_out() const { return timed_out_; }

  // Line breaks in the text become spaces. A peer that has gone shows in the next receive().
  void send(std::string text) const;
  // Nothing once the peer has gone, or has been silent for that long.
  std::optional<std::string> receive(double seconds);

 private:
  int socket_;
  std::string pending_;
  bool timed_out_ = false;
};

// It has a process group of its own, so Ctrl-C is never mistaken for its crash; and it dies with
// this object.
class Child {
 public:
  // A fork, which also dies with its parent.
  explicit Child(const std::function<void(Channel&)>& body);
  // A program, whose output is the conversation.
  explicit Child(const std::vector<std::string>& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  Channel& channel() { return channel_; }

  struct End {
    int status = -1;  // -1 unless it exited
    std::string how;  // such as "crashed (Segmentation fault)"
  };
  // Call it once receive() has returned nothing.
  End wait();

  // Waits for a program to end, and adds the lines that it prints to `said`. It has hung once it
  // has been silent for that long.
  End finish(std::string& said, double seconds = std::numeric_limits<double>::infinity());

 private:
  Child();

  pid_t id_ = 0;
  Channel channel_;
  int far_end_ = -1;  // of the channel, until the child has it
};

// Runs one of Segfold's programs, and returns what it printed. If it fails, throws that.
std::string output_of(const std::vector<std::string>& command);

}  // namespace segfold::tools
