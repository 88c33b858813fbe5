#include "colocate/executor/session_commands.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/own_rows.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/session.hpp"

extern "C" {
#include "commands/async.h"
#include "commands/sequence.h"
}

namespace colocate::executor {
namespace {

using remote::Access;

void serve_notification(remote::Request& request) {
  const auto command = request.body.get<NodeTag>();
  const char* channel = request.body.get_text();
  if (command == T_NotifyStmt) {
    Async_Notify(channel, request.body.get_text());
  } else if (command == T_ListenStmt) {
    Async_Listen(channel);
  } else if (*channel != '\0') {
    Async_Unlisten(channel);
  } else {
    Async_UnlistenAll();
  }
}

const remote::Service kNotification("notification", serve_notification);

void serve_setting(remote::Request& request) {
  const char* name = request.body.get_text();
  const GucAction action = request.body.get<bool>() ? GUC_ACTION_LOCAL : GUC_ACTION_SET;
  const char* value = request.body.empty() ? nullptr : request.body.get_text();
  if (*name == '\0') {
    ResetAllOptions();
  } else {
    set_config_option(name, value, superuser() ? PGC_SUSET : PGC_USERSET, PGC_S_SESSION, action, true, 0,
                      false);
  }
  remote::settings_may_have_changed();
}

const remote::Service kSetting("setting", serve_setting);

// The client's session goes first. Afterwards it would take the new value for one that the call had brought
// along, and drop a SET LOCAL with the call.
void set_in_session(const VariableSetStmt* command) {
  if (command->kind == VAR_SET_MULTI) {
    if (strcmp(command->name, "TRANSACTION SNAPSHOT") == 0) return;  // a function comes too late for that
    for (const auto* mode : pg::each<DefElem>(command->args)) {
      VariableSetStmt single = *command;
      single.kind = VAR_SET_VALUE;
      single.name =
          psprintf("%s%s", strcmp(command->name, "TRANSACTION") == 0 ? "" : "default_", mode->defname);
      single.args = pg::list_of(mode->arg);
      set_in_session(&single);
    }
    return;
  }
  remote::Writer request;
  request.put_text(command->kind == VAR_RESET_ALL ? "" : command->name);
  request.put(command->is_local);
  if (const char* value = ExtractSetVariableArgs(const_cast<VariableSetStmt*>(command)))
    request.put_text(value);
  remote::start(remote::coordinator(), kSetting, Access::write, request.view())->finish();
}

void serve_discard(remote::Request& request) {
  ResetSequenceCaches();
  if (request.body.get<DiscardMode>() == DISCARD_ALL) LockReleaseSession(USER_LOCKMETHOD);
}

const remote::Service kDiscard("discard", serve_discard);

void repeat_discard(DiscardMode target) {
  if (target != DISCARD_ALL && target != DISCARD_SEQUENCES) return;
  remote::Writer request;
  request.put(target);
  remote::start(kHomeNode, kDiscard, Access::read, request.view())->finish();
}

// A constraint of a temporary table exists only on the client's node.
bool exists_here(const RangeVar* constraint) {
  bool found = false;
  pg::scan(ConstraintRelationId, ConstraintNameNspIndexId,
           {{Anum_pg_constraint_conname, F_NAMEEQ,
             DirectFunctionCall1(namein, CStringGetDatum(constraint->relname))}},
           [&](pg::Row) { found = true; });
  return found &&
         (!constraint->schemaname || strncmp(constraint->schemaname, "pg_temp", strlen("pg_temp")) != 0);
}

void serve_constraints(remote::Request& request) {
  auto* command = makeNode(ConstraintsSetStmt);
  command->deferred = request.body.get<bool>();
  const bool all = request.body.empty();
  while (!request.body.empty()) {
    const char* schema = request.body.get_text();
    RangeVar* constraint =
        makeRangeVar(*schema ? pstrdup(schema) : nullptr, pstrdup(request.body.get_text()), -1);
    if (exists_here(constraint)) command->constraints = lappend(command->constraints, constraint);
  }
  if (all || command->constraints != NIL) AfterTriggerSetState(command);
}

const remote::Service kConstraints("set constraints", serve_constraints);

// One node at a time, since the triggers that this fires may call the others.
void repeat_constraints(const ConstraintsSetStmt* command) {
  remote::Writer request;
  request.put(command->deferred);
  for (auto* constraint : pg::each<RangeVar>(command->constraints)) {
    request.put_text(constraint->schemaname ? constraint->schemaname : "");
    request.put_text(constraint->relname);
  }
  for (const NodeId node : catalog::node_ids()) {
    if (node != catalog::this_node())
      remote::start(node, kConstraints, Access::keep, request.view())->finish();
  }
}

}  // namespace

bool forward_session_command(const Node* command) {
  if (!remote::serving()) return false;
  if (IsA(command, VariableSetStmt) && own_rows_scope == OwnRows::nothing)
    set_in_session(reinterpret_cast<const VariableSetStmt*>(command));
  if (!IsA(command, NotifyStmt) && !IsA(command, ListenStmt) && !IsA(command, UnlistenStmt)) return false;
  remote::Writer request;
  const auto put = [&](const char* text) { request.put_text(text ? text : ""); };
  request.put(nodeTag(command));
  if (IsA(command, NotifyStmt)) {
    put(reinterpret_cast<const NotifyStmt*>(command)->conditionname);
    put(reinterpret_cast<const NotifyStmt*>(command)->payload);
  } else if (IsA(command, ListenStmt)) {
    put(reinterpret_cast<const ListenStmt*>(command)->conditionname);
  } else {
    put(reinterpret_cast<const UnlistenStmt*>(command)->conditionname);
  }
  remote::start(remote::coordinator(), kNotification, Access::write, request.view())->finish();
  return true;
}

PlannedStmt* bind_call_arguments(PlannedStmt* statement) {
  if (!IsA(statement->utilityStmt, CallStmt) || !catalog::active()) return statement;
  Expr* call = pg::as_expr(reinterpret_cast<CallStmt*>(statement->utilityStmt)->funcexpr);
  Expr* bound = bind_session_functions(call);
  if (bound == call) return statement;
  statement = pg::copy(statement);
  reinterpret_cast<CallStmt*>(statement->utilityStmt)->funcexpr = pg::node_cast<FuncExpr>(bound);
  return statement;
}

void repeat_session_command(const Node* command) {
  if (own_rows_scope != OwnRows::nothing) return;
  const auto* set =
      IsA(command, VariableSetStmt) ? reinterpret_cast<const VariableSetStmt*>(command) : nullptr;
  if (set != nullptr && set->kind == VAR_SET_VALUE && pg_strcasecmp(set->name, "seed") == 0) note_seed();
  if (IsA(command, ConstraintsSetStmt) && catalog::active()) {
    repeat_constraints(reinterpret_cast<const ConstraintsSetStmt*>(command));
  } else if (IsA(command, DiscardStmt) && catalog::active() && catalog::this_node() != kHomeNode) {
    repeat_discard(reinterpret_cast<const DiscardStmt*>(command)->target);
  }
}

}  // namespace colocate::executor
