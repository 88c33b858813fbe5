#include "colocate/remote/sql.hpp"

#include "colocate/remote/session.hpp"

namespace colocate::remote {
namespace {

void execute(const char* sql, std::span<const char* const> parameters) {
  SPIExecuteOptions options{};
  options.params = makeParamList(static_cast<int>(parameters.size()));
  for (size_t i = 0; i < parameters.size(); ++i) {
    const char* text = parameters[i];
    options.params->params[i] = {text ? CStringGetTextDatum(text) : Datum{0}, text == nullptr,
                                 PARAM_FLAG_CONST, TEXTOID};
  }
  const int status = SPI_execute_extended(sql, &options);
  if (status < 0) elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(status));
}

void put_nullable(Writer& out, const char* text) {
  out.put(text != nullptr);
  if (text != nullptr) out.put_text(text);
}

pg::Vector<const char*> get_nullables(Reader& in) {
  pg::Vector<const char*> values;
  while (!in.empty()) values.push_back(in.get<uint8>() ? pstrdup(in.get_text()) : nullptr);
  return values;
}

void reply_with_rows(Request& request) {
  if (SPI_tuptable == nullptr) return;
  TupleDesc columns = SPI_tuptable->tupdesc;
  Writer row;
  for (HeapTuple tuple : std::span(SPI_tuptable->vals, SPI_tuptable->numvals)) {
    row.clear();
    for (int column = 1; column <= columns->natts; ++column)
      put_nullable(row, SPI_getvalue(tuple, columns, column));
    request.reply(row.view());
  }
}

void serve_sql(Request& request) {
  const bool as_superuser = request.body.get<RunAs>() == RunAs::superuser;
  const char* sql = request.body.get_text();
  const pg::Vector<const char*> parameters = get_nullables(request.body);
  Oid user;
  int security_context;
  GetUserIdAndSecContext(&user, &security_context);
  const int settings_level = NewGUCNestLevel();
  if (as_superuser) {
    SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security_context | SECURITY_LOCAL_USERID_CHANGE);
    set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
                      ERROR, false);
    settings_may_have_changed();
  }
  SPI_connect();
  execute(sql, parameters);
  reply_with_rows(request);
  SPI_finish();
  AtEOXact_GUC(true, settings_level);
  if (as_superuser) settings_may_have_changed();
  SetUserIdAndSecContext(user, security_context);
}

const Service sql_service("sql", serve_sql);

}  // namespace

pg::Vector<SqlResult> run_sql(std::span<const NodeId> nodes, Access access, RunAs user, const char* sql,
                              std::initializer_list<const char*> parameters) {
  MemoryContext calls_memory = pg::new_context(CurrentMemoryContext, "colocate sql calls");
  pg::Vector<Call*> calls;
  pg::in_context(calls_memory, [&] {
    Writer request;
    request.put(user);
    request.put_text(sql);
    for (const char* parameter : parameters) put_nullable(request, parameter);
    for (const NodeId node : nodes) calls.push_back(start(node, sql_service, access, request.view()));
  });
  pg::Vector<SqlResult> results;
  for (size_t i = 0; i < nodes.size(); ++i) {
    SqlResult& result = results.emplace_back(SqlResult{nodes[i], {}});
    while (const auto row = calls[i]->next()) {
      Reader values(*row);
      result.rows.push_back(get_nullables(values));
    }
  }
  MemoryContextDelete(calls_memory);
  if (!IsInParallelMode()) CommandCounterIncrement();
  return results;
}

void run_sql_here(const char* sql, std::initializer_list<const char*> parameters) {
  SPI_connect();
  execute(sql, parameters);
  SPI_finish();
  CommandCounterIncrement();
}

}  // namespace colocate::remote
