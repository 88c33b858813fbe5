#include "colocate/txn/isolation.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/fan_out.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/relay_request.hpp"
#include "colocate/remote/served_transaction.hpp"
#include "colocate/remote/server.hpp"
#include "colocate/txn/cut.hpp"
#include "colocate/txn/in_doubt.hpp"
#include "colocate/txn/shared_cut.hpp"
#include "colocate/txn/snapshot_hold.hpp"
#include "colocate/txn/stable_functions.hpp"
#include "colocate/txn/stamp.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace colocate::txn {
namespace {

using remote::Access;

struct {
  bool has_cut = false;
  bool imported = false;
  bool exported = false;
  std::vector<NodeId> in_cut;
} transaction;

bool is_clients_backend() { return MyBackendType == B_BACKEND && remote::served_session() == nullptr; }

bool has_other_nodes() { return catalog::active() && catalog::nodes().size() > 1; }

// This node's snapshot moves forward to the cut, in each copy that the first statement has made. A node that
// is down is left out, so that only the statements that need it fail.
void cut_repeatable_read(Snapshot statements) {
  hold_off_switches();
  transaction.has_cut = true;
  transaction.in_cut = {catalog::this_node()};
  if (!can_take_cuts()) return;
  const auto nodes = remote::nodes_where([](NodeId node) {
    return node == catalog::this_node() ? is_clients_backend() : remote::can_reach(node);
  });
  take_transaction_cut(nodes);
  transaction.in_cut.insert(transaction.in_cut.end(), nodes.begin(), nodes.end());
  if (!is_clients_backend()) return;
  if (statements != nullptr && statements->copied) advance_snapshot(statements, GetTransactionSnapshot());
  if (ActiveSnapshotSet()) advance_snapshot(GetActiveSnapshot(), GetTransactionSnapshot());
}

// A STABLE function's query has its caller's snapshot, which is then registered more than once. A fragment
// has its statement's.
bool has_snapshot_of_its_own(const QueryDesc* query) {
  Snapshot snapshot = query->snapshot;
  return snapshot != nullptr && snapshot->copied && snapshot->regd_count == 1 && !is_statements(snapshot) &&
         !shared_cut(snapshot) && !IsInParallelMode();
}

void catch_up(QueryDesc* query) {
  static uint64 version_seen = 0;
  const uint64 version = in_doubt_version();
  if (version == version_seen && quiet_for() != 0) return;
  if (!has_other_nodes()) return;
  await_commits(commits_in_flight(catalog::this_node()), query->plannedstmt->relationOids);
  version_seen = in_doubt_version();
  advance_snapshot(query->snapshot, GetLatestSnapshot());
}

const remote::Service export_service("export snapshot", [](remote::Request&) {
  remote::Listing& listing = remote::listing_of(MyProc);
  strlcpy(listing.exported_snapshot, ExportSnapshot(GetTransactionSnapshot()),
          sizeof(listing.exported_snapshot));
});

struct Import {
  remote::CallHeader transaction;
  remote::SessionId exporter;
};

const remote::Service import_service("import snapshot", [](remote::Request& request) {
  const auto import = request.body.get<Import>();
  for (const remote::Listing& listing : remote::listings()) {
    if (listing.pid == 0 || listing.database != MyDatabaseId || listing.session != import.exporter ||
        *listing.exported_snapshot == '\0') {
      continue;
    }
    const char* name = pnstrdup(listing.exported_snapshot, sizeof(listing.exported_snapshot) - 1);
    remote::served::begin_call(import.transaction);
    ImportSnapshot(name);
    request.reply({});
    return;
  }
});

// PostgreSQL has just checked the name and read this file.
int exporter_of(const char* snapshot) {
  FILE* file = AllocateFile(psprintf("pg_snapshots/%s", snapshot), PG_BINARY_R);
  if (file == nullptr) return 0;
  int pid = 0;
  for (char line[128]; pid == 0 && fgets(line, sizeof(line), file) != nullptr;) {
    if (strncmp(line, "pid:", 4) == 0) pid = static_cast<int>(strtol(line + 4, nullptr, 10));
  }
  FreeFile(file);
  return pid;
}

}  // namespace

