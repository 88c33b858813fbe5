// The backend's own machinery, where it differs between versions or is awkward to reach.
#pragma once

#include "colocate/pg/postgres.hpp"

extern "C" {
#include "utils/guc_tables.h"
}

namespace colocate::pg {

// Every setting, placeholders included, sorted by name. Valid until the next is defined.
std::span<config_generic* const> all_settings();

// A set that outlives transactions, with the latch and the postmaster's death already in it.
WaitEventSet* new_wait_set(int sockets);

// The key that a CancelRequest for this backend must carry.
std::string_view cancel_key();

// Whether the client's next message has arrived and is a Sync.
bool sync_comes_next();

// Whether the transaction `xid`, prepared or not, is the one that holds locks under `id`.
bool runs_as(TransactionId xid, VirtualTransactionId id);

// Empty if `oid` is not a relation's: a plan's relationOids lists each constant of type oid too.
List* table_and_descendants(Oid oid, LOCKMODE lock);

// Sets now() and statement_timestamp().
void set_start_times(TimestampTz transaction, TimestampTz statement);

// Microseconds on a clock that never steps back, and that all processes of this machine share.
int64 steady_clock();

// Waits that long, or until the latch is set, and serves interrupts.
void nap(long milliseconds);

}  // namespace colocate::pg
