#include "colocate/relocate/operation.hpp"

#include "colocate/relocate/blocking.hpp"
#include "colocate/relocate/table_plans.hpp"

namespace colocate::relocate {

pg::Vector<Oid> perform(Form /*form*/, const char* /*description*/, Planner plan) {
  for (const Relocation& step : plan()) lock_for(step);
  pg::Vector<Oid> placed;
  for (const Relocation& step : plan()) {
    lock_for(step);
    report_pending(step);
    carry_out(step);
    for (const TableChange& change : step.tables) placed.push_back(change.relid);
  }
  return placed;
}

}  // namespace colocate::relocate
