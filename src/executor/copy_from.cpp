// The coordinator parses the input with PostgreSQL's parser, evaluates defaults and WHERE in the order of the
// lines, and sends each row to its owner in the form in which it is stored.
#include "colocate/catalog/cache.hpp"
#include "colocate/executor/copy.hpp"
#include "colocate/executor/row_loader.hpp"
#include "colocate/executor/row_owner.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/statement_triggers.hpp"
#include "colocate/executor/trigger_order.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/copy.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/call.hpp"

extern "C" {
#include "commands/progress.h"
#include "executor/nodeModifyTable.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "utils/rls.h"
}

namespace colocate::executor {
namespace {

bool is_written_here_alone(const catalog::Table& table) {
  if (table.kind == catalog::TableKind::session || catalog::nodes().size() == 1) return true;
  const char kind = get_rel_relkind(table.relid);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_FOREIGN_TABLE)
    return true;
  return table.kind == catalog::TableKind::home && catalog::this_node() == kHomeNode;
}

List* transform_condition(ParseState* parse, ParseNamespaceItem* target, Relation table, Node* condition) {
  if (!condition) return NIL;
  addNSItemToQuery(parse, target, false, true, true);
  condition = transformWhereClause(parse, pg::copy(condition), EXPR_KIND_COPY_WHERE, "WHERE");
  assign_expr_collations(parse, condition);
  pg::for_each<Var>(condition, [&](const Var* use) {
    for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
      const auto* column = TupleDescAttr(RelationGetDescr(table), i);
      if (!column->attgenerated || (use->varattno != 0 && use->varattno != column->attnum)) continue;
      ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
              errmsg("generated columns are not supported in COPY FROM WHERE conditions"),
              errdetail("Column \"%s\" is a generated column.", NameStr(column->attname)));
    }
  });
  return make_ands_implicit(expression_planner(bind_session_functions(pg::as_expr(condition))));
}

// Returns the expressions of the defaults in use.
List* bind_defaults(CopyFromState copy) {
  List* defaults = NIL;
  for (AttrNumber column = 1; column <= RelationGetNumberOfAttributes(copy->rel); ++column) {
    ExprState** compiled = pg::default_of(copy, column);
    if (!compiled) continue;
    Expr* bound = bind_session_functions((*compiled)->expr);
    if (bound != (*compiled)->expr) *compiled = ExecInitExpr(bound, nullptr);
    defaults = lappend(defaults, bound);
  }
  return defaults;
}

// Bound session functions count, since they are ours.
bool may_call_nodes(const List* expressions) {
  return pg::any_of<FuncExpr>(expressions, [](const FuncExpr* call) {
    return call->funcid >= FirstNormalObjectId && func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE;
  });
}

void check_freeze(Relation table) {
  if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot perform COPY FREEZE on a partitioned table"));
  }
  InvalidateCatalogSnapshot();
  if (!ThereAreNoPriorRegisteredSnapshots() || !ThereAreNoReadyPortals()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
            errmsg("cannot perform COPY FREEZE because of prior transaction activity"));
  }
  if (!pg::is_new_in_subtransaction(table)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot perform COPY FREEZE because the table was not created or truncated in the current "
                   "subtransaction"));
  }
}

Load choose_load(Relation table, bool freeze) {
  const TriggerDesc* triggers = table->trigdesc;
  const bool plain = table->rd_rel->relkind == RELKIND_RELATION &&
                     !(triggers && (triggers->trig_insert_before_row || triggers->trig_insert_new_table));
  if (!plain) return Load::insert;
  return freeze ? Load::frozen : Load::bulk;
}

Pace choose_pace(Load load, const List* expressions) {
  if (calls_volatile_table_user(expressions)) return Pace::row_by_row;
  return load != Load::insert && !may_call_nodes(expressions) ? Pace::together : Pace::in_turn;
}

