#include "colocate/ddl/worker_commands.hpp"

#include "colocate/ddl/command.hpp"

namespace colocate::ddl {
namespace {

// What SPI cannot run, because it must not be inside a function.
bool needs_top_level(const Node* statement) {
  return IsA(statement, VacuumStmt) || IsA(statement, AlterSystemStmt) || IsA(statement, CreatedbStmt) ||
         IsA(statement, DropdbStmt) || IsA(statement, CreateTableSpaceStmt) ||
         IsA(statement, DropTableSpaceStmt);
}

const char* run_query(const char* sql, const char* tag) {
  SPI_connect();
  if (SPI_execute(sql, false, 0) < 0) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s cannot be run on the workers", tag));
  }
  const char* result = tag;
  if (SPI_tuptable != nullptr) {
    if (SPI_tuptable->numvals > 1 || SPI_tuptable->tupdesc->natts != 1) {
      ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
              errmsg("the command must give at most one row, of one column"));
    }
    const char* value =
        SPI_tuptable->numvals > 0 ? SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1) : nullptr;
    result = value ? value : "";
  } else if (strcmp(tag, "INSERT") == 0 || strcmp(tag, "UPDATE") == 0 || strcmp(tag, "DELETE") == 0) {
    result = psprintf("%s %s" UINT64_FORMAT, tag, *tag == 'I' ? "0 " : "", SPI_processed);
  }
  result = strcpy(static_cast<char*>(SPI_palloc(strlen(result) + 1)), result);
  SPI_finish();
  return result;
}

void serve_command(remote::Request& request) {
  const char* sql = request.body.get_text();
  const List* statements = pg::parse_sql(sql);
  auto* last = statements == NIL ? nullptr : static_cast<RawStmt*>(llast(statements));
  const char* result = last ? CreateCommandName(last->stmt) : "";
  if (list_length(statements) == 1 && needs_top_level(last->stmt)) {
    as_follower([&] {
      pg::Utility{.next = next_utility_hook,
                  .plan = pg::plan_utility(last, sql),
                  .source = sql,
                  .context = PROCESS_UTILITY_TOPLEVEL}
          .run();
    });
  } else if (last) {
    const int settings = NewGUCNestLevel();
    result = run_query(sql, result);
    AtEOXact_GUC(false, settings);
  }
  remote::Writer reply;
  reply.put_text(result);
  request.reply(reply.view());
}

const remote::Service kWorkerCommand("command on worker", serve_command);

// Turns an error, unless it is a cancellation, into the node's outcome.
void recording_failure(CommandOutcome& outcome, const std::function<void()>& work) {
  ErrorData* error = pg::attempt(work);
  if (error == nullptr) return;
  if (error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
  outcome.success = false;
  outcome.result = psprintf("ERROR:  %s", error->message);
}

}  // namespace

pg::Vector<CommandOutcome> run_on_workers(const char* sql, bool parallel) {
  remote::Writer request;
  request.put_text(sql);
  pg::Vector<CommandOutcome> outcomes;
  pg::Vector<remote::Call*> calls;
  const auto await = [&](size_t i) {
    if (!outcomes[i].success) return;
    recording_failure(outcomes[i], [&] {
      outcomes[i].result = pstrdup(remote::Reader(calls[i]->next().value_or("")).get_text());
      calls[i]->finish();
    });
  };
  for (NodeId node : workers()) {
    calls.push_back(nullptr);
    recording_failure(outcomes.emplace_back(CommandOutcome{node, true}), [&] {
      calls.back() = remote::start(node, kWorkerCommand, remote::Access::detached, request.view());
    });
    if (!parallel) await(calls.size() - 1);
  }
  for (size_t i = 0; parallel && i < calls.size(); ++i) await(i);
  return outcomes;
}

}  // namespace colocate::ddl
