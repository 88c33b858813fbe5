#include "colocate/ddl/table_locks.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/relay.hpp"

extern "C" {
#include "commands/tablecmds.h"
}

namespace colocate::ddl {
namespace {

using remote::Access;

constexpr int kNoLimit = 0;
constexpr int kFirstPatience = 20;  // milliseconds

LOCKMODE lock_mode_of(Node* statement) {
  switch (nodeTag(statement)) {
    case T_AlterTableStmt: return AlterTableGetLockLevel(pg::node_cast<AlterTableStmt>(statement)->cmds);
    case T_RenameStmt:
      return pg::node_cast<RenameStmt>(statement)->renameType == OBJECT_INDEX ? NoLock : AccessExclusiveLock;
    case T_IndexStmt:
    case T_ReindexStmt: return ShareLock;
    case T_CreateTrigStmt: return ShareRowExclusiveLock;
    case T_CreateStmt: return pg::node_cast<CreateStmt>(statement)->partbound ? AccessExclusiveLock : NoLock;
    case T_AlterObjectSchemaStmt:
    case T_AlterPolicyStmt:
    case T_ClusterStmt:
    case T_CreatePolicyStmt:
    case T_DropStmt:
    case T_RuleStmt:
    case T_TruncateStmt: return AccessExclusiveLock;
    default: return NoLock;
  }
}

bool needs_lock(Oid table, const Node* statement) {
  if (!pg::is<TruncateStmt>(statement)) return pg::owns_relation(table);
  return catalog::table(table).kind != catalog::TableKind::home &&
         pg_class_aclcheck(table, GetUserId(), ACL_TRUNCATE) == ACLCHECK_OK;
}

// Finding a table by name locks it too, so that is also under the limit.
void serve_lock(remote::Request& request) {
  const auto mode = request.body.get<LOCKMODE>();
  const auto patience = request.body.get<int>();
  const int users_limit = LockTimeout;
  if (patience != kNoLimit) LockTimeout = patience;
  const auto lock = [&] {
    while (!request.body.empty()) LockRelationOid(remote::get_object(request.body, RelationRelationId), mode);
  };
  pg::with_cleanup(lock, [users_limit] { LockTimeout = users_limit; });
}

const remote::Service kLock("lock for ddl", serve_lock);

void lock_on(NodeId node, List* tables, LOCKMODE mode, int patience) {
  if (node == catalog::this_node() && patience == kNoLimit) {
    for (Oid table : pg::each<Oid>(tables)) LockRelationOid(table, mode);
    return;
  }
  remote::Writer request;
  request.put(mode);
  request.put(patience);
  for (Oid table : pg::each<Oid>(tables)) {
    if (get_rel_name(table) != nullptr) remote::put_object(request, RelationRelationId, table);
  }
  remote::start(node, kLock, Access::write, request.view())->finish();
}

}  // namespace

void lock_tables_for(Node* statement) {
  const LOCKMODE mode = lock_mode_of(statement);
  if (mode < ShareLock || workers().empty() || remote::serving()) return;
  List* tables = NIL;
  for (Oid table : pg::each<Oid>(tables_changed_by(statement))) {
    if (needs_lock(table, statement)) tables = lappend_oid(tables, table);
  }
  lock_everywhere(tables, mode);
}

void lock_everywhere(List* tables, LOCKMODE mode) {
  if (tables == NIL) return;
  if (remote::serving() || remote::relaying()) {  // it cannot lock other nodes in a subtransaction
    for (const NodeId node : catalog::node_ids()) lock_on(node, tables, mode, kNoLimit);
    return;
  }
  NodeId awaited = kHomeNode;
  for (int patience = kFirstPatience;; patience = std::clamp(2 * patience, 1, DeadlockTimeout / 2 + 1)) {
    std::optional<NodeId> busy;
    ErrorData* error = pg::attempt([&] {
      lock_on(awaited, tables, mode, kNoLimit);
      for (const NodeId node : catalog::node_ids()) {
        if (node == awaited) continue;
        busy = node;
        lock_on(node, tables, mode, patience);
      }
    });
    if (error == nullptr) return;
    if (!busy || error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) ReThrowError(error);
    awaited = *busy;
  }
}

}  // namespace colocate::ddl
