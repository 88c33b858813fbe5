#include "colocate/txn/domain_checks.hpp"

#include "colocate/pg/scan.hpp"
#include "colocate/pg/walk.hpp"

namespace colocate::txn {
namespace {

struct Use {
  Oid domain;
  Oid function;  // that its check calls, or
  Oid type;      // that its check casts to
};

std::vector<Use> known_uses;
uint64 version = 1;
uint64 version_known = 0;

// The type whose checks `node` may run, or InvalidOid. A function can, as jsonb_populate_record does.
Oid type_made_by(const Node* node) {
  return IsA(node, CoerceToDomain) || IsA(node, CoerceViaIO) || IsA(node, FuncExpr) ? exprType(node)
                                                                                    : InvalidOid;
}

void add_uses(Oid domain, const char* check) {
  pg::walk(stringToNode(check), [&](Node* node, int) {
    const auto add = [](Oid function, void* user) {
      if (function >= FirstNormalObjectId) known_uses.push_back({*static_cast<Oid*>(user), function});
      return false;
    };
    check_functions_in_node(node, add, &domain);
    if (const Oid type = type_made_by(node); type >= FirstNormalObjectId)
      known_uses.push_back({domain, InvalidOid, type});
    return pg::Step::descend;
  });
}

const std::vector<Use>& uses() {
  const uint64 wanted = domain_checks_version();
  if (wanted == version_known) return known_uses;
  known_uses.clear();
  ScanKeyData of_users;
  ScanKeyInit(&of_users, Anum_pg_constraint_contypid, BTGreaterEqualStrategyNumber, F_OIDGE,
              ObjectIdGetDatum(FirstNormalObjectId));
  Relation constraints = table_open(ConstraintRelationId, AccessShareLock);
  SysScanDesc rows = systable_beginscan(constraints, ConstraintTypidIndexId, true, nullptr, 1, &of_users);
  while (HeapTuple tuple = systable_getnext(rows)) {
    const pg::Row row{constraints, tuple};
    if (const char* check = row.string(Anum_pg_constraint_conbin))
      add_uses(row.as<FormData_pg_constraint>().contypid, check);
  }
  systable_endscan(rows);
  table_close(constraints, AccessShareLock);
  version_known = wanted;
  return known_uses;
}

pg::Vector<Oid> parts_of(Oid type) {
  switch (get_typtype(type)) {
    case TYPTYPE_DOMAIN: return {GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype, ObjectIdGetDatum(type))};
    case TYPTYPE_RANGE: return {get_range_subtype(type)};
    case TYPTYPE_MULTIRANGE: return {get_multirange_range(type)};
    case TYPTYPE_COMPOSITE: break;
    default: return {get_element_type(type)};
  }
  pg::Vector<Oid> columns;
  pg::scan(AttributeRelationId, AttributeRelidNumIndexId,
           {pg::oid_is(Anum_pg_attribute_attrelid, get_typ_typrelid(type))},
           [&](pg::Row row) { columns.push_back(row.as<FormData_pg_attribute>().atttypid); });
  return columns;
}

pg::Vector<Oid> checks_of(pg::Vector<Oid> types) {
  pg::Vector<Oid> functions;
  for (size_t next = 0; next < types.size(); ++next) {
    const Oid type = types[next];
    if (type < FirstNormalObjectId || std::count(types.data(), types.data() + next, type) > 0) continue;
    for (const Oid part : parts_of(type)) types.push_back(part);
    for (const Use& use : uses()) {
      if (use.domain == type) use.function ? functions.push_back(use.function) : types.push_back(use.type);
    }
  }
  return functions;
}

}  // namespace

bool is_domain_check(Oid function) {
  return function >= FirstNormalObjectId && std::ranges::count(uses(), function, &Use::function) > 0;
}

pg::Vector<Oid> checks_of_type(Oid type) { return uses().empty() ? pg::Vector<Oid>{} : checks_of({type}); }

pg::Vector<Oid> checks_of_types_named(const char* name) {
  pg::Vector<Oid> types;
  if (uses().empty()) return types;
  pg::scan(TypeRelationId, TypeNameNspIndexId, {{Anum_pg_type_typname, F_NAMEEQ, CStringGetDatum(name)}},
           [&](pg::Row row) { types.push_back(row.as<FormData_pg_type>().oid); });
  return checks_of(std::move(types));
}

pg::Vector<Oid> checks_of_casts(const void* tree) {
  pg::Vector<Oid> types;
  if (uses().empty()) return types;
  pg::walk(tree, [&](Node* node, int) {
    if (const Oid type = type_made_by(node); type >= FirstNormalObjectId) types.push_back(type);
    return pg::Step::descend;
  });
  return checks_of(std::move(types));
}

uint64 domain_checks_version() {
  [[maybe_unused]] static const bool watching = (CacheRegisterSyscacheCallback(
                                                     CONSTROID, [](Datum, int, uint32) { ++version; }, 0),
                                                 true);
  return version;
}

}  // namespace colocate::txn
