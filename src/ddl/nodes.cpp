#include "colocate/ddl/nodes.hpp"

#include "colocate/catalog/store.hpp"
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/ddl/replication.hpp"
#include "colocate/ddl/seed.hpp"
#include "colocate/pg/names.hpp"

#include "colocate/remote/enrol.hpp"
#include "colocate/remote/sql.hpp"
#include "colocate/txn/recovery.hpp"

namespace colocate::ddl {
namespace {

using remote::Access;

void check_may_change(const char* action) {
  if (!superuser())
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("must be superuser to %s", action));
  PreventCommandIfReadOnly("a change of nodes");
  if (catalog::this_node() != kHomeNode) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("only the home node can %s", action),
            errhint("Connect to %s.", catalog::node_name(kHomeNode)));
  }
}

void begin_change(const char* action) {
  check_may_change(action);
  catalog::lock_nodes();
}

// A job needs the nodes' lock to go on, so the waiting comes first.
void lock_nodes_at_rest() {
  relocation_hooks.await_rest(InvalidOid);
  catalog::lock_nodes();
  relocation_hooks.await_rest(InvalidOid);
}

void check_can_prepare(NodeId node) {
  if (strcmp(ask(node, "SELECT current_setting('max_prepared_transactions')"), "0") != 0) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("prepared transactions are disabled on %s", catalog::node_name(node)),
          errdetail("A write to several nodes commits in two phases."),
          errhint("Set max_prepared_transactions to at least max_connections on every node, and restart."));
}

// `seen_as` is where the first worker sees our connection come from, or null for a socket.
void default_home_address(const char* seen_as) {
  ask(kHomeNode,
      "UPDATE colocate.catalog_node SET hosts = ARRAY[$1], ports = ARRAY[current_setting('port')::int] WHERE "
      "node_id = 0 AND hosts = '{}'",
      {seen_as ? seen_as : catalog::socket_directory()});
}

void change_on(std::span<const NodeId> nodes, const char* sql,
               std::initializer_list<const char*> parameters) {
  remote::run_sql(nodes, Access::write, remote::RunAs::superuser, sql, parameters);
}

pg::Vector<NodeId> workers_except(NodeId excluded) {
  return remote::nodes_where([&](NodeId node) { return node != kHomeNode && node != excluded; });
}

// The name of a table that may have rows on the node, or null.
const char* table_with_shard_on(NodeId node) {
  for (Oid relid : pg::each<Oid>(catalog::placed_tables())) {
    const catalog::Table& table = catalog::table(relid);
    if (table.kind == catalog::TableKind::distributed &&
        std::binary_search(table.group->nodes.begin(), table.group->nodes.end(), node)) {
      return get_rel_name(relid);
    }
  }
  return nullptr;
}

// Everything there is a copy of something on the home node.
void empty_database(NodeId node) {
  run_script_on(node, pg::join(ask_all(node, "SELECT statement FROM colocate.drop_statements ORDER BY step"),
                               ";", std::identity{}));
  ask(node,
      "WITH zones AS (DELETE FROM colocate.catalog_zone), "
      "     groups AS (DELETE FROM colocate.catalog_group WHERE group_id <> 0), "
      "     shards AS (DELETE FROM colocate.catalog_shard WHERE group_id <> 0), "
      "     workers AS (DELETE FROM colocate.catalog_node WHERE node_id <> 0), "
      "     home AS (UPDATE colocate.catalog_node SET hosts = '{}', ports = '{}', labels = '{}' WHERE "
      "node_id = 0) "
      "UPDATE colocate.catalog_self SET node_id = 0");
}

}  // namespace

NodeId add_node(const char* host, int port, const char* labels) {
  check_may_change("add a node");
  lock_nodes_at_rest();
  if (const char* known = ask(kHomeNode,
                              "SELECT node_id FROM colocate.catalog_node WHERE ($1::text, $2::int) IN "
                              "(SELECT * FROM ROWS FROM (unnest(hosts), unnest(ports)))",
                              {host, pg::to_text(port)})) {
    return pg_strtoint32(known);
  }
  if (transaction_changed_schema()) {
    ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
            errmsg("cannot add a node in a transaction that has run DDL"),
            errdetail("The node gets its schema from pg_dump, which sees only what is committed."),
            errhint("Commit first."));
  }
  check_can_prepare(kHomeNode);

  const char* row = ask(kHomeNode,
                        "INSERT INTO colocate.catalog_node AS node VALUES (nextval('colocate.node_ids'), "
                        "ARRAY[$1::text], ARRAY[$2::int], true, $3::text[]) RETURNING node",
                        {host, pg::to_text(port), labels});
  const NodeId id = catalog::node_ids().back();
  default_home_address(remote::enrol(id));
  txn::discard_failed_joining(id);
  check_can_prepare(id);
  seed(id);
  change_on(workers_except(id), "INSERT INTO colocate.catalog_node SELECT ($1::colocate.catalog_node).*",
            {row});
  return id;
}

