#include "colocate/planner/shape.hpp"

#include "colocate/pg/marks.hpp"
#include "colocate/planner/normalize.hpp"
#include "colocate/planner/plan.hpp"
#include "colocate/planner/refusal.hpp"

namespace colocate::planner {
namespace {

constexpr size_t kMaxShapes = 256;
// Shapes that differ only in constants that stayed in them, such as an OFFSET, share a hash.
constexpr size_t kMaxShapesPerHash = 16;
constexpr Size kMaxShapeBytes = 1 << 20;

std::unordered_multimap<uint64, Shape*> shapes;
uint64 uses = 0;
uint64 invalidations = 0;

// Functions are shipped only while the session has no temporary tables that they could read.
Oid temporary_schema_seen = InvalidOid;

}  // namespace

Shape* Shape::of(const Query* query, uint64 hash, int parameter_count, const char* text) {
  size_t alike = 0;
  Shape* oldest = nullptr;
  for (auto [it, end] = shapes.equal_range(hash); it != end; ++it, ++alike) {
    Shape* known = it->second;
    if (equal(known->query_, query)) return known;
    if (oldest == nullptr || known->last_used_ < oldest->last_used_) oldest = known;
  }
  if (alike >= kMaxShapesPerHash) oldest->drop();
  make_room();

  // The caller's context owns the shape until it is complete.
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate shape");
  Shape* shape = pg::in_context(memory, [&] {
    auto* made = pg::make<Shape>();
    made->query_ = pg::copy(query);
    made->text_ = pstrdup(text ? text : "");
    return made;
  });
  shape->memory_ = memory;
  shape->hash_ = hash;
  shape->id_ = shape->last_used_ = ++uses;
  const uint64 before = invalidations;
  shape->prepare(parameter_count);
  if (invalidations != before || MemoryContextMemAllocated(memory, false) > kMaxShapeBytes) return shape;
  shapes.emplace(hash, shape);
  shape->listed_ = true;
  MemoryContextSetParent(memory, CacheMemoryContext);
  return shape;
}

void Shape::prepare(int parameter_count) {
  Query* normalised = normalize(query_);
  refuse_repartitioning(normalised);
  const auto route = route_of(normalised);
  const PlannedStmt* routed =
      route && route->few() ? plan_routed(query_, normalised, *route, text_) : nullptr;
  pg::in_context(memory_, [&] {
    pg::for_each<RangeTblEntry>(query_, [&](const RangeTblEntry* entry) {
      if (entry->relid != InvalidOid) relations_ = lappend_oid(relations_, entry->relid);
    });
    if (routed == nullptr) return;
    routed_ = pg::copy(routed);
    relations_ = list_concat_unique_oid(relations_, routed->relationOids);
    List* arguments = pg::node_cast<CustomScan>(routed_->planTree)->custom_exprs;
    for (int i = 0; i < list_length(arguments); ++i) {
      void*& argument = list_nth_cell(arguments, i)->ptr_value;
      if (pg::is<Param>(argument) || pg::is<Const>(argument)) continue;
      derived_ = lappend(derived_, argument);
      argument = pg::parameter_like(argument, PARAM_EXTERN, parameter_count + list_length(derived_));
    }
  });
}

Shape* Shape::find(uint64 hash, uint64 id) {
  Oid temporary_schema = InvalidOid;
  Oid toast_schema = InvalidOid;
  GetTempNamespaceState(&temporary_schema, &toast_schema);
  if (std::exchange(temporary_schema_seen, temporary_schema) != temporary_schema) forget_all();
  for (auto [it, end] = shapes.equal_range(hash); it != end; ++it) {
    if (it->second->id_ == id) return it->second;
  }
  return nullptr;
}

void Shape::pin(MemoryContext user) {
  last_used_ = ++uses;
  if (!listed_) return;  // then `user` owns it
  ++users_;
  pg::on_reset(user, [this] {
    if (--users_ == 0 && !listed_) MemoryContextDelete(memory_);
  });
}

const PlannedStmt* Shape::plan(LazyPlan& lazy, int options, ParamListInfo parameters, MemoryContext user) {
  for (;;) {
    if (lazy.cached != nullptr) {
      if (const PlannedStmt* plan = lazy.cached->plan(parameters, user)) return plan;
    }
    lazy.cached = nullptr;
    if (lazy.memory == nullptr) lazy.memory = pg::new_context(memory_, "colocate shape plan");
    MemoryContextReset(lazy.memory);
    lazy.cached = pg::CachedQuery::create(lazy.memory, query_, text_, options);
  }
}

const PlannedStmt* Shape::on_own_rows(ParamListInfo parameters, MemoryContext user) {
  return plan(own_rows_, pg::kPlanOwnRows | CURSOR_OPT_PARALLEL_OK, parameters, user);
}

const PlannedStmt* Shape::general(ParamListInfo parameters, MemoryContext user) {
  return plan(general_, pg::kPlanGeneral, parameters, user);
}

void Shape::drop() {
  auto entry = shapes.find(hash_);
  while (entry->second != this) ++entry;
  shapes.erase(entry);
  listed_ = false;
  if (users_ == 0) MemoryContextDelete(memory_);
}

void Shape::make_room() {
  if (shapes.size() < kMaxShapes) return;
  std::min_element(shapes.begin(), shapes.end(), [](const auto& a, const auto& b) {
    return a.second->last_used_ < b.second->last_used_;
  })->second->drop();
}

void Shape::forget_all() { on_relation_change(0, InvalidOid); }

void Shape::on_relation_change(Datum, Oid relid) {
  if (relid == InvalidOid) ++invalidations;
  for (auto it = shapes.begin(); it != shapes.end();) {
    Shape* shape = (it++)->second;
    if (relid == InvalidOid || list_member_oid(shape->relations_, relid)) shape->drop();
  }
}

void Shape::install_callbacks() {
  CacheRegisterRelcacheCallback(on_relation_change, 0);
  // A fragment holds the names of these objects.
  for (const int cache : {PROCOID, TYPEOID, OPEROID, COLLOID, NAMESPACEOID, AUTHOID, ENUMOID}) {
    CacheRegisterSyscacheCallback(
        cache, [](Datum, int, uint32) { forget_all(); }, 0);
  }
}

}  // namespace colocate::planner
