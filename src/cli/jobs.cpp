#include "colocate/cli/placement_command.hpp"

namespace colocate::cli {
namespace {

class Jobs : public Command {
 public:
  std::vector<Option> options() override {
    return target_.options(
        {{"job", &job_, "Follow this job until it ends; exit 1 unless it finishes"},
         {"--cancel", &cancel_, "Cancel the job"},
         {"--rate", &rate_, "Change the job's limit for each second, such as 20MB; 0 lifts it"}});
  }

  int run() override {
    if (job_.empty() && (cancel_ || !rate_.empty())) throw std::invalid_argument("say which job");
    Database database(target_.connection_string());
    if (!rate_.empty()) database.query("SELECT colocate.throttle_job($1, pg_size_bytes($2))", {job_, rate_});
    if (cancel_) database.query("SELECT colocate.cancel_job($1)", {job_});
    if (!job_.empty() && !cancel_ && rate_.empty()) return follow_job(database, job_);
    print_table(
        database.query("SELECT job_id AS job, description, state, phase, percent_done || '%' AS done, "
                       "time_left, rows_copied, "
                       "error FROM colocate.jobs WHERE $1 IN ('', job_id::text) ORDER BY job_id",
                       {job_}));
    return 0;
  }

 private:
  DatabaseOption target_;
  std::string job_;
  bool cancel_ = false;
  std::string rate_;
};

const Registration<Jobs> registration("jobs", "List, follow, throttle or cancel placement jobs");

}  // namespace
}  // namespace colocate::cli
