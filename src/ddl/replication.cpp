#include "colocate/ddl/replication.hpp"

#include "colocate/catalog/store.hpp"
#include "colocate/ddl/alter_table.hpp"
#include "colocate/ddl/declarations.hpp"
#include "colocate/ddl/definitions.hpp"
#include "colocate/ddl/detach.hpp"
#include "colocate/ddl/maintenance.hpp"
#include "colocate/ddl/nodes.hpp"
#include "colocate/ddl/object_rules.hpp"
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/ddl/table_locks.hpp"
#include "colocate/ddl/table_rows.hpp"
#include "colocate/ddl/through_home.hpp"
#include "colocate/ddl/zone_tablespace.hpp"
#include "colocate/executor/own_rows.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/remote/relay.hpp"
#include "colocate/remote/session.hpp"
#include "colocate/remote/sql.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace colocate::ddl {
namespace {

using remote::Access;

// The top-level transaction that last changed the schema.
TransactionId changing_transaction = InvalidTransactionId;

// Whether the table's catalog row was written by this transaction, in `command` or later.
bool changed_since(Oid relid, CommandId command) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
  if (row == nullptr) return false;
  const bool changed = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
                       HeapTupleHeaderGetCmin(row->t_data) >= command;
  ReleaseSysCache(row);
  return changed;
}

// A statement that is running on the home node, and has yet to run on the others.
class Replication {
 public:
  explicit Replication(const pg::Utility& utility)
      : utility_(utility.editable()),
        statement_(pg::copy(utility.statement())),
        command_(command_for(utility)) {}

  void run() {
    const Declaration declaration = take_declaration(utility_.statement());
    use_zone_tablespace(utility_.statement());
    const Oid moved = table_changing_schema(statement_);
    const Oid old_schema = get_rel_namespace(moved);
    if (pg::is<AlterTableStmt>(statement_)) alteration_ = Alteration::prepare(utility_);
    // Nodes connect only while their versions of colocate are equal, which they are not halfway through.
    if (IsA(statement_, AlterExtensionStmt)) {
      remote::run_sql(workers(), Access::read, remote::RunAs::caller, "SELECT");
    }
    const auto scope = alteration_ ? own_rows_in(statement_) : executor::OwnRows::nothing;
    Replication* outer = std::exchange(running, this);
    pg::with_cleanup([&] { executor::with_own_rows(scope, [&] { utility_.run(); }); },
                     [outer] { running = outer; });
    forward();
    for (GroupId group : vacated_groups_) catalog::drop_group_if_empty(group);

    if (OidIsValid(moved)) place_moved_table(moved, old_schema);
    if (pg::is<CreateSchemaStmt>(statement_) && !created_.empty())
      place_new_schema(created_.front().objectId);
    if (const Oid table = new_table(); OidIsValid(table)) place_new_relation(table, declaration);
  }

  void note(ObjectAccessType access, const ObjectAddress& object) {
    if (access != OAT_TRUNCATE) started_ = true;
    if (access == OAT_POST_CREATE) created_.push_back(object);
    if (object.classId != RelationRelationId || object.objectSubId != 0) return;
    if (access == OAT_TRUNCATE) truncated_.push_back(object.objectId);
    if (access != OAT_DROP) return;
    if (const auto placement = catalog::read_placement(object.objectId)) {
      relocation_hooks.await_rest(object.objectId);  // a cascade may have led here
      vacated_groups_.push_back(placement->group);
    }
  }

  // An event trigger that runs after the statement may build on it.
  void forward_if_started() {
    if (started_ || has_truncated()) forward();
  }

  bool has_truncated() const {
    return std::any_of(truncated_.begin(), truncated_.end(),
                       [this](Oid table) { return changed_since(table, first_command_); });
  }

  void forward() {
    if (std::exchange(forwarded_, true)) return;
    CommandCounterIncrement();
    remote::settings_may_have_changed();  // PostgreSQL runs parts of DDL under settings of its own
    if (pg::is<TruncateStmt>(statement_)) return forward_truncate();
    if (!workers().empty() && has_temporary_schema() && !pg::is<CreateExtensionStmt>(statement_)) {
      std::ranges::for_each(created_, check_needs_nothing_temporary);
    }
    if (table_creating_query(statement_)) {
      if (!OidIsValid(new_table())) return;
      command_.sql =
          empty_copy_sql(new_table(), pg::qualified_name(new_table()), get_rel_persistence(new_table()));
    }
    if (alteration_) alteration_->complete(command_);
    if (IsA(statement_, AlterDomainStmt) || (alteration_ && alteration_->depends_on_order())) {
      for (const NodeId& worker : workers()) apply_on({&worker, 1}, Access::write, command_);
    } else {
      apply_on(workers(), Access::write, command_);
    }
    if (alteration_) alteration_->finish();
  }

  static inline Replication* running = nullptr;

