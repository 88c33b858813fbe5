// The transaction that a node runs for a coordinator. It mirrors the coordinator's savepoints and command
// ids.
#pragma once

#include "colocate/remote/frame.hpp"

namespace colocate::remote::served {

// Starts the transaction and the savepoints that a call needs.
void begin_call(const CallHeader& header);

// For a call that runs inside another.
void begin_inner_call(const CallHeader& header);

// Commits, unless the transaction has something to keep.
void end_call(const CallHeader& header);

// Rolls back as far as a failed call requires. The rest then fails until the coordinator has rolled back too.
void fail_call(const CallHeader& header, const ErrorData& error);

// What the coordinator must know of the transaction.
NodeState report_state();
NodeState report_inner_state();

// Whether the transaction lasts beyond the call in progress, so far.
bool is_kept();

// Keeps the transaction for a while, as a pinned snapshot needs.
void hold(bool held);

// This node's command id for one of the coordinator's.
CommandId local_command(CommandId coordinators);

// For the handlers of control calls.
void begin_own_transaction();  // the handler commits it
void release_savepoint(int depth);
void roll_back_savepoint(int depth);
void fire_deferred_triggers();
void prepare(const char* gid);
void commit();
void abort();
void end_reading();  // the coordinator has committed, and this node wrote nothing

// Set while this node rolls back after an error of its own, of which the coordinator has yet to hear.
inline bool failing = false;

// Called after a rollback that the coordinator asked for.
inline void (*when_failure_is_known)() = nullptr;

}  // namespace colocate::remote::served
