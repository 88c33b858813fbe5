#include "colocate/ddl/schema_dump.hpp"

#include <libpq-fe.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "colocate/pg/boundary.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/enrol.hpp"

extern "C" {
#include "storage/fd.h"
}

namespace colocate::ddl {
namespace {

const char* find_pg_dump() {
  char* directory = pstrdup(my_exec_path);
  get_parent_directory(directory);
  const char* program = psprintf("%s/pg_dump", directory);
  if (access(program, X_OK) != 0) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not run \"%s\": %m", program),
            errdetail("A new node gets its schema from pg_dump."),
            errhint("Install PostgreSQL's client programs on the home node."));
  }
  return program;
}

// The connection is described in the environment, since other users can read a command line.
pg::Vector<const char*> environment() {
  pg::Vector<const char*> variables{"PGOPTIONS=-c standard_conforming_strings=on",
                                    psprintf("PGCLIENTENCODING=%s", GetDatabaseEncodingName())};
  PQconninfoOption* options = PQconninfoParse(remote::connection_string(kHomeNode), nullptr);
  if (options == nullptr) elog(ERROR, "the home node's connection string is invalid");
  for (const PQconninfoOption* option = options; option->keyword != nullptr; ++option) {
    if (option->val && option->envvar) variables.push_back(psprintf("%s=%s", option->envvar, option->val));
  }
  PQconninfoFree(options);
  for (char** inherited = environ; *inherited != nullptr; ++inherited) variables.push_back(*inherited);
  variables.push_back(nullptr);
  return variables;
}

// Returns the error number.
int spawn(pid_t& child, const char* const* arguments, const char* const* variables, int output, int errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, const_cast<char* const*>(arguments),
                                const_cast<char* const*>(variables));
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// Reads to the end, staying open to interrupts while a pipe is empty.
char* read_all(int descriptor, bool is_pipe) {
  StringInfoData text;
  initStringInfo(&text);
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    constexpr int kEvents = WL_LATCH_SET | WL_SOCKET_READABLE | WL_EXIT_ON_PM_DEATH;
    if (is_pipe &&
        (WaitLatchOrSocket(MyLatch, kEvents, descriptor, -1, PG_WAIT_EXTENSION) & WL_SOCKET_READABLE) == 0) {
      ResetLatch(MyLatch);
      continue;
    }
    enlargeStringInfo(&text, BLCKSZ);
    const ssize_t count = read(descriptor, text.data + text.len, BLCKSZ);
    if (count < 0 && errno != EINTR)
      ereport(ERROR, errcode_for_file_access(), errmsg("could not read from pg_dump: %m"));
    text.len += static_cast<int>(std::max<ssize_t>(count, 0));
    text.data[text.len] = '\0';
    if (count == 0) return text.data;
  }
}

// pg_dump brackets its output with \restrict and \unrestrict, and a key that the schema cannot contain.
void comment_out_psql_commands(char* script) {
  char* first = strstr(script, "\n\\restrict ");
  const char* settings = strstr(script, "\nSET ");
  if (first == nullptr || first > settings) return;
  const char* key = first + strlen("\n\\restrict ");
  char* last = strstr(script, psprintf("\n\\unrestrict %.*s", static_cast<int>(strcspn(key, "\n")), key));
  for (char* command : {first, last}) {
    if (command != nullptr) command[1] = command[2] = '-';
  }
}

}  // namespace

const char* dump_schema() {
  const std::array<const char*, 9> arguments{find_pg_dump(),
                                             "--schema-only",
                                             "--no-password",
                                             "--no-publications",
                                             "--no-subscriptions",
                                             "--exclude-schema=colocate",
                                             "--lock-wait-timeout=60s",
                                             psprintf("--encoding=%s", GetDatabaseEncodingName()),
                                             nullptr};
  const pg::Vector<const char*> variables = environment();
  const File output = OpenTemporaryFile(false);
  std::array<int, 2> errors{};
  if (pipe2(errors.data(), O_CLOEXEC) != 0)
    ereport(ERROR, errcode_for_file_access(), errmsg("could not create a pipe: %m"));
  pid_t child = 0;
  const int failure = spawn(child, arguments.data(), variables.data(), FileGetRawDesc(output), errors[1]);
  close(errors[1]);
  if (failure != 0) {
    close(errors[0]);
    errno = failure;
    ereport(ERROR, errcode_for_file_access(), errmsg("could not run \"%s\": %m", arguments[0]));
  }

  const char* volatile complaints = nullptr;
  int status = 0;
  pg::with_cleanup([&] { complaints = read_all(errors[0], true); },
                   [&] {
                     close(errors[0]);
                     if (complaints == nullptr) kill(child, SIGKILL);
                     while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
                     }
                   });
  if (status != 0) {
    ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
            errmsg("could not dump the schema for the new node"),
            errdetail_internal("%s", pchomp(complaints)),
            errhint("The home node must accept its own connections, as a superuser, at its address in "
                    "colocate.nodes."));
  }
  lseek(FileGetRawDesc(output), 0, SEEK_SET);
  char* script = read_all(FileGetRawDesc(output), false);
  FileClose(output);
  comment_out_psql_commands(script);
  return script;
}

}  // namespace colocate::ddl
