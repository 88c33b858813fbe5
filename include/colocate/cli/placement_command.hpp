// What the commands that move data share: dry runs, and following a job.
#pragma once

#include "colocate/cli/database.hpp"

namespace colocate::cli {

class PlacementCommand : public Command {
 protected:
  // The command's `own` options, then those for jobs and the connection.
  std::vector<Option> with_common_options(std::vector<Option> own);

  Database connect() const { return Database(target_.connection_string()); }

  // Runs a call of a placement function as a job, or prints what it would move. `call` is a template for
  // format(). Returns the exit status.
  int perform(Database& database, const std::string& call, const std::vector<Value>& arguments) const;

  bool dry_run() const { return dry_run_; }
  bool waits() const { return !no_wait_; }

 private:
  DatabaseOption target_;
  bool dry_run_ = false;
  bool no_wait_ = false;
  std::string rate_;
};

// Shows a job's progress until it ends. Returns 0 if it finished, and otherwise 1.
int follow_job(Database& database, const std::string& job);

}  // namespace colocate::cli
