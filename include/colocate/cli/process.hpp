// Runs other programs. Arguments never pass through a shell.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace colocate::cli {

using Arguments = std::vector<std::string>;

// PostgreSQL refuses to run as root, so under root the server's user is "postgres", or else "nobody".
enum class RunAs { caller, server_user };

struct Outcome {
  int status = 0;
  std::string output;  // standard output and standard error
};

Outcome run_program(const Arguments& arguments, RunAs user);
// Returns the output, or throws it if the program fails.
std::string run_or_throw(const Arguments& arguments, RunAs user);
[[noreturn]] void become_program(const Arguments& arguments);

// Makes a directory that only the server's user can enter.
void create_server_directory(const std::filesystem::path& directory);

}  // namespace colocate::cli
