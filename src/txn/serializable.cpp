#include "colocate/txn/serializable.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/catalog/rows.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/relay_request.hpp"
#include "colocate/remote/served_transaction.hpp"
#include "colocate/remote/server.hpp"
#include "colocate/txn/in_doubt.hpp"
#include "colocate/txn/reference_copies.hpp"

namespace colocate::txn {
namespace {

std::optional<NodeId> claimed;
std::vector<Oid> copies_read;  // reference tables
int64 first_query_at = 0;

bool coordinates() {
  return MyBackendType == B_BACKEND && remote::served_session() == nullptr && catalog::active() &&
         catalog::nodes().size() > 1;
}

const remote::Service catch_up_service("await commits", [](remote::Request& request) {
  remote::served::begin_own_transaction();
  await_commits(request.body.get<CommitsInFlight>(), NIL);
  await_leftovers();
  CommitTransactionCommand();
});

// The node's first call takes the snapshot for good, so what the session has seen must be there by then.
void catch_up_on(NodeId node) {
  remote::Link& link = remote::Link::to(node);
  if (link.transaction.open || link.busy()) return;
  remote::start_control(link, catch_up_service, remote::bytes_of(commits_in_flight(node)))->finish();
}

void catch_up_here() {
  if (quiet_for() == 0 && coordinates()) await_commits(commits_in_flight(catalog::this_node()), NIL);
}

// A leftover may have been acknowledged long before this node's snapshot was taken.
void check_no_leftover_in(List* relations, int64 snapshot_taken_by) {
  if (has_leftovers()) await_commits({}, relations);
  if (!misses_ended_leftover(GetTransactionSnapshot(), snapshot_taken_by)) return;
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("could not serialize access due to a concurrent distributed commit"),
          errdetail("It was in doubt on this node when the transaction took its snapshot."),
          errhint("Run the transaction again."));
}

void read_copy(Oid table) {
  if (std::ranges::find(copies_read, table) != copies_read.end()) return;
  if (claimed && claimed != catalog::this_node()) count_as_read_on(*claimed, table);
  copies_read.push_back(table);
}

const remote::Service claim_service("claim home node",
                                    [](remote::Request&) { claim_for_serializable(kHomeNode); });

void claim_home_node() {
  if (coordinates()) {
    claim_for_serializable(kHomeNode);
  } else if (remote::can_relay()) {
    remote::start(remote::coordinator(), claim_service, remote::Access::read, {})->finish();
  }
}

}  // namespace

void claim_for_serializable(NodeId node) {
  if (!IsolationIsSerializable() || sampling || claimed == node) return;
  if (claimed) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a serializable transaction cannot use rows on two nodes"),
            errdetail("It needs rows on node %s and on node %s.", catalog::node_name(*claimed),
                      catalog::node_name(node)),
            errhint("Filter every distributed table by the same key, and change reference and home-node "
                    "tables in a transaction of their own. Or use REPEATABLE READ."));
  }
  if (node != catalog::this_node()) {
    catch_up_on(node);
    for (const Oid table : copies_read) count_as_read_on(node, table);
  }
  claimed = node;
}

void claim_own_rows(const QueryDesc* query) {
  if (!IsolationIsSerializable() || sampling || !coordinates()) return;
  if (first_query_at == 0) first_query_at = pg::steady_clock();
  EState* state = query->estate;
  List* tables = NIL;
  for (Index i = 0; i < state->es_range_table_size; ++i) {
    if (state->es_relations[i] == nullptr) continue;
    const Oid table = RelationGetRelid(state->es_relations[i]);
    const catalog::TableKind kind = catalog::table(table).kind;
    if (kind == catalog::TableKind::session) continue;
    tables = lappend_oid(tables, table);
    if (kind != catalog::TableKind::reference ||
        exec_rt_fetch(i + 1, state)->rellockmode != AccessShareLock) {
      claim_for_serializable(catalog::this_node());
    } else if (state->es_relations[i]->rd_rel->relkind == RELKIND_RELATION) {
      read_copy(table);
    }
  }
  if (tables != NIL) check_no_leftover_in(tables, first_query_at);
  list_free(tables);
}

void claim_own_rows(const CopyStmt* copy) {
  if (!IsolationIsSerializable() || !copy->is_from || !coordinates()) return;
  const Oid table = RangeVarGetRelid(copy->relation, NoLock, true);
  if (table != InvalidOid && catalog::table(table).kind == catalog::TableKind::home)
    claim_for_serializable(kHomeNode);
}

void claim_for_filling() {
  if (IsolationIsSerializable() && remote::serving() && catalog::this_node() == kHomeNode) claim_home_node();
}

void claim_for_emptying(Oid table) {
  if (!IsolationIsSerializable() || get_rel_relkind(table) != RELKIND_RELATION || !catalog::active()) return;
  // DROP EXTENSION leaves the metadata half gone.
  if (get_rel_namespace(table) == get_namespace_oid("colocate", true) ||
      !OidIsValid(catalog::metadata_relation("catalog_table_pkey")) || catalog::nodes().size() == 1) {
    return;
  }
  const catalog::TableKind kind = catalog::table(table).kind;
  if (kind == catalog::TableKind::session) return;
  if (catalog::this_node() == kHomeNode) claim_home_node();
  if (kind != catalog::TableKind::home) before_reference_write();
}

void catch_up_before_serializable() {
  if (IsolationIsSerializable() && !FirstSnapshotSet && IsTransactionState()) catch_up_here();
}

void catch_up_for_next_transaction() {
  if (DefaultXactIsoLevel == XACT_SERIALIZABLE && remote::has_participants()) catch_up_here();
}

void forget_serializable() {
  claimed.reset();
  copies_read.clear();
  first_query_at = 0;
}

}  // namespace colocate::txn
