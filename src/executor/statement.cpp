#include "colocate/executor/statement.hpp"

#include "colocate/executor/fragment_scan.hpp"
#include "colocate/executor/routing.hpp"
#include "colocate/pg/executing.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

using pg::PlanMark;

RunningStatement* running = nullptr;  // the newest first

void add_nodes(pg::Vector<NodeId>& all, std::span<const NodeId> nodes) {
  for (const NodeId node : nodes) add_node(all, node);
}

template <class Visit>
void for_each_fragment(const Fragment& fragment, Visit&& visit) {
  visit(fragment);
  for (const auto* input : pg::each<Input>(fragment.inputs)) {
    if (input->producer) for_each_fragment(*input->producer, visit);
  }
}

bool runs_in_one_round(const Scan& scan) {
  int fragments = 0;
  for_each_fragment(*scan.fragment, [&](const Fragment&) { ++fragments; });
  return scan.alone && fragments == 1;
}

// PostgreSQL would name the command by the locks in its plan, but they are in the fragments.
void refuse_row_locks(const PlannedStmt* plan) {
  pg::for_each_plan<CustomScan>(plan, [](const CustomScan* node) {
    const Scan* scan = scan_of(node);
    pg::for_each<Query>(scan ? scan->fragment->query : nullptr, [](Query* level) {
      if (level->rowMarks != NIL) PreventCommandIfReadOnly(CreateCommandName(pg::as_node(level)));
    });
  });
}

bool writes_per_row(const Plan* plan) {
  if (plan == nullptr) return false;
  if (IsA(plan, SubqueryScan)) return writes_per_row(reinterpret_cast<const SubqueryScan*>(plan)->subplan);
  const auto* custom = pg::try_cast<CustomScan>(plan);
  const Scan* scan = custom != nullptr ? scan_of(custom) : nullptr;
  return (scan != nullptr && scan->per_row) || writes_per_row(plan->lefttree) ||
         writes_per_row(plan->righttree);
}

// PostgreSQL refuses to alter or truncate a table that is open, which protects a cursor from its own session.
void keep_tables_open(const PlannedStmt* plan, EState* executor) {
  ExprContext* lifetime = CreateExprContext(executor);
  for (const auto* entry : pg::each<RangeTblEntry>(plan->rtable)) {
    if (entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_VIEW ||
        catalog::table(entry->relid).kind == catalog::TableKind::session) {
      continue;
    }
    RegisterExprContextCallback(
        lifetime, [](Datum table) { relation_close(reinterpret_cast<Relation>(table), NoLock); },
        PointerGetDatum(relation_open(entry->relid, NoLock)));
  }
}

}  // namespace

void check_second_node(NodeId node) {
  if (node != catalog::this_node()) check_single_node(std::array{catalog::this_node(), node});
}

void check_single_node(std::span<const NodeId> nodes) {
  if (!single_node_only || nodes.size() <= 1) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("the statement would reach more than one node"),
          errdetail("It needs nodes %s, and colocate.single_node_only is on.",
                    pg::join(nodes, ", ", pg::to_text)),
          errhint("Filter every distributed table by its distribution key, or turn the setting off."));
}

void list_scans(PlannedStmt* plan, List* scans, bool reads_own_rows, bool cursor) {
  if (scans == NIL) return;
  const bool only_scan =
      list_length(scans) == 1 && runs_in_one_round(*scan_of(pg::nth<CustomScan>(scans, 0)));
  pg::mark(plan, PlanMark::has_scans);
  if (reads_own_rows) pg::mark(plan, PlanMark::reads_own_rows);
  if (cursor) pg::mark(plan, PlanMark::cursor);
  if (!only_scan || reads_own_rows || cursor) pg::mark(plan, PlanMark::begins_early);
}

