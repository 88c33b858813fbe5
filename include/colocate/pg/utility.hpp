// Utility statements: a call of ProcessUtility, and the parse nodes that DDL is made of.
#pragma once

#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

COLOCATE_NODE(A_Const);
COLOCATE_NODE(AlterEnumStmt);
COLOCATE_NODE(AlterObjectSchemaStmt);
COLOCATE_NODE(AlterSeqStmt);
COLOCATE_NODE(AlterTableCmd);
COLOCATE_NODE(AlterTableStmt);
COLOCATE_NODE(ClusterStmt);
COLOCATE_NODE(ColumnDef);
COLOCATE_NODE(CompositeTypeStmt);
COLOCATE_NODE(Constraint);
COLOCATE_NODE(CreateExtensionStmt);
COLOCATE_NODE(CreateForeignTableStmt);
COLOCATE_NODE(CreateSchemaStmt);
COLOCATE_NODE(CreateStmt);
COLOCATE_NODE(CreateTableAsStmt);
COLOCATE_NODE(DefElem);
COLOCATE_NODE(DropRoleStmt);
COLOCATE_NODE(DropStmt);
COLOCATE_NODE(ExplainStmt);
COLOCATE_NODE(GrantStmt);
COLOCATE_NODE(IndexStmt);
COLOCATE_NODE(LockStmt);
COLOCATE_NODE(ObjectWithArgs);
COLOCATE_NODE(PartitionCmd);
COLOCATE_NODE(RefreshMatViewStmt);
COLOCATE_NODE(ReindexStmt);
COLOCATE_NODE(RenameStmt);
COLOCATE_NODE(SecLabelStmt);
COLOCATE_NODE(String);
COLOCATE_NODE(TableLikeClause);
COLOCATE_NODE(TruncateStmt);
COLOCATE_NODE(TypeName);
COLOCATE_NODE(VacuumRelation);
COLOCATE_NODE(VacuumStmt);
COLOCATE_NODE(VariableSetStmt);

// The arguments of ProcessUtility, and the function to hand them to.
struct Utility {
  ProcessUtility_hook_type next;
  PlannedStmt* plan;
  const char* source;
  bool read_only_tree = false;
  ProcessUtilityContext context = PROCESS_UTILITY_SUBCOMMAND;
  ParamListInfo parameters = nullptr;
  QueryEnvironment* environment = nullptr;
  DestReceiver* destination = None_Receiver;
  QueryCompletion* completion = nullptr;

  void run() const {
    next(plan, source, read_only_tree, context, parameters, environment, destination, completion);
  }

  Node* statement() const { return plan->utilityStmt; }

  // This statement's part of `source`.
  const char* sql() const;

  // The same call, with a tree of its own that may be changed.
  Utility editable() const;
};

// The RawStmt nodes of a script.
List* parse_sql(const char* sql);

// Analyses a parsed utility statement.
PlannedStmt* plan_utility(RawStmt* statement, const char* source);

// Runs a utility statement as a client's, which functions need once it has committed and dropped its
// snapshot.
void run_in_portal(PlannedStmt* plan, const char* source);

// Whether a list of DefElem turns this option on.
bool has_option(const List* options, const char* name);

// ALTER COLUMN ... SET EXPRESSION, which PostgreSQL 17 added.
inline bool sets_generation_expression([[maybe_unused]] const AlterTableCmd* change) {
#if PG_VERSION_NUM >= 170000
  return change->subtype == AT_SetExpression;
#else
  return false;
#endif
}

// Truncates open, locked tables that no other table refers to, checking no privileges.
void truncate_tables(List* tables);

// Whether the current user does.
bool owns_relation(Oid relid);

}  // namespace colocate::pg
