// What a statement sees on other nodes: each distributed transaction whole or not at all, and exactly those
// of its own transaction's commands that its snapshot sees here.
#pragma once

#include "colocate/remote/call.hpp"

namespace colocate::txn {

// What a statement may touch, known before it starts.
struct Reach {
  std::span<const NodeId> nodes;  // sorted; includes this node if it reads its own rows
  List* relations;                // OIDs, already locked here
  // At most one call per node, all started before any is awaited. If they only read, they may be run twice.
  bool one_round;
  bool writes;           // writes or locks rows
  bool blind = false;    // only stores rows that it was given, and so needs no cut
  bool lasting = false;  // calls a node more than once, or later, so that even one node must keep a snapshot
};

// Lives in the memory context that is current at begin(), and releases its snapshots with it.
class Statement {
 public:
  // `snapshot` is the statement's own. `crosscheck` is set for a foreign key's check, as in QueryDesc.
  static Statement* begin(Snapshot snapshot, Snapshot crosscheck, const Reach& reach);

  // The snapshot for this node's own rows: the one given, or the cut's. Not for a statement of one round.
  virtual Snapshot local_snapshot() const = 0;

  // Like remote::start, for a handler that calls join_statement.
  virtual remote::Call* start(NodeId node, const remote::Service& service, remote::Access access,
                              std::string_view request) = 0;

  // The same for a read of this node's rows that yields them as they are asked for. Start it last.
  using LocalRead = remote::Call* (*)(std::string_view request, Snapshot snapshot, Snapshot crosscheck);
  virtual remote::Call* start_here(LocalRead read, std::string_view request) = 0;

 protected:
  ~Statement() = default;
};

struct StatementOnNode {
  Snapshot snapshot;
  Snapshot crosscheck;
  CommandId output_command;  // the same for all the writes of one statement
};

// On the node: call this once `relations` (OIDs) are locked, before reading or writing rows. It makes the
// statement's snapshot the active one for the rest of the handler.
StatementOnNode join_statement(List* relations);

// Whether the statement now running is all that its transaction does: nothing came before, and the client
// has already asked for the commit.
bool statement_is_whole_transaction();

}  // namespace colocate::txn