void start_statement(QueryDesc* query, int eflags, ExecutorStart_hook_type next) {
  const PlannedStmt* plan = query->plannedstmt;
  if (!pg::has_mark(plan, PlanMark::has_scans)) return next(query, eflags);

  if (XactReadOnly && plan->commandType == CMD_SELECT && (eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
    refuse_row_locks(plan);
  const auto make = [&] { return pg::make<RunningStatement>(plan); };
  if (!pg::has_mark(plan, PlanMark::begins_early) ||
      (eflags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_WITH_NO_DATA))) {
    next(query, eflags);
    return pg::in_context(query->estate->es_query_cxt, make)->attach(query->estate);
  }
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate statement");
  RunningStatement* statement = pg::in_context(memory, make);
  pg::in_context(memory, [&] { statement->begin_early(query); });
  next(query, eflags);
  MemoryContextSetParent(memory, query->estate->es_query_cxt);
  statement->attach(query->estate);
  if (pg::has_mark(plan, PlanMark::cursor)) keep_tables_open(plan, query->estate);
  if (statement->writes_row_by_row_) statement->prepare_row_by_row();
}

// Such a write fires its statement triggers even if there is no row, and in a WITH query it runs to its end
// even if nothing reads it.
void RunningStatement::prepare_row_by_row() {
  for (auto* subplan : pg::each<PlanState>(executor_->es_subplanstates)) {
    if (subplan != nullptr && IsA(subplan, LimitState) && writes_per_row(subplan->plan)) {
      pg::in_context(executor_->es_query_cxt,
                     [&] { executor_->es_auxmodifytables = lcons(subplan, executor_->es_auxmodifytables); });
    }
  }
  pg::for_each_plan<CustomScan>(plan_, [&](const CustomScan* node) {
    const Scan* scan = scan_of(node);
    if (scan != nullptr && scan->per_row) triggers.fire_before(scan->fragment->query);
  });
}

StatementTriggers& RunningStatement::triggers_for(const Fragment& write) {
  const auto& nodes = group(write.targets->group).nodes;
  StatementTriggers* shared = triggers_of_cascades(
      executor_, write.query, std::binary_search(nodes.begin(), nodes.end(), catalog::this_node()));
  return shared != nullptr ? *shared : triggers;
}

void finish_writes(QueryDesc* query) {
  if (!pg::has_mark(query->plannedstmt, PlanMark::has_scans)) return;
  pg::finish_modifying_ctes(query->estate);
  StatementTriggers& triggers = RunningStatement::of(query->estate)->triggers;
  if (triggers.has_work()) pg::in_context(query->estate->es_query_cxt, [&] { triggers.finish(); });
}

void RunningStatement::begin_early(QueryDesc* query) {
  pg::Vector<NodeId> nodes;
  const bool reads_own_rows = pg::has_mark(plan_, PlanMark::reads_own_rows);
  if (reads_own_rows) nodes.push_back(catalog::this_node());
  txn::Reach reach{.relations = plan_->relationOids, .one_round = false, .writes = false};
  reach.writes = plan_->commandType != CMD_SELECT || plan_->hasModifyingCTE || plan_->rowMarks != NIL;
  reach.blind = !reads_own_rows;
  reach.lasting = true;
  pg::for_each_plan<CustomScan>(plan_, [&](const CustomScan* node) {
    const Scan* scan = scan_of(node);
    if (scan == nullptr) return;
    writes_row_by_row_ |= scan->per_row;
    for_each_fragment(*scan->fragment, [&](const Fragment& fragment) {
      const Targets& targets = *fragment.targets;
      const auto known = resolve_early(targets, group(targets.group), node->custom_exprs, query->params);
      add_nodes(nodes, known ? *known : group(targets.group).nodes);
      reach.writes |= fragment.may_write;
      reach.blind &= fragment.blind;
    });
  });
  reach.nodes = *pg::make<pg::Vector<NodeId>>(std::move(nodes));
  early_ = txn::Statement::begin(query->snapshot, query->crosscheck_snapshot, reach);
  if (Snapshot own = early_->local_snapshot(); own != query->snapshot) {
    UnregisterSnapshot(std::exchange(query->snapshot, RegisterSnapshot(own)));
  }
}

void RunningStatement::attach(EState* executor) {
  executor_ = executor;
  pg::on_reset(memory_, [this] {
    RunningStatement** link = &running;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
  });
  next_ = std::exchange(running, this);
}

RunningStatement* RunningStatement::of(const EState* state) {
  while (state->es_epq_active != nullptr) state = state->es_epq_active->parentestate;
  for (RunningStatement* statement = running; statement != nullptr; statement = statement->next_) {
    if (statement->executor_ == state) return statement;
  }
  elog(ERROR, "a plan with fragment scans was not prepared for them");
  pg_unreachable();
}

const Summary* summary(const QueryDesc* query) {
  if (!pg::has_mark(query->plannedstmt, PlanMark::has_scans) || query->estate == nullptr) return nullptr;
  return &RunningStatement::of(query->estate)->summary;
}

const catalog::Group& RunningStatement::group(GroupId id) {
  for (const catalog::Group* known : groups_) {
    if (known->id == id) return *known;
  }
  return *groups_.emplace_back(&catalog::group(id));
}

void RunningStatement::note_key(const Targets& targets, const Arguments& arguments) {
  const bool first = summary.nodes.empty();
  const List* pin = list_length(targets.pins) == 1 ? pg::nth<List>(targets.pins, 0) : NIL;
  if (pin == NIL || has_array(pin) || !(first || summary.has_key)) {
    summary.has_key = false;
    return;
  }
  const Token token = token_of(pin, arguments.values);
  summary.has_key = first || (summary.group == targets.group && summary.token == token);
  if (!first) return;
  summary.group = targets.group;
  summary.token = token;
  for (const auto* key : pg::each<KeyValue>(pin)) {
    NullableDatum value = arguments.values[key->position];
    if (!value.isnull && key->type != INT4OID && key->type != INT8OID) {
      const TypeCacheEntry* type = lookup_type_cache(key->type, 0);
      value.value =
          pg::in_context(memory_, [&] { return datumCopy(value.value, type->typbyval, type->typlen); });
    }
    summary.key.push_back({key->type, value});
  }
}

txn::Statement* RunningStatement::enter(const Fragment& fragment, const Arguments& arguments,
                                        std::span<const NodeId> nodes, bool streams_input) {
  note_key(*fragment.targets, arguments);
  add_nodes(summary.nodes, nodes);
  check_single_node(summary.nodes);
  // This is then a trigger's or a function's statement, inside one that already runs here.
  if (remote::serving() && !nodes.empty()) check_second_node(nodes.front());
  if (early_ != nullptr) return early_;

  txn::Reach reach{.nodes = nodes, .relations = plan_->relationOids, .writes = fragment.may_write};
  reach.one_round = !fragment.is_volatile && !streams_input;
  reach.blind = fragment.blind;
  return txn::Statement::begin(executor_->es_snapshot, executor_->es_crosscheck_snapshot, reach);
}

}  // namespace colocate::executor
