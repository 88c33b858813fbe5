// The durable record of an online operation: a row of colocate.catalog_job, on the home node. A database has
// one active job at a time.
#pragma once

#include "colocate/relocate/relocation.hpp"
#include "colocate/relocate/tally.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::relocate {

extern int relocation_rate_kilobytes;

// How far the current step has got. It decides what happens after a crash.
enum class Stage : int16 {
  unstarted,
  marked,    // the filter is on and rows may have been copied: undo that, then start again
  switched,  // the new placement is in force: go on
  verified,
};

// What a step needs in order to clean up.
struct StepRecord {
  List* relations;
  pg::Vector<Transfer> transfers;
  pg::Vector<Tally> arrived;  // for each transfer, at the switch
};

struct Job {
  int64 id;
  Oid owner;
  std::string_view state;  // running, halted, finished, failed or cancelled
  bool stopping;           // it has failed or been cancelled, and starts no further step
  int64 bytes_per_second;  // 0: no limit
  int attempts;
  int step;
  Stage stage;
  std::span<const Datum> steps;    // bytea
  std::span<const Datum> weights;  // float8: each step's share of the work
  std::string_view record;
  const char* error_code;
  const char* error;
  const char* error_detail;
  const char* search_path;  // the submitter's, which the functions of an index may rely on

  bool active() const { return state == "running" || state == "halted"; }
  Relocation relocation() const;
  StepRecord step_record() const;
};

// The latest committed state, in the current memory context.
Job read_job(int64 id);
std::optional<Job> active_job();

// The rows that the current user may see, as a JSON array. Works on any node.
const char* visible_jobs();

// `assignments` are those of an UPDATE, with `parameters` for $2 and $3.
void update_job(int64 id, remote::Access access, const char* assignments, const char* second = "",
                const char* third = "");
void record_stage(int64 id, Stage stage, const StepRecord& record);

// Empty if another job is active.
std::optional<int64> insert_job(remote::Access access, const char* description,
                                std::span<const Relocation> steps, std::span<const int64> step_bytes);

}  // namespace colocate::relocate
