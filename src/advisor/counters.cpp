#include "colocate/advisor/counters.hpp"

#include "colocate/advisor/tenants.hpp"
#include "colocate/core/statement_text.hpp"
#include "colocate/executor/fragment_scan.hpp"
#include "colocate/executor/routing.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/shared_memory.hpp"
#include "colocate/planner/route.hpp"

namespace colocate::advisor {

bool track_statistics = true;

namespace {

class CountersArea : pg::SharedArea {
 public:
  CountersArea()
      : SharedArea(
            "colocate statistics", [] { return sizeof(Counters); }, initialize) {}

  Counters& get() const { return *static_cast<Counters*>(memory_); }

 private:
  static void initialize(void* memory) {
    auto* all = static_cast<Counters*>(memory);
    all->statements.initialize();
    all->tenants.initialize();
    all->nodes.initialize();
  }
};

CountersArea area;

std::string_view text_of(const QueryDesc& query) {
  const std::string_view all = query.sourceText ? query.sourceText : "";
  const PlannedStmt& plan = *query.plannedstmt;
  if (plan.stmt_location < 0 || static_cast<size_t>(plan.stmt_location) > all.size()) return all;
  return all.substr(plan.stmt_location, plan.stmt_len > 0 ? plan.stmt_len : std::string_view::npos);
}

// Hashing a text is quicker than reading it, and prepared statements repeat theirs.
uint64 shape_of(std::string_view text) {
  static std::array<std::pair<size_t, uint64>, 256> recent;
  const size_t hash = std::hash<std::string_view>()(text);
  auto& [known, shape] = recent[hash % recent.size()];
  if (known != hash) shape = core::shape_of(text);
  known = hash;
  return shape;
}

struct Tables {
  bool any_distributed = false;
  bool any_written = false;
  Oid written_reference = InvalidOid;
};

// The range table names a routed write's target too, where the plan itself has no node that modifies it.
Tables tables_of(const PlannedStmt& plan) {
  Tables tables;
  for (const auto* entry : pg::each<RangeTblEntry>(plan.rtable)) {
    if (entry->relid < FirstNormalObjectId || !catalog::active()) continue;
    const catalog::TableKind kind = catalog::table(entry->relid).kind;
    tables.any_distributed |= kind == catalog::TableKind::distributed;
    if (entry->rellockmode != RowExclusiveLock) continue;
    tables.any_written = true;
    if (kind == catalog::TableKind::reference) tables.written_reference = entry->relid;
  }
  return tables;
}

// The other plans that use distributed tables are parts of a statement that is counted as a whole.
bool is_counted(const QueryDesc& query) {
  if (remote::serving() || IsParallelWorker()) return false;
  if (executor::summary(&query) || planner::route_to_this_node(&query)) return true;
  const bool only_reads = query.operation == CMD_SELECT && !query.plannedstmt->hasModifyingCTE;
  if (!catalog::active() || (only_reads && catalog::nodes().size() > 1)) return false;
  const Tables tables = tables_of(*query.plannedstmt);
  return OidIsValid(tables.written_reference) || (tables.any_distributed && catalog::nodes().size() == 1);
}

// For a statement that ran on this node's own rows, with no fragment.
const executor::Summary& local_summary(const QueryDesc& query) {
  auto& summary = *pg::make<executor::Summary>();
  summary.nodes.push_back(catalog::this_node());
  const CustomScan* route = planner::route_to_this_node(&query);
  if (route == nullptr) return summary;
  const executor::Targets& targets = *executor::scan_of(route)->fragment->targets;
  const List* pin = list_length(targets.pins) == 1 ? pg::nth<List>(targets.pins, 0) : NIL;
  if (pin == NIL || executor::has_array(pin)) return summary;
  pg::Vector<NullableDatum> values(list_length(route->custom_exprs));
  for (const auto* key : pg::each<executor::KeyValue>(pin)) {
    values[key->position] =
        executor::plain_value(pg::nth<Node>(route->custom_exprs, key->position), query.params).value();
    summary.key.push_back({key->type, values[key->position]});
  }
  summary.has_key = true;
  summary.group = targets.group;
  summary.token = executor::token_of(pin, values);
  return summary;
}

const char* describe_exchanges(const List* inputs) {
  pg::Vector<const char*> parts;
  for (const auto* input : pg::each<executor::Input>(inputs)) {
    const char* tables = input->tables ? input->tables : "rows";
    const bool keyed = input->key_names != nullptr && *input->key_names != '\0';
    parts.push_back(keyed ? psprintf("%s by %s", tables, input->key_names)
                          : psprintf("%s to all nodes", tables));
  }
  return pg::join(parts, "; ", std::identity());
}

const char* distributed_tables(const PlannedStmt& plan) {
  pg::Vector<Oid> tables;
  for (const auto* entry : pg::each<RangeTblEntry>(plan.rtable)) {
    if (OidIsValid(entry->relid) && catalog::table(entry->relid).kind == catalog::TableKind::distributed) {
      tables.push_back(entry->relid);
    }
  }
  return pg::join(tables, ",", pg::qualified_name);
}

void count_tenant(const executor::Summary& summary, const Usage& usage) {
  const uint32 period = current_period();
  const auto describe = [&](TenantCounters& entry) {
    entry.group = summary.group;
    entry.token = summary.token;
    entry.tenant.assign(tenant_text(summary.key));
  };
  const CounterKey key{static_cast<uint64>(summary.group) << 32 | summary.token, MyDatabaseId, GetUserId()};
  counters().tenants.update(key, period, describe, [&](TenantCounters& entry) {
    entry.advance_to(period);
    for (Usage* sum : {&entry.total, &entry.this_period}) {
      sum->calls += usage.calls;
      sum->reads += usage.reads;
      sum->milliseconds += usage.milliseconds;
    }
  });
}

void count(const QueryDesc& query) {
  const executor::Summary* summary = executor::summary(&query);
  if (summary == nullptr) summary = &local_summary(query);
  const Tables tables = tables_of(*query.plannedstmt);
  const bool replicated = OidIsValid(tables.written_reference);
  if (!replicated && summary->nodes.empty()) return;

  const std::span<const NodeId> nodes = replicated ? catalog::node_ids() : summary->nodes;
  const Reach reach = replicated                  ? Reach::replicated
                      : summary->exchanges != NIL ? Reach::exchanged
                      : nodes.size() > 1          ? Reach::scattered
                                                  : Reach::routed;
  InstrEndLoop(query.totaltime);
  const double milliseconds = query.totaltime->total * 1000;
  const uint32 period = current_period();
  const std::string_view text = text_of(query);
  const uint64 shape = shape_of(text);

  const auto describe = [&](StatementCounters& entry) {
    entry.shape = shape;
    entry.query_id = query.plannedstmt->queryId != 0 ? query.plannedstmt->queryId : shape;
    entry.reach = reach;
    entry.query.assign(core::mask_literals(text));
    if (replicated) entry.tables.assign(pg::qualified_name(tables.written_reference));
    if (reach != Reach::exchanged) return;
    entry.exchange.assign(describe_exchanges(summary->exchanges));
    entry.tables.assign(distributed_tables(*query.plannedstmt));
  };
  const CounterKey key{shape + 2 * static_cast<uint64>(reach), MyDatabaseId, GetUserId()};
  counters().statements.update(key, period, describe, [&](StatementCounters& entry) {
    ++entry.calls;
    entry.multi_node_calls += nodes.size() > 1 ? 1 : 0;
    entry.nodes += std::ssize(nodes);
    entry.bytes += static_cast<int64>(summary->bytes);
    entry.milliseconds += milliseconds;
  });
  for (const NodeId node : nodes) {
    counters().nodes.update(
        {static_cast<uint64>(node), MyDatabaseId, InvalidOid}, period,
        [&](NodeCounters& entry) { entry.node = node; }, [](NodeCounters& entry) { ++entry.calls; });
  }
  if (!replicated && summary->has_key) count_tenant(*summary, {1, tables.any_written ? 0 : 1, milliseconds});
}

}  // namespace

void start_timed(QueryDesc* query, int eflags, ExecutorStart_hook_type next) {
  next(query, eflags);
  if (!track_statistics || query->totaltime != nullptr || (eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0 ||
      !is_counted(*query)) {
    return;
  }
  // Other extensions share this instrument, and expect all of its counters.
  query->totaltime =
      pg::in_context(query->estate->es_query_cxt, [] { return InstrAlloc(1, INSTRUMENT_ALL, false); });
}

void count_statement(QueryDesc* query) {
  if (track_statistics && query->totaltime != nullptr &&
      (query->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0 && is_counted(*query)) {
    pg::in_context(query->estate->es_query_cxt, [&] { count(*query); });
  }
}

Counters& counters() { return area.get(); }

}  // namespace colocate::advisor
