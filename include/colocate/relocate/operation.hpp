// Carrying out what a placement function has planned, in the form that suits its caller.
#pragma once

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

}  // namespace colocate::relocate
