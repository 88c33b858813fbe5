#include "colocate/executor/statistics.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/analyze.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/portable_tree.hpp"

namespace colocate::executor {
namespace {

List* with_partitions(Oid table) {
  if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE) return lappend_oid(NIL, table);
  return find_all_inheritors(table, AccessShareLock, nullptr);
}

TableSize own_size(Oid table) {
  TableSize size{};
  for (const Oid member : pg::each<Oid>(with_partitions(table))) {
    Relation relation = relation_open(member, AccessShareLock);
    if (RELKIND_HAS_TABLE_AM(relation->rd_rel->relkind)) {
      BlockNumber pages = 0;
      double rows = 0;
      double visible = 0;
      estimate_rel_size(relation, nullptr, &pages, &rows, &visible);
      size = {size.rows + rows, size.pages + pages};
    }
    relation_close(relation, AccessShareLock);
  }
  return size;
}

void serve_table_size(remote::Request& request) {
  remote::Writer reply;
  reply.put(own_size(remote::get_object(request.body, RelationRelationId)));
  request.reply(reply.view());
}

const remote::Service kTableSize("table size", serve_table_size);

TableSize ask_nodes(const catalog::Table& table) {
  remote::Writer request;
  remote::put_object(request, RelationRelationId, table.relid);
  pg::Vector<remote::Call*> calls;
  for (const NodeId node : table.group->nodes) {
    calls.push_back(remote::start(node, kTableSize, remote::Access::read, request.view()));
  }
  TableSize size{};
  for (remote::Call* call : calls) {
    const auto part = remote::Reader(call->next().value_or("")).get<TableSize>();
    call->finish();
    size = {size.rows + part.rows, size.pages + part.pages};
  }
  return size;
}

double own_share(const catalog::Table& table) {
  if (table.kind == catalog::TableKind::session || table.kind == catalog::TableKind::reference) return 1;
  double tokens = 0;
  for (const core::Shard& shard : table.group->map.shards) {
    if (shard.owner == catalog::this_node()) tokens += shard.last - shard.first + 1.0;
  }
  return tokens / (std::numeric_limits<Token>::max() + 1.0);
}

// Picks as many pages as rows are wanted, as ANALYZE does, and then rows from those.
std::span<HeapTuple> sample_rows(Relation table, const TableSize& size, int wanted) {
  const double page_share = std::min(1.0, wanted / std::max(size.pages, 1.0));
  const double row_share = wanted / std::max(size.rows * page_share, 1.0);
  const char* query = psprintf(
      "SELECT COALESCE(t.*) FROM %s %s t TABLESAMPLE pg_catalog.system (%g) WHERE pg_catalog.random() "
      "OPERATOR(pg_catalog.<) "
      "'%g'::pg_catalog.float8",
      table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ? "" : "ONLY",
      quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
                                 RelationGetRelationName(table)),
      page_share * 100, row_share);

  // ANALYZE heeds neither column privileges nor row security. The query runs no code of the user's.
  Oid user = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&user, &security);
  SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
  if (SPI_execute(query, true, 0) != SPI_OK_SELECT) elog(ERROR, "could not sample a table");
  SetUserIdAndSecContext(user, security);

  const std::span<HeapTuple> rows(SPI_tuptable->vals, SPI_processed);
  for (HeapTuple& row : rows) {
    bool is_null = false;
    HeapTupleHeader whole = DatumGetHeapTupleHeader(SPI_getbinval(row, SPI_tuptable->tupdesc, 1, &is_null));
    row = pg::make<HeapTupleData>(HeapTupleHeaderGetDatumLength(whole), ItemPointerData{}, InvalidOid, whole);
  }
  return rows;
}

