// Which client session each of this server's backends works for.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::remote {

// A client's session, named by its coordinator.
struct SessionId {
  NodeId node;
  int32 pid;

  auto operator<=>(const SessionId&) const = default;  // NOLINT(modernize-use-nullptr): misreads <=>
};

// A backend that calls other nodes or serves one. A listing is written without a lock: the reader of a name
// or of a text has other reasons to know that it is complete.
struct Listing {
  int32 pid;  // zero if the backend is not listed
  Oid database;
  SessionId session;
  int deadlock_timeout_ms;
  char exported_snapshot[64];  // of the transaction in progress
  char deadlock[1024];         // the cycle for which its wait was just ended
};

// Lists this backend until it exits. The first call counts.
void list_backend(SessionId session);

Listing& listing_of(const PGPROC* process);
std::span<Listing> listings();

// If `error` is the deadlock that another process has chosen this backend to end, puts the cycle in its
// detail.
void explain_deadlock(ErrorData* error);

}  // namespace colocate::remote