// Reads the input to its end and gives each row to the loader.
void route_rows(CopyFromState copy, const Query* insert, Load load, RowLoader& loader) {
  Relation table = copy->rel;
  const catalog::Table& placement = catalog::table(RelationGetRelid(table));
  const RowOwner owner(placement);
  const TupleConstr* constraints = RelationGetDescr(table)->constr;
  const bool generates = constraints && constraints->has_generated_stored &&
                         (load != Load::insert || has_generated_key(placement));

  EState* state = pg::executor_state_for(insert);
  auto* target = pg::make<ResultRelInfo>();
  ExecInitResultRelation(state, target, insert->resultRelation);
  TupleTableSlot* row = ExecInitExtraTupleSlot(state, RelationGetDescr(table), &TTSOpsVirtual);
  ExprState* condition = ExecInitQual(reinterpret_cast<List*>(copy->whereClause), nullptr);
  ExprContext* context = GetPerTupleExprContext(state);

  ErrorContextCallback position{error_context_stack, CopyFromErrorCallback, copy};
  error_context_stack = &position;
  pg::in_context(context->ecxt_per_tuple_memory, [&] {
    int64 routed = 0;
    while (pg::read_copy_row(copy, context, row)) {
      context->ecxt_scantuple = row;
      if (!ExecQual(condition, context)) continue;
      if (generates) ExecComputeStoredGenerated(target, state, row, CMD_INSERT);
      if (load != Load::insert && constraints) ExecConstraints(target, row, state);
      if (load != Load::insert && table->rd_rel->relispartition) ExecPartitionCheck(target, row, state, true);
      ++routed;
      const NodeId node = owner.of(row);
      const std::string_view text(copy->line_buf.data, copy->line_buf_valid ? copy->line_buf.len : 0);
      if (!loader.add(node, row, copy->cur_lineno, text)) continue;
      error_context_stack = position.previous;  // a node's error names its own line
      loader.flush(node);
      error_context_stack = &position;
      pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, routed);
    }
  });
  error_context_stack = position.previous;
  pg::release(state);
}

uint64 load_nodes(CopyFromState copy, const Query* insert, const List* expressions) {
  if (copy->opts.freeze) check_freeze(copy->rel);
  AfterTriggerBeginQuery();
  StatementTriggers triggers;
  triggers.fire_before(insert);
  const Oid table = RelationGetRelid(copy->rel);
  const TriggerOrder order = trigger_order_of(insert);
  const Load load = order ? Load::insert : choose_load(copy->rel, copy->opts.freeze);
  const Pace pace = order ? Pace::row_by_row : choose_pace(load, expressions);
  Company company = pace == Pace::row_by_row ? Company::other_writes : Company::other_nodes;
  if (order.after) company = Company::later_rows;
  const Hold hold = triggers.hold(insert, row_triggers_of(lappend_oid(NIL, table)), company);
  RowLoader loader(copy->rel, copy->attnumlist, load, pace, hold);
  route_rows(copy, insert, load, loader);
  const uint64 stored = loader.finish();
  pg::report_skipped_rows(copy);

  if (hold) triggers.note_run(insert, hold, loader.loads(), loader.transaction());
  triggers.finish();
  EState* state = CreateExecutorState();
  AfterTriggerEndQuery(state);
  pg::release(state);
  return stored;
}

}  // namespace

std::optional<uint64> copy_from(ParseState* parse, const CopyStmt* command, Relation table) {
  const bool here = is_written_here_alone(catalog::table(RelationGetRelid(table)));
  if (here && catalog::this_node() == kHomeNode && !remote::serving()) return std::nullopt;
  if (check_enable_rls(RelationGetRelid(table), InvalidOid, false) == RLS_ENABLED)
    refuse_copy(parse, command);
  if (!table->rd_islocaltemp) PreventCommandIfReadOnly("COPY FROM");

  MemoryContext context = pg::new_context(CurrentMemoryContext, "colocate COPY");
  const uint64 stored = pg::in_context(context, [&] {
    ParseNamespaceItem* target =
        pg::add_insert_target(parse, table, CopyGetAttnums(RelationGetDescr(table), table, command->attlist));
    const Query* insert = pg::insert_of_nulls(parse, table);
    List* condition = transform_condition(parse, target, table, command->whereClause);
    CopyFromState copy = BeginCopyFrom(parse, table, pg::as_node(condition), command->filename,
                                       command->is_program, nullptr, command->attlist, command->options);
    List* expressions = list_concat(bind_defaults(copy), condition);
    const uint64 rows = here ? CopyFrom(copy) : load_nodes(copy, insert, expressions);
    EndCopyFrom(copy);
    return rows;
  });
  MemoryContextDelete(context);
  return stored;
}

}  // namespace colocate::executor
