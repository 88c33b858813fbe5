#include "colocate/executor/copy.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/moving_tables.hpp"
#include "colocate/executor/own_rows.hpp"
#include "colocate/pg/copy.hpp"

namespace colocate::executor {
namespace {

bool may_use_file(const CopyStmt* command) {
  if (!command->filename) return true;
  const Oid role = command->is_program ? ROLE_PG_EXECUTE_SERVER_PROGRAM
                   : command->is_from  ? ROLE_PG_READ_SERVER_FILES
                                       : ROLE_PG_WRITE_SERVER_FILES;
  return has_privs_of_role(GetUserId(), role);
}

}  // namespace

std::optional<uint64> copy(const PlannedStmt* statement, const char* text, QueryEnvironment* environment) {
  const auto* command = reinterpret_cast<const CopyStmt*>(statement->utilityStmt);
  if (!command->relation || !catalog::active() || own_rows_scope == OwnRows::everything) return std::nullopt;

  ParseState* parse = make_parsestate(nullptr);
  parse->p_sourcetext = text;
  parse->p_queryEnv = environment;
  if (!may_use_file(command)) refuse_copy(parse, command);

  Relation table = table_openrv(command->relation, command->is_from ? RowExclusiveLock : AccessShareLock);
  hold_placement(RelationGetRelid(table));
  const auto rows = command->is_from ? copy_from(parse, command, table) : copy_to(parse, statement, table);
  table_close(table, NoLock);
  return rows;
}

void refuse_copy(ParseState* parse, const CopyStmt* command) {
  uint64 rows = 0;
  parse->p_rtable = NIL;
  DoCopy(parse, command, -1, 0, &rows);
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE), errmsg("privileges changed during COPY"));
  pg_unreachable();
}

}  // namespace colocate::executor
