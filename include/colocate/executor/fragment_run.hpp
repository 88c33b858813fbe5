// Running a fragment on this node's own rows.
#pragma once

#include "colocate/txn/statement.hpp"

namespace colocate::executor {

extern const remote::Service kRunFragment;

// Like a call of kRunFragment to this node, for a fragment that only reads. It runs as its replies are read,
// so nothing is spooled and an early end saves the rest.
remote::Call* run_in_process(std::string_view request, Snapshot snapshot, Snapshot crosscheck);

}  // namespace colocate::executor
