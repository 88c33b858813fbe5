#include "colocate/cli/placement_command.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <thread>

namespace colocate::cli {
namespace {

std::string progress_bar(double percent) {
  constexpr size_t kWidth = 30;
  const auto filled = static_cast<size_t>(percent / 100 * kWidth);
  return "[" + std::string(filled, '#') + std::string(kWidth - filled, '-') + "]";
}

void print_flows(Database& database, const std::string& command) {
  const Result flows = database.query(
      "SELECT table_name AS table, from_node, to_node, rows, pg_size_pretty(bytes) AS size, "
      "pg_size_pretty(disk_needed) AS disk_needed FROM colocate.dry_run($1)",
      {command});
  if (flows.rows.empty()) {
    std::cout << "No rows would move.\n";
  } else {
    print_table(flows);
  }
}

}  // namespace

std::vector<Option> PlacementCommand::with_common_options(std::vector<Option> own) {
  own.push_back({"--dry-run", &dry_run_, "Print what would move, and change nothing"});
  own.push_back({"--no-wait", &no_wait_, "Print the job's id, and leave it running"});
  own.push_back({"--rate", &rate_, "Copy and delete at most this much each second, such as 20MB"});
  return target_.options(std::move(own));
}

int PlacementCommand::perform(Database& database, const std::string& call,
                              const std::vector<Value>& arguments) const {
  std::string formatting = "SELECT format($1::text";
  std::vector<Value> parameters{"SELECT " + call};
  for (const Value& argument : arguments) {
    parameters.push_back(argument);
    formatting += ", $" + std::to_string(parameters.size()) + "::text";
  }
  const std::string command = database.query(formatting + ")", parameters).rows.at(0).at(0).value();
  if (dry_run_) {
    print_flows(database, command);
    return 0;
  }
  if (!rate_.empty()) database.query("SELECT set_config('colocate.relocation_rate', $1, false)", {rate_});
  const Value job = database.query("SELECT colocate.start_job($1)", {command}).rows.at(0).at(0);
  if (!job || no_wait_) {
    std::cout << job.value_or("Nothing needs to move.") << '\n';
    return 0;
  }
  return follow_job(database, *job);
}

int follow_job(Database& database, const std::string& job) {
  enum Column { kState, kPercent, kStatus, kSummary };
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  std::string shown;
  for (int pause = 10;; pause = std::min(2 * pause, 200)) {
    const Result found = database.query(
        "SELECT state, percent_done, concat_ws(', ', phase, time_left || ' left', 'retrying after: ' || "
        "error), "
        "       format('Job %s %s: %s rows copied, %s freed, %s reusable.', job_id, state, rows_copied, "
        "              pg_size_pretty(bytes_freed), pg_size_pretty(bytes_reusable)) || coalesce(E'\\n' || "
        "error, '') "
        "FROM colocate.jobs WHERE job_id = $1",
        {job});
    if (found.rows.empty()) throw std::runtime_error("there is no job " + job);
    const Row& row = found.rows.front();
    if (on_terminal) std::cerr << "\r\033[K";
    if (row[kState] != "running") {
      std::cout << row[kSummary].value() << '\n';
      return row[kState] == "finished" ? 0 : 1;
    }
    const std::string bar = progress_bar(std::stod(row[kPercent].value()));
    if (on_terminal || bar != shown) {
      std::cerr << bar << ' ' << row[kPercent].value() << "% " << row[kStatus].value()
                << (on_terminal ? "" : "\n");
    }
    shown = bar;
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  }
}

}  // namespace colocate::cli
