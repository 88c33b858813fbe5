// Committing on all the nodes that a transaction wrote. One commits plainly. Several prepare, and the
// decision is a row of colocate.decisions that commits with the coordinator's own transaction.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// The steps of the coordinator's own transaction. Only the first two may raise an error.
void before_commit();
void before_prepare();
void after_commit();
void after_abort();

}  // namespace colocate::txn
