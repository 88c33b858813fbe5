// A REPEATABLE READ transaction postpones the switch of a job from its snapshot on, and not only once it has
// used a moving table. After the switch its snapshot would look for rows where they no longer are.
//
// It holds the coordinators' gate (see executor/moving_tables.hpp), in a weaker mode than plans do.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// Waits for a switch in progress. Call it before the transaction's cut.
void hold_off_switches();

// For a transaction that is about to wait for a job.
void let_switches_pass();

}  // namespace colocate::txn