 private:
  // What CREATE TABLE or CREATE TABLE AS has made, unless it existed.
  Oid new_table() const {
    if (!pg::is<CreateStmt>(statement_) && !table_creating_query(statement_)) return InvalidOid;
    const auto found = std::ranges::find_if(created_, [](const ObjectAddress& object) {
      return object.classId == RelationRelationId && get_rel_relkind(object.objectId) != RELKIND_SEQUENCE;
    });
    return found == created_.end() ? InvalidOid : found->objectId;
  }

  void forward_truncate() const {
    List* tables = NIL;
    bool has_rows_elsewhere = false;
    for (Oid table : truncated_) {
      const catalog::TableKind kind = catalog::table(table).kind;
      if (kind == catalog::TableKind::session || get_rel_relkind(table) == RELKIND_FOREIGN_TABLE) continue;
      tables = list_append_unique_oid(tables, table);
      if (kind == catalog::TableKind::home) continue;
      has_rows_elsewhere = true;
      relocation_hooks.await_rest(table);
    }
    if (has_rows_elsewhere) truncate_on_workers(tables);
  }

  pg::Utility utility_;
  Node* statement_;  // a copy, since running a statement changes its tree
  Command command_;
  Alteration* alteration_ = nullptr;
  CommandId first_command_ = GetCurrentCommandId(false);
  pg::Vector<ObjectAddress> created_;
  pg::Vector<Oid> truncated_;
  pg::Vector<GroupId> vacated_groups_;
  bool started_ = false;
  bool forwarded_ = false;
};

// LOCK and ANALYZE change no definition, so any node may drive them. LOCK takes the nodes in order.
void run_on_each_node(const pg::Utility& utility) {
  const Command command{utility.sql(), local_items(utility.statement())};
  if (pg::is<LockStmt>(utility.statement())) {
    for (const NodeId& node : catalog::node_ids()) {
      if (node == catalog::this_node()) {
        utility.run();
      } else {
        apply_on({&node, 1}, Access::keep, command);
      }
    }
    return;
  }
  utility.run();
  apply_on(other_nodes(), Access::write, command);
}

void run_on_home(const pg::Utility& utility) {
  if (pg::is<RefreshMatViewStmt>(utility.statement())) return utility.run();
  if (is_only_declaration(utility.statement())) return run_declaration(utility.statement());
  Replication(utility).run();
  changing_transaction = GetTopTransactionIdIfAny();
}

void run_ddl(const pg::Utility& utility) {
  Node* statement = utility.statement();
  if (drops_extension(statement)) {
    prepare_to_drop_extension();
    return utility.run();
  }
  // Only the client's own backend knows whether the rows may move online.
  if (pg::is<AlterTableStmt>(statement) && is_only_declaration(statement)) return run_declaration(statement);
  const auto run = catalog::this_node() == kHomeNode ? run_on_home : run_through_home;
  if (pg::is<RefreshMatViewStmt>(statement) || is_only_declaration(statement)) return run(utility);
  catalog::hold_nodes();
  check_statement(statement);
  for (Oid table : pg::each<Oid>(tables_changed_by(statement))) relocation_hooks.await_rest(table);
  lock_tables_for(statement);
  if (!pg::is<TruncateStmt>(statement) || workers().empty() || remote::serving() || remote::relaying())
    return run(utility);
  // In a subtransaction of its own, TRUNCATE always replaces the storage, which has_truncated relies on.
  if (ErrorData* error = pg::attempt([&] { run(utility); })) ReThrowError(error);
}

}  // namespace

void process_utility(const pg::Utility& utility) {
  if (take_own_part()) return utility.run();
  if (following()) return follow_nested(utility);
  Node* statement = utility.statement();
  // A subcommand or an extension's script is part of a statement that the other nodes run whole.
  if (utility.context == PROCESS_UTILITY_SUBCOMMAND || creating_extension ||
      !may_concern_cluster(statement) || !catalog::active() || RecoveryInProgress()) {
    return utility.run();
  }
  if (Replication::running) Replication::running->forward_if_started();
  Replication* outer = std::exchange(Replication::running, nullptr);
  const auto run = [&] {
    if (is_local(utility)) return utility.run();
    check_reindex_is_complete(statement);
    if (runs_outside_transaction(utility)) return run_outside_transaction(utility);
    if (pg::is<LockStmt>(statement) || pg::is<VacuumStmt>(statement)) return run_on_each_node(utility);
    if (XactReadOnly) return utility.run();  // for PostgreSQL's own refusal
    run_ddl(utility);
  };
  pg::with_cleanup(run, [outer] { Replication::running = outer; });
}

void note_change(ObjectAccessType access, const ObjectAddress& object) {
  if (following()) {
    if (object.classId == RelationRelationId && access != OAT_DROP) note_followed_change(object.objectId);
  } else if (Replication::running) {
    Replication::running->note(access, object);
  }
}

void catch_up_with_truncate() {
  if (Replication::running && Replication::running->has_truncated()) Replication::running->forward();
}

bool transaction_changed_schema() {
  return TransactionIdIsValid(changing_transaction) && changing_transaction == GetTopTransactionIdIfAny();
}

}  // namespace colocate::ddl