MemoryContext before_query(QueryDesc* query) {
  const bool for_client = is_clients_backend();
  if (IsolationUsesXactSnapshot()) {
    if (for_client && !IsolationIsSerializable() && !transaction.has_cut && has_other_nodes())
      cut_repeatable_read(query->snapshot);
    return nullptr;
  }
  const PlannedStmt* plan = query->plannedstmt;
  if (!(for_client || remote::can_relay()) || !has_snapshot_of_its_own(query)) return nullptr;
  if ((plan->invalItems != NIL || plan->commandType != CMD_SELECT || plan->hasModifyingCTE) &&
      has_other_nodes() && calls_stable_reader(plan))
    return with_shared_cut(query->snapshot);
  // A node caught up as the call began, and its code has seen nothing newer unless it has called others.
  if (plan->relationOids != NIL && (for_client || remote::has_relayed())) catch_up(query);
  return nullptr;
}

bool needs_shared_cut(const Node* command) {
  return (IsA(command, CopyStmt) || IsA(command, CallStmt) || IsA(command, ExecuteStmt)) &&
         !IsolationUsesXactSnapshot() && (is_clients_backend() || remote::can_relay()) && has_other_nodes() &&
         command_calls_stable_reader(command);
}

bool needs_shared_cut(Oid function) {
  return is_stable_domain_check(function) && !IsolationUsesXactSnapshot() && !IsInParallelMode() &&
         (is_clients_backend() || remote::can_relay()) && has_other_nodes() && ActiveSnapshotSet() &&
         !shared_cut(GetActiveSnapshot()) && is_stable_reader(function);
}

MemoryContext with_shared_cut(Snapshot snapshot) {
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate shared cut");
  pg::in_context(memory, [&] { share_cut(snapshot); });
  return memory;
}

void check_isolation(std::span<const NodeId> nodes) {
  if (!IsolationUsesXactSnapshot() || catalog::nodes().size() == 1) return;
  if (!IsolationIsSerializable() && !transaction.has_cut) cut_repeatable_read(nullptr);
  for (const NodeId node : nodes) {
    if (!transaction.has_cut ||
        std::find(transaction.in_cut.begin(), transaction.in_cut.end(), node) != transaction.in_cut.end()) {
      continue;
    }
    if (transaction.imported) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("the imported snapshot does not cover node %s", catalog::node_name(node)),
              errhint("Export the snapshot from a REPEATABLE READ transaction on this node, and import it "
                      "into one."));
    }
    remote::connection_id(node);  // if it is still down, that is the better error
    remote::connection_id(kHomeNode);
    refuse_late_node(node);
  }
}

void export_cut() {
  if (!transaction.has_cut || IsSubTransaction() || std::exchange(transaction.exported, true)) return;
  for (const NodeId node : transaction.in_cut) {
    if (node != catalog::this_node()) remote::start(node, export_service, Access::keep, {})->finish();
  }
}

void import_cut(const char* snapshot) {
  if (remote::serving() || !has_other_nodes()) return;
  transaction.has_cut = transaction.imported = true;
  transaction.in_cut = {catalog::this_node()};
  const remote::SessionId exporter{catalog::this_node(), exporter_of(snapshot)};
  const auto exports = [&](const remote::Listing& listing) {
    return listing.pid == exporter.pid && listing.session == exporter;
  };
  if (IsolationIsSerializable() ||
      std::none_of(remote::listings().begin(), remote::listings().end(), exports))
    return;
  for (const NodeId node : catalog::node_ids()) {
    if (node == catalog::this_node() || !remote::can_reach(node)) continue;
    const Import import{remote::describe_call(node, import_service, Access::keep), exporter};
    remote::Call* call =
        remote::start_control(remote::Link::to(node), import_service, remote::bytes_of(import));
    if (call->next()) transaction.in_cut.push_back(node);
    call->finish();
  }
}

void forget_isolation() {
  transaction.has_cut = transaction.imported = transaction.exported = false;
  if (remote::served_session() != nullptr) *remote::listing_of(MyProc).exported_snapshot = '\0';
}

}  // namespace colocate::txn
