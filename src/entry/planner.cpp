// The planner's hooks, settings and SQL functions.
#include "colocate/entry/install.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/planner/cursor_rows.hpp"
#include "colocate/planner/plan.hpp"
#include "colocate/planner/row_addresses.hpp"
#include "colocate/planner/settings.hpp"
#include "colocate/planner/shape.hpp"

namespace colocate::entry {
namespace {

set_rel_pathlist_hook_type next_paths;
needs_fmgr_hook_type next_needs_fmgr;

void on_paths(PlannerInfo* root, RelOptInfo* relation, Index index, RangeTblEntry* entry) {
  if (next_paths) next_paths(root, relation, index, entry);
  pg::boundary([&] { planner::add_scan_paths(root, relation, entry); });
}

bool on_needs_fmgr(Oid function) {
  return planner::must_not_inline(function) || (next_needs_fmgr && next_needs_fmgr(function));
}

// Plans that were made under another value must not outlive it.
template <class Value, Value* kSetting>
void on_change(Value value, void* /*extra*/) {
  if (value == *kSetting) return;
  planner::Shape::forget_all();
  ResetPlanCache();
}

template <bool* kSetting>
void define_repartition_setting(const char* name) {
  DefineCustomBoolVariable(name, "Allows joins of two large distributed inputs that are not colocated.",
                           nullptr, kSetting, false, PGC_USERSET, 0, nullptr, on_change<bool, kSetting>,
                           nullptr);
}

void define_settings() {
  using enum core::JoinStrategy;
  static constexpr std::array<config_enum_entry, 6> kStrategies{
      {{"auto", static_cast<int>(automatic), false},
       {"lookup", static_cast<int>(lookup), false},
       {"broadcast", static_cast<int>(broadcast), false},
       {"repartition", static_cast<int>(repartition), false},
       {"coordinator", static_cast<int>(coordinator), false},
       {}}};
  define_repartition_setting<&planner::enable_repartition_joins>("colocate.enable_repartition_joins");
  define_repartition_setting<&planner::citus_enable_repartition_joins>("citus.enable_repartition_joins");
  DefineCustomEnumVariable("colocate.force_join_strategy",
                           "Prefers one way of moving rows, where it can be used.", nullptr,
                           &planner::forced_join_strategy, static_cast<int>(automatic), kStrategies.data(),
                           PGC_USERSET, 0, nullptr, on_change<int, &planner::forced_join_strategy>, nullptr);
}

}  // namespace

void install_planner() {
  define_settings();
  planner::Shape::install_callbacks();
  next_paths = std::exchange(set_rel_pathlist_hook, on_paths);
  next_needs_fmgr = std::exchange(needs_fmgr_hook, on_needs_fmgr);
}

COLOCATE_FUNCTION(fragment) {
  elog(ERROR, "a fragment was not replaced by its scan");
  pg_unreachable();
}

COLOCATE_FUNCTION(cursor_key) {
  const NullableDatum key = planner::cursor_key(TextDatumGetCString(PG_GETARG_DATUM(0)), PG_GETARG_OID(1),
                                                static_cast<AttrNumber>(PG_GETARG_INT32(2)));
  fcinfo->isnull = key.isnull;
  return key.value;
}

COLOCATE_FUNCTION(row_versions) {
  return planner::row_versions(PG_GETARG_OID(0), *reinterpret_cast<ItemPointer>(PG_GETARG_POINTER(1)));
}

// A transaction that has written nothing here gets an id that no row has yet.
COLOCATE_FUNCTION(node_xact_id) {
  const FullTransactionId own = GetTopFullTransactionIdIfAny();
  return UInt64GetDatum(
      U64FromFullTransactionId(FullTransactionIdIsValid(own) ? own : ReadNextFullTransactionId()));
}

COLOCATE_FUNCTION(convert_ctid) {
  const auto* address = reinterpret_cast<ItemPointer>(PG_GETARG_POINTER(0));
  PG_RETURN_POINTER(pg::make<ItemPointerData>(planner::convert_address(*address, PG_GETARG_INT32(1))));
}

COLOCATE_FUNCTION(convert_ctids) {
  return planner::convert_addresses(PG_GETARG_DATUM(0), PG_GETARG_INT32(1));
}

COLOCATE_FUNCTION(runs_on) { PG_RETURN_BOOL(PG_GETARG_INT32(0) == catalog::this_node()); }

}  // namespace colocate::entry
