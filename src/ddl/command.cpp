#include "colocate/ddl/command.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/ddl/declarations.hpp"
#include "colocate/ddl/detach.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/ddl/zone_tablespace.hpp"
#include "colocate/executor/own_rows.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace colocate::ddl {
namespace {

struct Follower {
  pg::Vector<Lease> leases;  // not taken up yet
  pg::Vector<Oid> changed_relations;
  std::span<const FirstValue> first_values;
};

Follower* follower = nullptr;
bool own_part = false;

void take_up_leases() {
  std::erase_if(follower->leases, [](const Lease& lease) {
    const Oid sequence = take_up(lease);
    if (OidIsValid(sequence)) follower->changed_relations.push_back(sequence);
    return OidIsValid(sequence);
  });
}

// An extension's script fills its tables on every node, but only the home node's rows count.
void discard_stray_rows(Oid relid) {
  if (catalog::table(relid).kind != catalog::TableKind::home) return;
  Relation table = table_open(relid, AccessShareLock);
  if (table->rd_createSubid != InvalidSubTransactionId && RelationGetNumberOfBlocks(table) > 0) {
    pg::empty_storage(table);
    pg::rebuild_indexes(relid);
  }
  table_close(table, NoLock);
}

// ALTER SEQUENCE checks its new bounds against the current value, which here is the old bound.
void restart_first(AlterSeqStmt* statement) {
  bool needed = false;
  for (const DefElem* option : pg::each<DefElem>(statement->options)) {
    const std::string_view name = option->defname;
    if (name == "restart") return;
    needed |= name != "owned_by";
  }
  if (needed) statement->options = lappend(statement->options, makeDefElem(pstrdup("restart"), nullptr, -1));
}

// An interrupted DETACH CONCURRENTLY may have got further here than on the home node. False if it finished.
bool resume_detach(AlterTableStmt* statement) {
  auto* change = pg::nth<AlterTableCmd>(statement->cmds, 0);
  if (change->subtype != AT_DetachPartition && change->subtype != AT_DetachPartitionFinalize) return true;
  auto* detach = pg::node_cast<PartitionCmd>(change->def);
  const Oid partition = RangeVarGetRelid(detach->name, NoLock, true);
  if (!OidIsValid(partition) || !get_rel_relispartition(partition)) return false;
  change->subtype = PartitionHasPendingDetach(partition) ? AT_DetachPartitionFinalize : AT_DetachPartition;
  detach->concurrent &= change->subtype == AT_DetachPartition;
  return true;
}

// Returns whether there is anything to do.
bool adapt(Node* statement) {
  take_declaration(statement);
  use_zone_tablespace(statement);
  if (auto* sequence = pg::try_cast<AlterSeqStmt>(statement)) restart_first(sequence);
  // The home node has reported what is missing, and an invalid index need not be on every node.
  if (auto* drop = pg::try_cast<DropStmt>(statement)) drop->missing_ok = true;
  if (auto* drop = pg::try_cast<DropRoleStmt>(statement)) drop->missing_ok = true;
  if (auto* view = pg::try_cast<CreateTableAsStmt>(statement)) view->into->skipData = true;
  auto* alter = pg::try_cast<AlterTableStmt>(statement);
  return alter == nullptr || resume_detach(alter);
}

void serve_command(remote::Request& request) {
  const Command command = Command::decode(request.body);
  RawStmt* statement = command.parse();
  auto* alter = pg::try_cast<AlterTableStmt>(statement->stmt);
  AlterTableStmt* real_defaults = alter ? use_first_values(alter, command.first_values) : nullptr;
  const bool is_script =
      pg::is<CreateExtensionStmt>(statement->stmt) || IsA(statement->stmt, AlterExtensionStmt);
  as_follower([&] {
    follower->first_values = command.first_values;
    for (const Lease& lease : command.leases) {
      if (lease.node == catalog::this_node()) follower->leases.push_back(lease);
    }
    take_up_leases();
    executor::with_own_rows(is_script ? executor::OwnRows::everything : own_rows_in(statement->stmt),
                            [&] { follow(statement, command.sql); });
    statement->stmt = pg::as_node(real_defaults);
    if (real_defaults) follow(statement, command.sql);
  });
}

// The home node speaks for all. On the others it takes the replication role to keep event triggers quiet,
// since a subcommand cannot commit.
void serve_maintenance(remote::Request& request) {
  const Command command = Command::decode(request.body);
  RawStmt* statement = command.parse();
  const auto run = [&] {
    executor::with_own_rows(executor::OwnRows::foreign_key_validation, [&] {
      PlannedStmt* plan = pg::plan_utility(statement, command.sql);
      if (pg::is<VacuumStmt>(plan->utilityStmt)) {
        pg::Utility{.next = next_utility_hook,
                    .plan = plan,
                    .source = command.sql,
                    .context = PROCESS_UTILITY_TOPLEVEL}
            .run();
      } else {
        own_part = true;
        pg::with_cleanup([&] { pg::run_in_portal(plan, command.sql); }, [] { own_part = false; });
      }
    });
  };
  if (catalog::this_node() == kHomeNode) {
    use_zone_tablespace(statement->stmt);
    return run();
  }
  if (!adapt(statement->stmt)) return;
  const int role = std::exchange(SessionReplicationRole, SESSION_REPLICATION_ROLE_REPLICA);
  pg::with_cleanup([&] { as_follower(run); }, [role] { SessionReplicationRole = role; });
}

const remote::Service kCommand("ddl command", serve_command);
const remote::Service kMaintenance("ddl maintenance", serve_maintenance);

}  // namespace

