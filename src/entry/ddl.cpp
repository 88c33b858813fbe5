// The hooks that replicate DDL, and the functions that manage nodes.
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/nodes.hpp"
#include "colocate/ddl/object_rules.hpp"
#include "colocate/ddl/replication.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"

namespace colocate::entry {
namespace {

object_access_hook_type next_object_access = nullptr;
ExecutorStart_hook_type next_executor_start = nullptr;

void process_utility(PlannedStmt* plan, const char* source, bool read_only_tree,
                     ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment* environment,
                     DestReceiver* destination, QueryCompletion* completion) {
  pg::boundary([&] {
    ddl::process_utility({ddl::next_utility_hook, plan, source, read_only_tree, context, parameters,
                          environment, destination, completion});
  });
}

void object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* detail) {
  if (next_object_access) next_object_access(access, catalog, object, part, detail);
  pg::boundary([&] { ddl::on_object_access(access, {catalog, object, part}, detail); });
}

void executor_start(QueryDesc* statement, int flags) {
  pg::boundary(ddl::catch_up_with_truncate);
  next_executor_start(statement, flags);
}

// An argument of any type, in its text form.
const char* argument_text(FunctionCallInfo fcinfo, int position, Oid type) {
  return pg::value_text(type, fcinfo->args[position]);
}

}  // namespace

void install_ddl() {
  ddl::next_utility_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = process_utility;
  next_object_access = std::exchange(object_access_hook, object_access);
  next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
  ExecutorStart_hook = executor_start;
}

COLOCATE_FUNCTION(add_node) {
  PG_RETURN_INT32(ddl::add_node(argument_text(fcinfo, 0, TEXTOID), PG_GETARG_INT32(1),
                                argument_text(fcinfo, 2, TEXTARRAYOID)));
}

COLOCATE_FUNCTION(remove_node) {
  ddl::remove_node(PG_GETARG_INT32(0));
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(set_node_addresses) {
  ddl::set_node_addresses(PG_GETARG_INT32(0), argument_text(fcinfo, 1, TEXTARRAYOID),
                          argument_text(fcinfo, 2, INT4ARRAYOID));
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(copy_roles) {
  ddl::copy_roles_to_workers();
  PG_RETURN_VOID();
}

}  // namespace colocate::entry