void remove_node(NodeId id) {
  check_may_change("remove a node");
  const catalog::NodeInfo& node = catalog::node(id);
  if (id == kHomeNode)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("cannot remove the home node"));
  const ErrorData* failure = pg::attempt([id] { remote::connection_id(id); });
  // A job that needs a lost node ends only once that node is removed.
  failure ? catalog::lock_nodes() : lock_nodes_at_rest();
  if (const char* table = table_with_shard_on(id)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("cannot remove node %s", catalog::node_name(id)),
            errdetail("It owns shards of table \"%s\".", table),
            errhint("Move them first: SELECT citus_drain_node(%s, %s);", quote_literal_cstr(node.host),
                    node.port));
  }

  if (failure) {
    if (ERRCODE_TO_CATEGORY(failure->sqlerrcode) != ERRCODE_CONNECTION_EXCEPTION)
      ReThrowError(const_cast<ErrorData*>(failure));
    ereport(WARNING, errmsg("node %s is removed without being told", catalog::node_name(id)),
            errdetail_internal("%s", failure->message),
            errhint("Drop its database before you use that server again."));
  } else {
    empty_database(id);
  }
  // Groups that hold no rows, such as a pending table's, may still name the node.
  pg::Vector<NodeId> staying = workers_except(id);
  const NodeId heir = staying.empty() ? kHomeNode : staying.front();
  staying.push_back(kHomeNode);
  change_on(staying,
            "WITH shards AS (UPDATE colocate.catalog_shard SET node_id = $2::int WHERE node_id = $1::int) "
            "DELETE FROM colocate.catalog_node WHERE node_id = $1::int",
            {pg::to_text(id), pg::to_text(heir)});
}

void set_node_addresses(NodeId id, const char* hosts, const char* ports) {
  begin_change("change a node's address");
  constexpr char kUpdate[] =
      "UPDATE colocate.catalog_node SET hosts = $2::text[], ports = $3::int[] WHERE node_id = $1::int";
  // Here first, so that the node is called at its new address.
  change_on({&kHomeNode, 1}, kUpdate, {pg::to_text(catalog::node(id).id), hosts, ports});
  change_on(workers(), kUpdate, {pg::to_text(id), hosts, ports});
}

bool has_replicas(NodeId id, int count) {
  return count == 1 ||
         std::ssize(
             remote::run_sql({&id, 1}, Access::read, remote::RunAs::superuser,
                             "SELECT pid FROM pg_stat_replication WHERE sync_state IN ('sync', 'quorum')")
                 .front()
                 .rows) >= count - 1;
}

void copy_roles_to_workers() {
  begin_change("copy roles");
  for (NodeId worker : workers()) copy_roles(worker);
}

bool drops_extension(const Node* statement) {
  const auto* drop = pg::try_cast<DropStmt>(statement);
  return drop && drop->removeType == OBJECT_EXTENSION &&
         list_member(drop->objects, makeString(pstrdup("colocate")));
}

void prepare_to_drop_extension() {
  if (!superuser()) return;  // PostgreSQL refuses
  catalog::lock_nodes();
  for (NodeId worker : workers()) {
    if (const char* table = table_with_shard_on(worker)) {
      ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
              errmsg("cannot drop extension colocate while rows live on other nodes"),
              errdetail("Table \"%s\" has shards on %s.", table, catalog::node_name(worker)),
              errhint("Undistribute every table first: SELECT undistribute_table(table_name, true) FROM "
                      "colocate.tables;"));
    }
  }
  for (Oid table : pg::each<Oid>(catalog::placed_tables())) catalog::forget_table(table);
  ask(catalog::this_node(), "DELETE FROM pg_seclabel WHERE provider LIKE 'colocate%'");
}

}  // namespace colocate::ddl
