#include "colocate/cli/process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <mutex>
#include <system_error>

namespace colocate::cli {
namespace {

void check(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "could not " + action);
}

// Null unless the caller is root.
const passwd* server_account() {
  if (geteuid() != 0) return nullptr;
  for (const char* name : {"postgres", "nobody"}) {
    if (const passwd* account = getpwnam(name)) return account;
  }
  throw std::runtime_error("PostgreSQL cannot run as root, and there is no user \"postgres\" or \"nobody\"");
}

void become_server_user() {
  const passwd* account = server_account();
  if (account == nullptr) return;
  check(chdir("/") == 0 && initgroups(account->pw_name, account->pw_gid) == 0 &&
            setgid(account->pw_gid) == 0 && setuid(account->pw_uid) == 0 &&
            setenv("HOME", account->pw_dir, 1) == 0,
        "become the server's user");
}

[[noreturn]] void run_child(const Arguments& arguments, RunAs user, int output) {
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  try {
    if (user == RunAs::server_user) become_server_user();
    become_program(arguments);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
  _exit(127);
}

}  // namespace

void become_program(const Arguments& arguments) {
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  throw std::system_error(errno, std::generic_category(), "could not run " + arguments[0]);
}

Outcome run_program(const Arguments& arguments, RunAs user) {
  // Another thread's child must not inherit the pipe: a server would keep it open for good.
  static std::mutex forking;
  std::unique_lock lock(forking);
  std::array<int, 2> ends{};
  check(pipe(ends.data()) == 0, "create a pipe");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  const pid_t child = fork();
  check(child >= 0, "start " + arguments[0]);
  if (child == 0) run_child(arguments, user, ends[1]);

  close(ends[1]);
  lock.unlock();
  Outcome outcome;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(ends[0], buffer.data(), buffer.size())) > 0;) {
    outcome.output.append(buffer.data(), size);
  }
  close(ends[0]);
  int status = 0;
  check(waitpid(child, &status, 0) == child, "wait for " + arguments[0]);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return outcome;
}

std::string run_or_throw(const Arguments& arguments, RunAs user) {
  Outcome outcome = run_program(arguments, user);
  if (outcome.status != 0) throw std::runtime_error(arguments[0] + " failed: " + outcome.output);
  return std::move(outcome.output);
}

void create_server_directory(const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  std::filesystem::permissions(directory, std::filesystem::perms::owner_all);
  if (const passwd* account = server_account()) {
    check(chown(directory.c_str(), account->pw_uid, account->pw_gid) == 0,
          "give " + directory.string() + " to the server's user");
  }
}

}  // namespace colocate::cli
