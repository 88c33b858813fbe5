#include "colocate/pg/copy.hpp"

#include "colocate/pg/nodes.hpp"

namespace colocate::pg {
namespace {

#if PG_VERSION_NUM >= 170000
// Counts and reports the row just read if it had an error that ON_ERROR ignores.
bool skips_row(CopyFromState copy) {
  if (copy->opts.on_error != COPY_ON_ERROR_IGNORE || !copy->escontext->error_occurred) return false;
  copy->escontext->error_occurred = false;
#if PG_VERSION_NUM >= 180000
  if (copy->opts.reject_limit > 0 && copy->num_errors > static_cast<uint64>(copy->opts.reject_limit)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("skipped more than REJECT_LIMIT (%lld) rows due to data type incompatibility",
                   static_cast<long long>(copy->opts.reject_limit)));
  }
#endif
  return true;
}
#else
bool skips_row(CopyFromState /*copy*/) { return false; }
#endif

}  // namespace

ParseNamespaceItem* add_insert_target(ParseState* parse, Relation table, const List* columns) {
  ParseNamespaceItem* item =
      addRangeTableEntryForRelation(parse, table, RowExclusiveLock, nullptr, false, false);
#if PG_VERSION_NUM >= 160000
  auto* rights = item->p_perminfo;
#else
  auto* rights = item->p_rte;
#endif
  rights->requiredPerms = ACL_INSERT;
  for (const int column : each<int>(columns)) {
    rights->insertedCols = bms_add_member(rights->insertedCols, column - FirstLowInvalidHeapAttributeNumber);
  }
#if PG_VERSION_NUM >= 160000
  ExecCheckPermissions(parse->p_rtable, parse->p_rteperminfos, true);
#else
  ExecCheckRTPerms(parse->p_rtable, true);
#endif
  return item;
}

Query* insert_of_nulls(ParseState* parse, Relation table) {
  auto* query = make_node<Query>();
  query->commandType = CMD_INSERT;
  query->canSetTag = true;
  query->rtable = copy(parse->p_rtable);
#if PG_VERSION_NUM >= 160000
  query->rteperminfos = copy(parse->p_rteperminfos);
#endif
  query->resultRelation = 1;
  query->jointree = makeFromExpr(NIL, nullptr);
  for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
    const auto* column = TupleDescAttr(RelationGetDescr(table), i);
    if (column->attisdropped || column->attgenerated) continue;
    Const* null = makeNullConst(column->atttypid, column->atttypmod, column->attcollation);
    query->targetList =
        lappend(query->targetList, makeTargetEntry(as_expr(null), column->attnum, nullptr, false));
  }
  return query;
}

ExprState** default_of(CopyFromState copy, AttrNumber column) {
#if PG_VERSION_NUM >= 160000
  const bool dropped = TupleDescAttr(RelationGetDescr(copy->rel), column - 1)->attisdropped;
  return !dropped && copy->defexprs[column - 1] ? &copy->defexprs[column - 1] : nullptr;
#else
  for (int i = 0; i < copy->num_defaults; ++i) {
    if (copy->defmap[i] == column - 1) return &copy->defexprs[i];
  }
  return nullptr;
#endif
}

bool read_copy_row(CopyFromState copy, ExprContext* context, TupleTableSlot* row) {
  do {
    CHECK_FOR_INTERRUPTS();
    ExecClearTuple(row);
    ResetExprContext(context);
    if (!NextCopyFrom(copy, context, row->tts_values, row->tts_isnull)) return false;
  } while (skips_row(copy));
  ExecStoreVirtualTuple(row);
  row->tts_tableOid = RelationGetRelid(copy->rel);
  return true;
}

void report_skipped_rows([[maybe_unused]] CopyFromState copy) {
#if PG_VERSION_NUM >= 170000
  if (copy->num_errors == 0 || copy->opts.log_verbosity < COPY_LOG_VERBOSITY_DEFAULT) return;
  const auto count = static_cast<unsigned long long>(copy->num_errors);
  ereport(NOTICE, errmsg_plural("%llu row was skipped due to data type incompatibility",
                                "%llu rows were skipped due to data type incompatibility", count, count));
#endif
}

bool is_new_in_subtransaction(Relation table) {
#if PG_VERSION_NUM >= 160000
  const SubTransactionId truncated = table->rd_newRelfilelocatorSubid;
#else
  const SubTransactionId truncated = table->rd_newRelfilenodeSubid;
#endif
  return table->rd_createSubid == GetCurrentSubTransactionId() || truncated == GetCurrentSubTransactionId();
}

uint64 copy_out(ParseState* parse, RawStmt* query, const CopyStmt* command, List* options) {
  CopyToState copy = BeginCopyTo(parse, nullptr, query, InvalidOid, command->filename, command->is_program,
#if PG_VERSION_NUM >= 160000
                                 nullptr,
#endif
                                 NIL, options);
  const uint64 rows = DoCopyTo(copy);
  EndCopyTo(copy);
  return rows;
}

}  // namespace colocate::pg