void gather(Oid relid, List* columns, bool analyze) {
  if (own_share(catalog::table(relid)) == 1 || !pg::may_analyze(relid)) return;
  Relation table = try_relation_open(relid, ShareUpdateExclusiveLock);
  if (!table) return;
  const TableSize size = ask_nodes(catalog::table(relid));
  pg::set_table_size(table, size.rows, size.pages);
  if (analyze && size.rows > 0) {
    SPI_connect();
    auto& analysis = *pg::make<pg::ColumnAnalysis>(table, columns);  // SPI_finish frees it
    analysis.store(sample_rows(table, size, analysis.rows_wanted()), size.rows);
    SPI_finish();
  }
  relation_close(table, NoLock);
  CommandCounterIncrement();
}

List* all_tables() {
  List* tables = NIL;
  Relation classes = table_open(RelationRelationId, AccessShareLock);
  TableScanDesc scan = table_beginscan_catalog(classes, 0, nullptr);
  while (HeapTuple row = heap_getnext(scan, ForwardScanDirection)) {
    const auto* entry = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
    if (entry->oid >= FirstNormalObjectId &&
        (RELKIND_HAS_TABLE_AM(entry->relkind) || entry->relkind == RELKIND_PARTITIONED_TABLE) &&
        entry->relkind != RELKIND_TOASTVALUE) {
      tables = lappend_oid(tables, entry->oid);
    }
  }
  table_endscan(scan);
  table_close(classes, AccessShareLock);
  return tables;
}

const RangeVar* table_to_index(const Node* command) {
  switch (nodeTag(command)) {
    case T_IndexStmt: return reinterpret_cast<const IndexStmt*>(command)->relation;
    case T_ReindexStmt: return reinterpret_cast<const ReindexStmt*>(command)->relation;
    case T_AlterTableStmt: return reinterpret_cast<const AlterTableStmt*>(command)->relation;
    default: return nullptr;
  }
}

// Takes no lock. Zero if the relation is gone.
TableSize recorded_size(Oid relation) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
  if (!row) return {};
  const auto* entry = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
  const TableSize size{entry->reltuples, static_cast<double>(entry->relpages)};
  ReleaseSysCache(row);
  return size;
}

}  // namespace

RecordedSizes::RecordedSizes(const Node* command) {
  const RangeVar* name = table_to_index(command);
  if (!name || name->catalogname || !catalog::active()) return;
  const Oid table = RangeVarGetRelid(name, NoLock, true);
  if (!OidIsValid(table) || own_share(catalog::table(table)) > 0) return;
  for (const Oid member : pg::each<Oid>(find_all_inheritors(table, NoLock, nullptr))) {
    const TableSize size = recorded_size(member);
    if (size.rows > 0 && get_rel_relkind(member) == RELKIND_RELATION) sizes_.emplace_back(member, size);
  }
}

void RecordedSizes::restore() const {
  if (sizes_.empty()) return;
  CommandCounterIncrement();
  for (const auto& [relid, size] : sizes_) {
    if (recorded_size(relid).rows > 0) continue;
    Relation table = try_relation_open(relid, AccessShareLock);
    if (!table) continue;
    pg::set_table_size(table, size.rows, size.pages);
    relation_close(table, NoLock);
  }
}

void gather_statistics(const VacuumStmt* command) {
  if (!catalog::active() || catalog::nodes().size() == 1) return;
  bool analyze = !command->is_vacuumcmd;
  for (auto* option : pg::each<DefElem>(command->options)) {
    if (strcmp(option->defname, "analyze") == 0) analyze = defGetBoolean(option);
    if (strcmp(option->defname, "only_database_stats") == 0 && defGetBoolean(option)) return;
  }
  PushActiveSnapshot(GetTransactionSnapshot());
  if (command->rels == NIL) {
    for (const Oid table : pg::each<Oid>(all_tables())) gather(table, NIL, analyze);
  }
  for (auto* named : pg::each<VacuumRelation>(command->rels)) {
    const Oid table = RangeVarGetRelid(named->relation, NoLock, true);
    const char kind = get_rel_relkind(table);
    if (!RELKIND_HAS_TABLE_AM(kind) && kind != RELKIND_PARTITIONED_TABLE) continue;
    for (const Oid member : pg::each<Oid>(with_partitions(table))) gather(member, named->va_cols, analyze);
  }
  PopActiveSnapshot();
}

}  // namespace colocate::executor
