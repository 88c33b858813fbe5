// Carrying out what a placement function has planned, in the form that suits its caller.
#pragma once

#include "colocate/pg/result_set.hpp"
#include "colocate/relocate/relocation.hpp"

namespace colocate::relocate {

using Steps = pg::Vector<Relocation>;

enum class Form : uint8 {
  blocking,
  online,         // as a job, unless the caller's transaction rules that out
  online_if_big,  // likewise, but small tables that are free at once move on the spot
};

// A reference to a lambda that plans. It may be called several times, and must change nothing.
class Planner {
 public:
  template <class Plan>
  Planner(const Plan& plan)
      : closure_(&plan),
        call_([](const void* closure) { return Steps{(*static_cast<const Plan*>(closure))()}; }) {}

  Steps operator()() const { return call_(closure_); }

 private:
  const void* closure_;
  Steps (*call_)(const void*);
};

// `description` is for the list of jobs. Returns the tables that were given a placement.
pg::Vector<Oid> perform(Form form, const char* description, Planner plan);

// Whether placement functions must run where they are called, because a dry run is collecting their plans.
bool in_dry_run();

// Runs `command` for what its placement functions would move, adds that to `result`, and undoes it.
void dry_run(const char* command, pg::ResultSet& result);

// Runs `command`, and starts one job for what its placement functions plan, if anything. The job begins when
// the transaction commits.
std::optional<int64> start_job(const char* command);

// Runs a SELECT of one value on the home node, as the current user. Returns its text, or null.
const char* select_on_home(const char* sql);

}  // namespace colocate::relocate
