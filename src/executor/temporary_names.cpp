#include "colocate/executor/temporary_names.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/session.hpp"

extern "C" {
#include "utils/formatting.h"
#include "utils/varlena.h"
}

namespace colocate::executor {
namespace {

constexpr char kSetting[] = "colocate.temporary_names";

// Every temporary relation of the client's session, and some that have since been dropped.
char* temporary_names = nullptr;

const QueryDesc* starting_fragment = nullptr;

List* listed_names() {
  List* names = NIL;
  SplitIdentifierString(pstrdup(temporary_names), ',', &names);
  return names;
}

const char* name_given_by(const Node* command) {
  switch (nodeTag(command)) {
    case T_CreateStmt: return reinterpret_cast<const CreateStmt*>(command)->relation->relname;
    case T_CreateTableAsStmt: return reinterpret_cast<const CreateTableAsStmt*>(command)->into->rel->relname;
    case T_ViewStmt: return reinterpret_cast<const ViewStmt*>(command)->view->relname;
    case T_RenameStmt: return reinterpret_cast<const RenameStmt*>(command)->newname;
    default: return nullptr;
  }
}

// Runs in the client's backend, under the search_path of the function that asks.
void serve_is_temporary(remote::Request& request) {
  const Oid relation = RelnameGetRelid(request.body.get_text());
  if (OidIsValid(relation) && get_rel_persistence(relation) == RELPERSISTENCE_TEMP) request.reply("yes");
}

const remote::Service kIsTemporary("is temporary", serve_is_temporary);

bool means_temporary(const char* name) {
  remote::Writer request;
  request.put_text(name);
  remote::Call* call =
      remote::start(remote::coordinator(), kIsTemporary, remote::Access::read, request.view());
  const bool yes = call->next().has_value();
  if (yes) call->finish();
  return yes;
}

bool is_word_character(char c) { return IS_HIGHBIT_SET(c) || isalnum(c) || c == '_' || c == '$'; }

// Parsed statements no longer tell, so this judges by the text and errs towards yes.
bool appears_without_schema(const char* name, const char* source) {
  const char* text = asc_tolower(source, strlen(source));
  const char* word = asc_tolower(name, strlen(name));
  for (const char* found = strstr(text, word); found; found = strstr(found + 1, word)) {
    const char* before = found > text && found[-1] == '"' ? found - 1 : found;
    const bool continues =
        before > text && (before[-1] == '.' || (before == found && is_word_character(before[-1])));
    if (!continues && !is_word_character(found[strlen(word)])) return true;
  }
  return false;
}

void describe_refusal(const char* name) {
  errcode(ERRCODE_FEATURE_NOT_SUPPORTED);
  errmsg("cannot use temporary table \"%s\" from a function that runs on another node", name);
  errdetail("Row triggers run where the row is, and temporary tables exist only on the client's node.");
  errhint("Use a statement trigger or an unlogged table. If a permanent table is meant, name its schema.");
}

void explain_missing_table(void* /*unused*/) {
  if (geterrcode() != ERRCODE_UNDEFINED_TABLE) return;
  const ErrorData* error = pg::in_context(CurTransactionContext, CopyErrorData);
  for (const char* name : pg::each<char>(listed_names())) {
    if (strstr(error->message, psprintf("\"%s\"", name)) ||
        strstr(error->message, psprintf("\"pg_temp.%s\"", name)))
      describe_refusal(name);
  }
}

}  // namespace

void install_temporary_names() {
  DefineCustomStringVariable(kSetting, "The names of the session's temporary tables, for other nodes.",
                             nullptr, &temporary_names, "", PGC_SUSET,
                             GUC_NO_SHOW_ALL | GUC_NO_RESET_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE,
                             nullptr, nullptr, nullptr);
}

void note_temporary_name(const Node* command) {
  const char* name = name_given_by(command);
  Oid schema = InvalidOid;
  Oid toast_schema = InvalidOid;
  GetTempNamespaceState(&schema, &toast_schema);
  if (!name || !OidIsValid(schema) || remote::serving()) return;
  CommandCounterIncrement();
  if (!OidIsValid(get_relname_relid(name, schema))) return;
  const char* names = quote_identifier(name);
  for (const char* other : pg::each<char>(listed_names())) {
    if (strcmp(other, name) == 0) return;
    if (OidIsValid(get_relname_relid(other, schema)))
      names = psprintf("%s,%s", quote_identifier(other), names);
  }
  set_config_option(kSetting, names, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SET, true, ERROR, false);
  remote::settings_may_have_changed();
}

void with_temporary_names(const std::function<void()>& work) {
  if (*temporary_names == '\0' || !remote::serving()) return work();
  ErrorContextCallback context{error_context_stack, explain_missing_table, nullptr};
  error_context_stack = &context;
  work();
  error_context_stack = context.previous;
}

void trust_names_of(const QueryDesc* fragment) { starting_fragment = fragment; }

void refuse_hidden_tables(const QueryDesc* statement) {
  if (statement == starting_fragment) {
    starting_fragment = nullptr;
    return;
  }
  if (*temporary_names == '\0' || !remote::serving() || !statement->sourceText) return;
  for (const char* name : pg::each<char>(listed_names())) {
    const Oid permanent = RelnameGetRelid(name);
    if (!list_member_oid(statement->plannedstmt->relationOids, permanent) ||
        !appears_without_schema(name, statement->sourceText) || !means_temporary(name)) {
      continue;
    }
    ereport(ERROR, describe_refusal(name));
  }
}

}  // namespace colocate::executor
