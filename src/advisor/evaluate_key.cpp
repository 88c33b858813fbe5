#include "colocate/advisor/evaluate_key.hpp"

#include "colocate/advisor/schema_reader.hpp"
#include "colocate/catalog/token.hpp"
#include "colocate/core/statement_text.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/select.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/planner/classify.hpp"

extern "C" {
#include "catalog/partition.h"
#include "parser/analyze.h"
}

namespace colocate::advisor {
namespace {

namespace design = core::design;

// Where the tables would be if the design were carried out.
class Hypothesis {
 public:
  explicit Hypothesis(const design::Design& derived) : design_(derived) {
    for (design::TableId id = 0; id < derived.schema.size(); ++id) ids_[derived.schema[id].oid] = id;
  }

  const catalog::Table& table(Oid relid) {
    const auto id = find(relid);
    if (!id || design_.targets[*id].placement == design::Placement::home) return catalog::table(relid);
    const catalog::Table*& placed = tables_[relid];
    if (placed == nullptr) placed = place(relid, *id);
    return *placed;
  }

  // The key column that the table would be given, if any.
  const char* missing_key(Oid relid) const {
    const auto id = find(relid);
    if (!id) return nullptr;
    for (size_t position : design_.targets[*id].key) {
      const design::Column& column = design_.schema[*id].columns[position];
      if (column.added) return column.sql.c_str();
    }
    return nullptr;
  }