remote::Writer Command::encode() const {
  remote::Writer out;
  out.put_text(sql);
  out.put(local_items.size());
  for (int position : local_items) out.put(position);
  out.put(first_values.size());
  for (const FirstValue& first : first_values) {
    out.put_text(first.column);
    remote::put_object(out, TypeRelationId, first.type);
    remote::put_value(out, first.type, first.value);
  }
  for (const Lease& lease : leases) {
    out.put(lease.node);
    out.put_text(lease.schema);
    out.put_text(lease.sequence);
    out.put(lease.first);
  }
  return out;
}

Command Command::decode(remote::Reader& in) {
  Command command{pstrdup(in.get_text())};
  for (auto count = in.get<size_t>(); count > 0; --count) command.local_items.push_back(in.get<int>());
  for (auto count = in.get<size_t>(); count > 0; --count) {
    const char* column = pstrdup(in.get_text());
    const Oid type = remote::get_object(in, TypeRelationId);
    command.first_values.push_back({column, type, remote::get_value(in, type)});
  }
  while (!in.empty())
    command.leases.push_back({in.get<NodeId>(), in.get_text(), in.get_text(), in.get<int64>()});
  return command;
}

RawStmt* Command::parse() const {
  const List* statements = pg::parse_sql(sql);
  if (list_length(statements) != 1) elog(ERROR, "a DDL command holds %d statements", list_length(statements));
  auto* statement = pg::nth<RawStmt>(statements, 0);
  keep_items(statement->stmt, local_items, false);
  return statement;
}

std::span<const NodeId> workers() { return catalog::node_ids().subspan(1); }

pg::Vector<NodeId> other_nodes() {
  return remote::nodes_where([](NodeId node) { return node != catalog::this_node(); });
}

pg::Vector<remote::Call*> start_on(std::span<const NodeId> nodes, remote::Access access,
                                   const Command& command) {
  return start_all(nodes, access == remote::Access::detached ? kMaintenance : kCommand, access,
                   command.encode());
}

void apply_on(std::span<const NodeId> nodes, remote::Access access, const Command& command) {
  for (remote::Call* call : start_on(nodes, access, command)) call->finish();
}

void as_follower(const std::function<void()>& work) {
  Follower state;
  Follower* outer = std::exchange(follower, &state);
  const int messages = std::exchange(client_min_messages, ERROR);
  const bool check_bodies = std::exchange(check_function_bodies, false);  // they may name temporary tables
  const auto run = [&] {
    work();
    if (catalog::this_node() == kHomeNode) return;
    for (Oid relation : state.changed_relations) {
      if (get_rel_relkind(relation) == RELKIND_SEQUENCE) exhaust(relation);
      if (get_rel_relkind(relation) == RELKIND_RELATION) discard_stray_rows(relation);
    }
  };
  pg::with_cleanup(run, [&] {
    follower = outer;
    client_min_messages = messages;
    check_function_bodies = check_bodies;
  });
}

bool take_own_part() { return std::exchange(own_part, false); }

bool following() { return follower != nullptr; }

void note_followed_change(Oid relation) { follower->changed_relations.push_back(relation); }

NullableDatum followed_first_value(int position, Oid type) {
  const auto values = follower ? follower->first_values : std::span<const FirstValue>();
  if (position < 0 || position >= std::ssize(values) || values[position].type != type) {
    elog(ERROR, "no column is being added");
  }
  return values[position].value;
}

void follow(RawStmt* statement, const char* source) {
  if (!adapt(statement->stmt)) return;
  PushCopiedSnapshot(GetTransactionSnapshot());
  UpdateActiveSnapshotCommandId();
  pg::Utility{.next = next_utility_hook, .plan = pg::plan_utility(statement, source), .source = source}.run();
  PopActiveSnapshot();
  CommandCounterIncrement();
}

void follow(const char* script) {
  for (RawStmt* statement : pg::each<RawStmt>(pg::parse_sql(script))) follow(statement, script);
}

void follow_nested(const pg::Utility& utility) {
  pg::Utility nested = utility.editable();
  if (auto* sequence = pg::try_cast<AlterSeqStmt>(nested.statement())) restart_first(sequence);
  if (may_concern_cluster(nested.statement())) nested.context = PROCESS_UTILITY_SUBCOMMAND;
  nested.run();
  if (follower->leases.empty()) return;
  CommandCounterIncrement();
  take_up_leases();
}

}  // namespace colocate::ddl
