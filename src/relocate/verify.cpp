#include "colocate/relocate/verify.hpp"

#include "colocate/executor/moving_tables.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/pg/subtransaction.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/strays.hpp"
#include "colocate/relocate/table_plans.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/sql.hpp"
#include "colocate/txn/statement.hpp"

namespace colocate::relocate {
namespace {

void tally_copy(remote::Request& request) {
  const Oid relid = remote::get_object(request.body, RelationRelationId);
  Relation table = table_open(relid, AccessShareLock);
  const txn::StatementOnNode statement = txn::join_statement(lappend_oid(NIL, relid));
  RowHasher hasher(RelationGetDescr(table));
  Tally tally;
  pg::scan_rows(table, statement.snapshot, [&](TupleTableSlot* row) { tally.add(hasher.hash(row)); });
  table_close(table, NoLock);
  reply_with(request, tally);
}

const remote::Service kTallyCopy("relocate.tally_copy", tally_copy);

class Report {
 public:
  explicit Report(pg::ResultSet& result) : result_(result) {}

  void check_table(Oid relid) {
    if (executor::is_moving(relid)) {
      ereport(NOTICE, errmsg("skipping \"%s\", whose rows a job is moving", get_rel_name(relid)));
    } else if (catalog::table(relid).kind == catalog::TableKind::reference) {
      check_copies(relid);
    } else {
      check_owners(relid);
    }
  }

  void check_definitions() {
    const auto answers = remote::run_sql(catalog::node_ids(), remote::Access::read, remote::RunAs::superuser,
                                         "SELECT object, definition FROM colocate.shared_definitions");
    const auto& home = std::ranges::find(answers, kHomeNode, &remote::SqlResult::node)->rows;
    for (const remote::SqlResult& answer : answers) {
      pg::HashMap<std::string_view, const char*> found;
      for (const auto& row : answer.rows) found.emplace(row[0], row[1]);
      for (const auto& row : home) {
        const auto here = found.find(row[0]);
        if (here == found.end()) {
          add("schema differs", row[0], answer.node, "It is missing.");
          continue;
        }
        if (strcmp(here->second, row[1]) != 0) {
          add("schema differs", row[0], answer.node,
              psprintf("It is: %s. On the home node: %s.", here->second, row[1]));
        }
        found.erase(here);
      }
      for (const auto& [object, definition] : found) {
        add("schema differs", object.data(), answer.node, "The home node has no such object.");
      }
    }
  }

 private:
  void add(const char* problem, const char* object, NodeId node, const char* detail) {
    result_.add({pg::text_or_null(problem), pg::text_or_null(object), pg::not_null(Int32GetDatum(node)),
                 pg::text_or_null(detail)});
  }

  void check_owners(Oid relid) {
    const Layout layout = layout_now(relid);
    const auto nodes = nodes_where([&](NodeId node) { return !layout.holds_all(node); });
    const pg::Vector<Tally> strays = count_strays(nodes, {relid, {.copies = nodes}, layout});
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (strays[i].rows == 0) continue;
      add("misplaced rows", pg::visible_name(relid), nodes[i],
          psprintf("Rows that belong to other nodes: %s.", pg::to_text(strays[i].rows)));
    }
  }

  void check_copies(Oid relid) {
    const std::span<const NodeId> nodes = catalog::node_ids();
    remote::Writer request;
    remote::put_object(request, RelationRelationId, relid);
    pg::Vector<Tally> copies;
    MemoryContext snapshots = pg::new_context(CurrentMemoryContext, "colocate copies");
    pg::in_context(snapshots, [&] {
      PushActiveSnapshot(GetTransactionSnapshot());
      auto* statement = txn::Statement::begin(GetActiveSnapshot(), nullptr, {nodes, lappend_oid(NIL, relid)});
      const auto start = [&](NodeId node) {
        return statement->start(node, kTallyCopy, remote::Access::read, request.view());
      };
      for (remote::Call* call : pg::map_to_span(nodes, start)) copies.push_back(answer_of<Tally>(call));
      PopActiveSnapshot();
    });
    MemoryContextDelete(snapshots);
    for (size_t i = 1; i < nodes.size(); ++i) {
      if (copies[i] == copies.front()) continue;
      add("copy differs", pg::visible_name(relid), nodes[i],
          psprintf("Its checksum differs from the home node's. Rows here: %s; there: %s.",
                   pg::to_text(copies[i].rows), pg::to_text(copies.front().rows)));
    }
  }

  pg::ResultSet& result_;
};

List* own_tables() {
  List* tables = NIL;
  pg::scan(RelationRelationId, InvalidOid, {}, [&](const pg::Row& row) {
    const auto& form = row.as<FormData_pg_class>();
    if (form.relkind == RELKIND_RELATION && has_privs_of_role(GetUserId(), form.relowner)) {
      tables = lappend_oid(tables, form.oid);
    }
  });
  list_sort(tables, list_oid_cmp);
  return tables;
}

}  // namespace

void verify(Oid table, pg::ResultSet& result) {
  Report report(result);
  if (OidIsValid(table)) check_owner(table);
  if (!OidIsValid(table) && superuser()) report.check_definitions();
  for (Oid relid :
       pg::each<Oid>(OidIsValid(table) ? find_all_inheritors(table, NoLock, nullptr) : own_tables())) {
    if (get_rel_relkind(relid) != RELKIND_RELATION ||
        catalog::table(relid).kind == catalog::TableKind::session) {
      continue;
    }
    // The lock keeps a job from starting on the table, and goes when the table is done.
    const auto check = [&] {
      LockRelationOid(relid, AccessShareLock);
      if (get_rel_name(relid)) report.check_table(relid);
      return false;
    };
    // A table that a node lacks has been reported with the schema.
    pg::in_subtransaction(check, [&](int code) {
      return code == ERRCODE_UNDEFINED_TABLE && !OidIsValid(table) && superuser();
    });
  }
}

}  // namespace colocate::relocate