 private:
  std::optional<design::TableId> find(Oid relid) const {
    const auto found =
        ids_.find(get_rel_relispartition(relid) ? llast_oid(get_partition_ancestors(relid)) : relid);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  const catalog::Table* place(Oid relid, design::TableId id) {
    const design::Target& target = design_.targets[id];
    if (!target.keyed()) {
      return pg::make<catalog::Table>(relid, catalog::TableKind::reference,
                                      &catalog::group(catalog::kHomeGroup));
    }
    auto& key = *pg::make<pg::Vector<catalog::KeyColumn>>();
    for (size_t i = 0; i < target.key.size(); ++i) {
      const design::Column& column = design_.schema[id].columns[target.key[i]];
      if (column.added) {
        // No statement names a column that does not exist yet.
        key.push_back(table(design_.schema[target.anchor].oid).key[i]);
        key.back().attnum = MaxHeapAttributeNumber;
      } else {
        key.push_back(catalog::key_column(relid, get_attnum(relid, column.name.c_str())));
      }
    }
    return pg::make<catalog::Table>(relid, catalog::TableKind::distributed, &group_of(target.anchor), key);
  }

  const catalog::Group& group_of(design::TableId anchor) {
    static constexpr std::array<NodeId, 2> kNodes{1, 2};
    static constexpr std::array kShards{core::Shard{1, 0, INT32_MAX, 1},
                                        core::Shard{2, 1U << 31, UINT32_MAX, 2}};
    const auto id = static_cast<GroupId>(INT32_MAX - anchor);
    return groups_.try_emplace(id, catalog::Group{id, 1, {kShards}, kNodes}).first->second;
  }

  const design::Design& design_;
  pg::HashMap<Oid, design::TableId> ids_;
  pg::HashMap<Oid, const catalog::Table*> tables_;
  pg::HashMap<GroupId, catalog::Group> groups_;
};

// Runs `work` in a subtransaction that is rolled back, and returns its error, if any.
template <class Work>
ErrorData* attempt(Work&& work) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  ErrorData* volatile error = nullptr;
  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(context);
  PG_TRY();
  { pg::boundary(work); }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
  }
  PG_END_TRY();
  RollbackAndReleaseCurrentSubTransaction();
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
  return error;
}

// The rewritten queries of a SELECT, INSERT, UPDATE, DELETE or MERGE; none for another statement.
List* analyze(const char* sql) {
  List* statements = pg_parse_query(sql);
  if (list_length(statements) != 1) return NIL;
  auto* statement = pg::nth<RawStmt>(statements, 0);
  if (IsA(statement->stmt, PrepareStmt))
    statement->stmt = reinterpret_cast<PrepareStmt*>(statement->stmt)->query;
  const Node* tree = statement->stmt;
  if (!IsA(tree, SelectStmt) && !IsA(tree, InsertStmt) && !IsA(tree, UpdateStmt) && !IsA(tree, DeleteStmt) &&
      !IsA(tree, MergeStmt)) {
    return NIL;
  }
  Oid* types = nullptr;
  int count = 0;
  Query* query = parse_analyze_varparams(statement, sql, &types, &count, nullptr);
  return query->commandType == CMD_UTILITY ? NIL : QueryRewrite(query);
}

struct Verdict {
  const char* reach = nullptr;  // null if the statement uses none of the user's tables
  const char* note = "";
};

Verdict classify(List* queries, Hypothesis& hypothesis) {
  Verdict verdict;
  bool uses_tables = false;
  bool writes_reference = false;
  auto widest = planner::Reach::one_node;
  for (Query* query : pg::each<Query>(queries)) {
    if (query->commandType == CMD_UTILITY) continue;
    pg::for_each<RangeTblEntry>(query, [&](RangeTblEntry* entry) {
      if (entry->rtekind != RTE_RELATION) return;
      const catalog::TableKind kind = hypothesis.table(entry->relid).kind;
      uses_tables |= kind != catalog::TableKind::session;
      if (kind == catalog::TableKind::reference && entry->rellockmode == RowExclusiveLock) {
        writes_reference = true;
        verdict.note = psprintf("writes the reference table %s", pg::visible_name(entry->relid));
      } else if (const char* column = hypothesis.missing_key(entry->relid)) {
        verdict.note =
            psprintf("%s has no %s yet: add it, and name it here", pg::visible_name(entry->relid), column);
      }
    });
    const auto placement = [&](Oid relid) -> const catalog::Table& { return hypothesis.table(relid); };
    widest = std::max(widest, planner::classify(query, placement));
  }
  if (writes_reference) widest = std::max(widest, planner::Reach::all_nodes);
  if (uses_tables)
    verdict.reach = std::array{"one node", "all nodes", "exchange"}.at(static_cast<size_t>(widest));
  return verdict;
}

Verdict judge(const char* sql, Hypothesis& hypothesis) {
  Verdict verdict;
  while (const ErrorData* error = attempt([&] { verdict = classify(analyze(sql), hypothesis); })) {
    if (error->sqlerrcode != ERRCODE_SYNTAX_ERROR || error->cursorpos == 0)
      return {"unknown", error->message};
    const int offset = pg_mbcharcliplen(sql, static_cast<int>(strlen(sql)), error->cursorpos - 1);
    sql = pg::make_owned<std::string>(core::repair_parameter(sql, offset))->c_str();
    if (*sql == '\0') return {"unknown", error->message};
  }
  return verdict;
}

pg::Vector<pg::SelectedRow> recorded_statements() {
  const auto schema = pg::select(
      "SELECT extnamespace::pg_catalog.regnamespace FROM pg_catalog.pg_extension "
      "WHERE extname OPERATOR(pg_catalog.=) 'pg_stat_statements'");
  if (schema.empty()) {
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("evaluate_key needs the extension pg_stat_statements"),
        errhint("Add it to shared_preload_libraries, run CREATE EXTENSION pg_stat_statements, and let the "
                "application run."));
  }
  pg::Vector<pg::SelectedRow> rows;
  with_qualified_names([&] {
    rows = pg::select(
        psprintf("SELECT min(query), sum(calls)::bigint, sum(total_exec_time) FROM %s.pg_stat_statements "
                 "WHERE dbid = %u AND queryid IS NOT NULL AND calls > 0 GROUP BY queryid ORDER BY 3 DESC",
                 schema.front().text(0), MyDatabaseId));
  });
  return rows;
}

}  // namespace

void evaluate_key(Oid root, int top, pg::ResultSet& result) {
  Hypothesis hypothesis(read_design(root));
  pg::Vector<std::pair<pg::SelectedRow, Verdict>> judged;
  double total = 0;
  for (const pg::SelectedRow& row : recorded_statements()) {
    if (std::ssize(judged) >= top) break;
    const Verdict verdict = judge(row.text(0), hypothesis);
    if (verdict.reach == nullptr) continue;
    judged.emplace_back(row, verdict);
    total += row.number(2);
  }
  for (const auto& [row, verdict] : judged) {
    result.add({row[0], row[1], row[2],
                total > 0 ? pg::not_null(Float8GetDatum(row.number(2) / total)) : pg::kNull,
                pg::text_or_null(verdict.reach), pg::text_or_null(verdict.note)});
  }
}

}  // namespace colocate::advisor
