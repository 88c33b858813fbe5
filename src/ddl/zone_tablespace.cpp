#include "colocate/ddl/zone_tablespace.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/pg/utility.hpp"

extern "C" {
#include "commands/tablespace.h"
}

namespace colocate::ddl {
namespace {

const char* zone_of(Oid table) {
  if (const auto placement = catalog::read_placement(table))
    return placement->group == catalog::kHomeGroup ? placement->zone : catalog::group(placement->group).zone;
  const List* parents = catalog::parents_of(table);
  return parents == NIL ? nullptr : zone_of(linitial_oid(parents));
}

// Null for the database's own, which a partitioned index must not name.
char* tablespace_for(const RangeVar* name) {
  const Oid table = RangeVarGetRelid(name, NoLock, true);
  const bool has_default = *GetConfigOption("default_tablespace", false, false) != '\0';
  const char* zone_name = OidIsValid(table) && !has_default ? zone_of(table) : nullptr;
  const auto zone = zone_name ? catalog::read_zone(zone_name) : std::nullopt;
  if (!zone || zone->tablespace == nullptr) return nullptr;
  const Oid tablespace = get_tablespace_oid(zone->tablespace, true);
  return OidIsValid(tablespace) && tablespace != MyDatabaseTableSpace ? pstrdup(zone->tablespace) : nullptr;
}

void place_index_of(Constraint* constraint, const RangeVar* table) {
  const ConstrType type = constraint->contype;
  if ((type == CONSTR_PRIMARY || type == CONSTR_UNIQUE || type == CONSTR_EXCLUSION) &&
      constraint->indexname == nullptr && constraint->indexspace == nullptr)
    constraint->indexspace = tablespace_for(table);
}

}  // namespace

void use_zone_tablespace(Node* statement) {
  if (auto* index = pg::try_cast<IndexStmt>(statement); index && index->tableSpace == nullptr)
    index->tableSpace = tablespace_for(index->relation);
  const auto* alter = pg::try_cast<AlterTableStmt>(statement);
  for (const auto* change : pg::each<AlterTableCmd>(alter ? alter->cmds : NIL)) {
    if (change->subtype == AT_AddConstraint) {
      place_index_of(castNode(Constraint, change->def), alter->relation);
    } else if (change->subtype == AT_AddColumn) {
      for (auto* constraint : pg::each<Constraint>(castNode(ColumnDef, change->def)->constraints))
        place_index_of(constraint, alter->relation);
    }
  }
}

}  // namespace colocate::ddl
