#include "colocate/pg/utility.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "commands/tablecmds.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "tcop/pquery.h"
}

namespace colocate::pg {

const char* Utility::sql() const {
  const char* start = source + std::max(plan->stmt_location, 0);
  return plan->stmt_location >= 0 && plan->stmt_len > 0 ? pnstrdup(start, plan->stmt_len) : start;
}

Utility Utility::editable() const {
  Utility own = *this;
  own.plan = copy(plan);
  own.read_only_tree = false;
  return own;
}

List* parse_sql(const char* sql) { return raw_parser(sql, RAW_PARSE_DEFAULT); }

PlannedStmt* plan_utility(RawStmt* statement, const char* source) {
  const Query* query = parse_analyze_fixedparams(statement, source, nullptr, 0, nullptr);
  if (query->commandType != CMD_UTILITY) elog(ERROR, "not a utility statement");
  auto* plan = make_node<PlannedStmt>();
  plan->commandType = CMD_UTILITY;
  plan->canSetTag = true;
  plan->utilityStmt = query->utilityStmt;
  plan->stmt_location = statement->stmt_location;
  plan->stmt_len = statement->stmt_len;
  return plan;
}

void run_in_portal(PlannedStmt* plan, const char* source) {
  if (ActiveSnapshotSet()) PopActiveSnapshot();
  Portal portal = CreateNewPortal();
  portal->visible = false;
  PortalDefineQuery(portal, nullptr, source, CreateCommandTag(plan->utilityStmt), list_of(plan), nullptr);
  PortalStart(portal, nullptr, 0, InvalidSnapshot);
#if PG_VERSION_NUM >= 180000
  PortalRun(portal, FETCH_ALL, true, None_Receiver, None_Receiver, nullptr);
#else
  PortalRun(portal, FETCH_ALL, true, true, None_Receiver, None_Receiver, nullptr);
#endif
  PortalDrop(portal, false);
}

bool has_option(const List* options, const char* name) {
  bool on = false;
  for (DefElem* option : each<DefElem>(options)) {
    if (strcmp(option->defname, name) == 0) on = defGetBoolean(option);
  }
  return on;
}

void truncate_tables(List* tables) {
  List* all = NIL;
  List* logged = NIL;
  for (Relation table : each<RelationData>(tables)) {
    all = lappend_oid(all, RelationGetRelid(table));
    if (RelationIsLogicallyLogged(table)) logged = lappend_oid(logged, RelationGetRelid(table));
  }
#if PG_VERSION_NUM >= 160000
  ExecuteTruncateGuts(tables, all, logged, DROP_RESTRICT, false, false);
#else
  ExecuteTruncateGuts(tables, all, logged, DROP_RESTRICT, false);
#endif
}

bool owns_relation(Oid relid) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, relid, GetUserId());
#else
  return pg_class_ownercheck(relid, GetUserId());
#endif
}

}  // namespace colocate::pg
