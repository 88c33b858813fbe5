// The hooks and settings of connections and transactions.
#include "colocate/ddl/scope.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/entry/steps.hpp"
#include "colocate/executor/procedure_call.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/shared_memory.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/relay_request.hpp"
#include "colocate/remote/server.hpp"
#include "colocate/txn/commit.hpp"
#include "colocate/txn/cut.hpp"
#include "colocate/txn/injection.hpp"
#include "colocate/txn/isolation.hpp"
#include "colocate/txn/maintenance.hpp"
#include "colocate/txn/serializable.hpp"
#include "colocate/txn/stable_functions.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "parser/analyze.h"
#include "tcop/pquery.h"
}

namespace colocate::entry {
namespace {

post_parse_analyze_hook_type next_analyze;
object_access_hook_type next_object_access;
needs_fmgr_hook_type next_needs_fmgr;
fmgr_hook_type next_fmgr;
emit_log_hook_type next_log;

// Only a client's own Query message qualifies, before a portal exists for it.
bool asks_to_serve(const ParseState* parser, const Query* query) {
  return query->utilityStmt != nullptr && IsA(query->utilityStmt, VariableShowStmt) &&
         parser->p_sourcetext == debug_query_string &&
         strcmp(debug_query_string, remote::kServeStatement) == 0 && ActivePortal == nullptr &&
         error_context_stack == nullptr && !IsTransactionBlock() && MyBackendType == B_BACKEND &&
         remote::served_session() == nullptr;
}

void after_analysis(ParseState* parser, Query* query, JumbleState* jumble) {
  if (asks_to_serve(parser, query)) {
    if (!superuser() || !superuser_arg(GetAuthenticatedUserId())) {
      ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
              errmsg("only a superuser can connect as a node"));
    }
    pg::boundary(remote::serve);
  }
  if (parser->p_post_columnref_hook != nullptr) pg::boundary([&] { txn::keep_as_query(query); });
  if (next_analyze) next_analyze(parser, query, jumble);
}

const char* imported_snapshot(const Node* statement) {
  if (!IsA(statement, VariableSetStmt)) return nullptr;
  const auto* set = reinterpret_cast<const VariableSetStmt*>(statement);
  if (set->kind != VAR_SET_MULTI || strcmp(set->name, "TRANSACTION SNAPSHOT") != 0) return nullptr;
  return strVal(&static_cast<A_Const*>(linitial(set->args))->val);
}

// A procedure may commit, so the cut for its arguments ends before it starts.
PlannedStmt* with_arguments_evaluated(const PlannedStmt* plan, ParamListInfo parameters) {
  PlannedStmt* evaluated = pg::copy(plan);
  auto* call = castNode(CallStmt, evaluated->utilityStmt);
  PushCopiedSnapshot(GetTransactionSnapshot());
  MemoryContext cut = txn::with_shared_cut(GetActiveSnapshot());
  call->funcexpr = executor::with_values(call->funcexpr, parameters);
  MemoryContextDelete(cut);
  PopActiveSnapshot();
  return evaluated;
}

void on_log(ErrorData* report) {
  remote::explain_deadlock(report);
  if (next_log) next_log(report);
}

// set_config can, and so can an extension's function such as pg_trgm's set_limit.
bool may_change_settings(Oid function) {
  if (function < FirstNormalObjectId) return function == F_SET_CONFIG;
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (tuple == nullptr) return false;
  const auto* row = reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple));
  const bool may = row->prolang == ClanguageId && row->provolatile == PROVOLATILE_VOLATILE &&
                   strstr(NameStr(row->proname), "set") != nullptr;
  ReleaseSysCache(tuple);
  return may;
}

bool removes_rows(ObjectAccessType access, const void* detail) {
  if (access != OAT_DROP) return access == OAT_TRUNCATE;
  return (static_cast<const ObjectAccessDrop*>(detail)->dropflags & PERFORM_DELETION_INTERNAL) == 0;
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int sub_id, void* argument) {
  if (catalog == RelationRelationId && sub_id == 0 && removes_rows(access, argument))
    pg::boundary([&] { txn::claim_for_emptying(object); });
  if (access == OAT_FUNCTION_EXECUTE && may_change_settings(object)) remote::settings_may_change_any_time();
  if (access == OAT_FUNCTION_EXECUTE && object == F_PG_EXPORT_SNAPSHOT) pg::boundary(txn::export_cut);
  if (next_object_access) next_object_access(access, catalog, object, sub_id, argument);
}

bool on_needs_fmgr(Oid function) {
  return (next_needs_fmgr && next_needs_fmgr(function)) ||
         pg::boundary([&] { return txn::is_stable_domain_check(function); });
}

void share_cut_for_call(FmgrHookEventType event, FmgrInfo* function) {
  static std::vector<std::pair<FmgrInfo*, MemoryContext>> running;
  if (event == FHET_START) {
    if (!txn::needs_shared_cut(function->fn_oid)) return;
    PushCopiedSnapshot(GetActiveSnapshot());
    MemoryContext cut = txn::with_shared_cut(GetActiveSnapshot());
    running.emplace_back(function, cut);
  } else if (!running.empty() && running.back().first == function) {
    MemoryContext cut = running.back().second;
    running.pop_back();
    MemoryContextDelete(cut);
    if (event == FHET_END) PopActiveSnapshot();  // otherwise the rollback does
  }
}

