#include "colocate/ddl/through_home.hpp"

#include "colocate/ddl/command.hpp"
#include "colocate/ddl/declarations.hpp"
#include "colocate/ddl/definitions.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/subtransaction.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/remote/session.hpp"
#include "colocate/remote/sql.hpp"

extern "C" {
#include "commands/createas.h"
}

namespace colocate::ddl {
namespace {

constexpr char kStagingTable[] = "colocate_staged_rows";

// What this node is running for a worker.
const Command* served = nullptr;

void serve_on_home(remote::Request& request) {
  const Command command = Command::decode(request.body);
  QueryCompletion completion;
  InitializeQueryCompletion(&completion);
  const pg::Utility utility{.next = ProcessUtility,
                            .plan = pg::plan_utility(command.parse(), command.sql),
                            .source = command.sql,
                            .context = PROCESS_UTILITY_QUERY,
                            .completion = &completion};
  const Command* outer = std::exchange(served, &command);
  pg::with_cleanup([&] { utility.run(); }, [outer] { served = outer; });
  CommandCounterIncrement();
  reply_with(request, completion);
}

const remote::Service kOnHome("ddl on the home node", serve_on_home);

QueryCompletion send_home(const Command& command) {
  return remote::answer_of<QueryCompletion>(
      remote::start(kHomeNode, kOnHome, remote::Access::write, command.encode().view()));
}

// Whether the text of a CREATE TABLE AS would mean something else in another backend.
bool needs_this_session(Node* statement) {
  const CreateTableAsStmt* creation = table_creating_query(statement);
  if (creation == nullptr || creation->objtype != OBJECT_TABLE) return false;
  auto* query = pg::node_cast<Query>(creation->query);
  return pg::is<ExplainStmt>(statement) || query->utilityStmt != nullptr || isQueryUsingTempRelation(query) ||
         pg::any_of<Param>(query,
                           [](const Param* parameter) { return parameter->paramkind == PARAM_EXTERN; });
}

// Runs the query here, into a temporary table, and then creates and fills the real one.
void create_table_in_stages(const pg::Utility& utility) {
  CreateTableAsStmt* creation = table_creating_query(utility.statement());
  if (CreateTableAsRelExists(creation)) return;
  const RangeVar* target = creation->into->rel;
  const char* name =
      quote_qualified_identifier(get_namespace_name(RangeVarGetCreationNamespace(target)), target->relname);
  const Declaration declaration = take_declaration(utility.statement());
  RangeVar* staging = makeRangeVar(pstrdup("pg_temp"), pstrdup(kStagingTable), -1);
  creation->into->rel = staging;
  utility.run();
  CommandCounterIncrement();

  const ObjectAddress staged{RelationRelationId, RangeVarGetRelid(staging, NoLock, false), 0};
  send_home({empty_copy_sql(staged.objectId, name, target->relpersistence)});
  if (declaration) {
    remote::run_sql_here("SELECT colocate.set_zone($1::pg_catalog.regclass, $2, $3)",
                         {name, declaration.zone, declaration.key});
  }
  remote::run_sql_here(psprintf("INSERT INTO %s TABLE pg_temp.%s", name, kStagingTable));
  performDeletion(&staged, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

// The body may name this session's temporary tables, so only this node can check it.
QueryCompletion create_function_checked_here(const pg::Utility& utility, const Command& command) {
  pg::without_effects([&] { utility.editable().run(); });
  const int settings = NewGUCNestLevel();
  set_config_option("check_function_bodies", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                    false);
  remote::settings_may_have_changed();
  const QueryCompletion completion = send_home(command);
  AtEOXact_GUC(true, settings);
  remote::settings_may_have_changed();
  return completion;
}

}  // namespace

Command command_for(const pg::Utility& utility) {
  if (served != nullptr && served->sql == utility.source) return *served;
  return {utility.sql(), local_items(utility.statement())};
}

void run_through_home(const pg::Utility& utility) {
  if (needs_this_session(utility.statement())) return create_table_in_stages(utility.editable());
  const Command command = command_for(utility);
  if (!command.local_items.empty()) {
    const pg::Utility local_part = utility.editable();
    keep_items(local_part.statement(), command.local_items, true);
    local_part.run();
  }
  const bool may_name_temporaries = IsA(utility.statement(), CreateFunctionStmt) && has_temporary_schema();
  const QueryCompletion completion =
      may_name_temporaries ? create_function_checked_here(utility, command) : send_home(command);
  if (utility.completion && completion.commandTag != CMDTAG_UNKNOWN) *utility.completion = completion;
}

}  // namespace colocate::ddl
