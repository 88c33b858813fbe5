#include "colocate/advisor/view_joins.hpp"

#include "colocate/pg/grouping.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/planner/equality.hpp"

namespace colocate::advisor {
namespace {

// A tree cannot name a column that does not exist. A mark prints as
//   ROW('colocate key 0'::text, a.tableoid, b.tableoid) IS NULL
// which shows the names that the two tables were given.
const char* mark_name(size_t number) { return psprintf("colocate key %zu", number); }

Node* make_mark(size_t number, const Var* left, const Var* right) {
  const auto table_of = [](const Var* var) {
    return makeVar(var->varno, TableOidAttributeNumber, OIDOID, -1, InvalidOid, var->varlevelsup);
  };
  auto* row = pg::make_node<RowExpr>();
  row->args = pg::list_of(
      makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(mark_name(number)), false, false),
      table_of(left), table_of(right));
  row->row_typeid = RECORDOID;
  row->row_format = COERCE_EXPLICIT_CALL;
  auto* test = pg::make_node<NullTest>();
  test->arg = pg::as_expr(row);
  test->argisrow = true;
  return pg::as_node(test);
}

// Makes the joins under `item` plain ON joins that merge no columns, since USING takes no further condition
// and may become ambiguous when columns are added. Returns the item's entry.
const RangeTblEntry* spell_out_joins(Query* query, Node* item) {
  auto* join = pg::try_cast<JoinExpr>(item);
  if (join == nullptr) return pg::entry_at(query, pg::node_cast<RangeTblRef>(item)->rtindex);
  RangeTblEntry* entry = pg::entry_at(query, join->rtindex);
  entry->eref->colnames = entry->joinaliasvars = entry->joinleftcols = entry->joinrightcols = NIL;
  for (const auto& [side, positions] :
       {std::pair{join->larg, &entry->joinleftcols}, {join->rarg, &entry->joinrightcols}}) {
    int position = 0;
    for (Node* name : pg::each<Node>(spell_out_joins(query, side)->eref->colnames)) {
      ++position;
      if (*strVal(name) == '\0') continue;
      *positions = lappend_int(*positions, position);
      entry->eref->colnames = lappend(entry->eref->colnames, name);
      entry->joinaliasvars = lappend(entry->joinaliasvars, makeBoolConst(false, true));
    }
  }
  entry->joinmergedcols = 0;
  entry->alias = entry->join_using_alias = join->alias = join->join_using_alias = nullptr;
  join->usingClause = NIL;
  join->isNatural = false;
  return entry;
}

}  // namespace

KeyJoiner::KeyJoiner(const core::design::Design& design, const core::design::TenantColumns& columns)
    : design_(design), columns_(columns) {
  for (const TableId id : design.keyed) ids_[design.schema[id].oid] = id;
}

bool KeyJoiner::mark(Query* query) {
  marks_.clear();
  mark_level(query, NIL);
  pg::for_each<Var>(query, [](Var* var) {
    var->varnosyn = var->varno;
    var->varattnosyn = var->varattno;
  });
  return !marks_.empty();
}

void KeyJoiner::mark_level(Query* query, List* outer_levels) {
  check_stack_depth();
  pg::remove_group_entry(query);
  pg::flatten_join_aliases(query);
  List* levels = lcons(query, list_copy(outer_levels));
  for (Node* item : pg::each<Node>(query->jointree->fromlist)) spell_out_joins(query, item);
  pg::walk(query->jointree, [&](Node* node, int /*depth*/) {
    if (auto* join = pg::try_cast<JoinExpr>(node)) join->quals = mark_condition(join->quals, levels);
    if (auto* from = pg::try_cast<FromExpr>(node)) from->quals = mark_condition(from->quals, levels);
    return pg::is<Query>(node) ? pg::Step::skip : pg::Step::descend;
  });
  // A subquery that runs once for each group cannot name the key, which is not grouped by.
  List* after_grouping = NIL;
  if (query->groupClause != NIL) {
    const auto note = [&](Query* inner) { after_grouping = lappend(after_grouping, inner); };
    pg::for_each<Query>(query->targetList, note);
    pg::for_each<Query>(query->havingQual, note);
  }
  List* hidden = lcons(nullptr, list_copy(outer_levels));
  pg::for_each_subquery(query, [&](Query* inner) {
    mark_level(inner, list_member_ptr(after_grouping, inner) ? hidden : levels);
  });
}

Node* KeyJoiner::mark_condition(Node* condition, List* levels) {
  List* marks = NIL;
  for (Node* conjunct : pg::each<Node>(pg::conjuncts_of(condition))) {
    const auto hashing = planner::hashing_for(conjunct);
    const auto equality = hashing ? planner::as_equality(conjunct, *hashing) : std::nullopt;
    if (!equality) continue;
    const auto* left = pg::try_cast<Var>(equality->left);
    const auto* right = pg::try_cast<Var>(equality->right);
    const auto a = column_of(left, levels);
    const auto b = column_of(right, levels);
    if (!a || !b || columns_.at(*a) != columns_.at(*b)) continue;
    marks = lappend(marks, make_mark(marks_.size(), left, right));
    marks_.emplace_back(a->first, b->first);
  }
  return marks == NIL ? condition : pg::conjunction(list_concat(pg::conjuncts_of(condition), marks));
}

std::optional<core::design::ColumnId> KeyJoiner::column_of(const Var* var, List* levels) const {
  if (var == nullptr) return std::nullopt;
  auto* level = static_cast<Query*>(list_nth(levels, static_cast<int>(var->varlevelsup)));
  if (level == nullptr) return std::nullopt;
  const RangeTblEntry* entry = pg::entry_at(level, var->varno);
  const auto id = ids_.find(entry->relid);
  if (id == ids_.end() || !columns_.contains({id->second, var->varattno - 1})) return std::nullopt;
  return core::design::ColumnId{id->second, var->varattno - 1};
}

const char* KeyJoiner::fill_in(const char* sql) const {
  for (size_t number = 0; number < marks_.size(); ++number) {
    const char* rest = sql;
    const auto take_until = [&rest](const char* text) {
      const char* found = strstr(rest, text);
      if (found == nullptr) elog(ERROR, "a mark in a view was printed in an unexpected way");
      const char* taken = pnstrdup(rest, found - rest);
      rest = found + strlen(text);
      return taken;
    };
    const char* before = take_until(psprintf("ROW('%s'::text, ", mark_name(number)));
    const char* left = take_until(".tableoid, ");
    const char* right = take_until(".tableoid) IS NULL");
    const auto key_column = [&](TableId id, size_t position) {
      return design_.schema[id].columns[design_.targets[id].key[position]].sql.c_str();
    };
    const auto [a, b] = marks_[number];
    for (size_t i = 0; i < design_.targets[a].key.size(); ++i) {
      before = psprintf("%s%s%s.%s = %s.%s", before, i > 0 ? " AND " : "", left, key_column(a, i), right,
                        key_column(b, i));
    }
    sql = psprintf("%s%s", before, rest);
  }
  return sql;
}

}  // namespace colocate::advisor