// PostgreSQL calls this around functions that have a SET clause, and those that on_needs_fmgr picks.
void on_function_call(FmgrHookEventType event, FmgrInfo* function, Datum* state) {
  remote::settings_may_have_changed();
  if (next_fmgr) next_fmgr(event, function, state);
  pg::boundary([&] { share_cut_for_call(event, function); });
}

void on_transaction_event(XactEvent event, void*) {
  pg::boundary([&] {
    switch (event) {
      case XACT_EVENT_PRE_COMMIT:
        txn::catch_up_for_next_transaction();
        txn::before_commit();
        txn::unpin_all(false);
        return;
      case XACT_EVENT_PRE_PREPARE:
        txn::before_prepare();
        txn::unpin_all(false);
        return;
      case XACT_EVENT_COMMIT:
      case XACT_EVENT_PREPARE: txn::after_commit(); break;
      case XACT_EVENT_ABORT:
        txn::unpin_all(true);
        txn::after_abort();
        break;
      default: return;
    }
    txn::forget_isolation();
    txn::forget_serializable();
    remote::settings_at_end(true, event != XACT_EVENT_ABORT);
  });
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId, SubTransactionId, void*) {
  pg::boundary([&] {
    if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB) return;
    const bool committed = event == SUBXACT_EVENT_COMMIT_SUB;
    committed ? remote::release_savepoint_on_nodes() : remote::roll_back_savepoint_on_nodes();
    remote::end_mirrored_subtransaction(committed);
    remote::settings_at_end(false, committed);
  });
}

void define_settings() {
  DefineCustomIntVariable("colocate.node_timeout", "How long to wait for a node that does not answer at all.",
                          nullptr, &remote::node_timeout_ms, 10000, 1000, 3600000, PGC_USERSET, GUC_UNIT_MS,
                          nullptr, nullptr, nullptr);
  DefineCustomStringVariable("colocate.node_conninfo", "More libpq options for connections to other nodes.",
                             nullptr, &remote::node_conninfo, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY, nullptr,
                             nullptr, nullptr);
}

bool fills_table(Node* statement) {
  if (const auto* refresh = pg::try_cast<RefreshMatViewStmt>(statement)) return !refresh->skipData;
  const CreateTableAsStmt* creation = ddl::table_creating_query(statement);
  return creation != nullptr && !creation->into->skipData;
}

}  // namespace

void start_with_cut(QueryDesc* query, int eflags, ExecutorStart_hook_type next) {
  if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return next(query, eflags);
  MemoryContext cut = txn::before_query(query);
  next(query, eflags);
  if (cut != nullptr) MemoryContextSetParent(cut, query->estate->es_query_cxt);
  txn::claim_own_rows(query);
}

void run_with_cut(const pg::Utility& utility) {
  const Node* statement = utility.statement();
  const char* snapshot = imported_snapshot(statement);
  pg::Utility rest = utility;
  MemoryContext cut = nullptr;
  if (txn::needs_shared_cut(statement)) {
    if (IsA(statement, CallStmt)) {
      rest.plan = with_arguments_evaluated(utility.plan, utility.parameters);
    } else {
      cut = txn::with_shared_cut(GetActiveSnapshot());
    }
  }
  if (IsA(statement, CopyStmt)) txn::claim_own_rows(reinterpret_cast<const CopyStmt*>(statement));
  const bool may_set_level = IsA(statement, TransactionStmt) || IsA(statement, VariableSetStmt);
  if (fills_table(utility.statement())) txn::claim_for_filling();
  const bool was_sampling = std::exchange(txn::sampling, IsA(statement, VacuumStmt));
  pg::with_cleanup([&] { rest.run(); }, [was_sampling] { txn::sampling = was_sampling; });
  if (may_set_level) txn::catch_up_before_serializable();
  if (cut != nullptr) MemoryContextDelete(cut);
  if (snapshot != nullptr) txn::import_cut(snapshot);
}

// Extension scripts and maintenance commands change settings without a SET statement.
void run_noting_settings(const pg::Utility& utility) {
  const Node* statement = utility.statement();
  const bool may_set = !IsA(statement, TransactionStmt) && !IsA(statement, ExecuteStmt) &&
                       !IsA(statement, FetchStmt) && !IsA(statement, CallStmt);
  if (may_set) remote::settings_may_have_changed();
  utility.run();
  if (may_set) remote::settings_may_have_changed();
}

void install_transactions() {
  define_settings();
  pg::SharedArea::install();
  remote::install_session_state();
  txn::install_injection_points();
  txn::install_maintenance();
  next_log = std::exchange(emit_log_hook, on_log);
  next_analyze = std::exchange(post_parse_analyze_hook, after_analysis);
  next_object_access = std::exchange(object_access_hook, on_object_access);
  next_needs_fmgr = std::exchange(needs_fmgr_hook, on_needs_fmgr);
  next_fmgr = std::exchange(fmgr_hook, on_function_call);
  RegisterXactCallback(on_transaction_event, nullptr);
  RegisterSubXactCallback(on_subtransaction_event, nullptr);
}

}  // namespace colocate::entry
