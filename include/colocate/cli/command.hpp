// A subcommand of the colocate program. Each lives in a file of its own and registers itself:
//
//   const Registration<Status> registration("status", "Show which nodes are running");
//
// A name of two words, such as "node add", makes a nested subcommand.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace colocate::cli {

// `names` is "-w,--workers" for an option and "table" for a positional argument. A bool is a flag.
// The target's value before parsing is the default.
struct Option {
  std::string names;
  std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*> target;
  std::string help;
  bool required = false;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Option> options() = 0;
  // Returns the exit status. An exception is printed, and the program exits with kFailed.
  virtual int run() = 0;
};

inline constexpr int kFailed = 2;

struct RegisteredCommand {
  std::string name;
  std::string summary;
  std::unique_ptr<Command> command;
};

inline std::vector<RegisteredCommand>& registered_commands() {
  static std::vector<RegisteredCommand> commands;
  return commands;
}

template <typename T>
struct Registration {
  Registration(const char* name, const char* summary) {
    registered_commands().push_back({name, summary, std::make_unique<T>()});
  }
};

}  // namespace colocate::cli
