#include "colocate/ddl/detach.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/catalog/store.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/utility.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
}

namespace colocate::ddl {

executor::OwnRows own_rows_in(const Node* statement) {
  const auto* alter = pg::try_cast<AlterTableStmt>(statement);
  const bool detaches = alter && pg::nth<AlterTableCmd>(alter->cmds, 0)->subtype == AT_DetachPartition;
  return detaches ? executor::OwnRows::detachment : executor::OwnRows::foreign_key_validation;
}

void check_detachment(Oid parent, const PartitionCmd* detachment) {
  if (catalog::table(parent).kind != catalog::TableKind::distributed) return;
  // What PostgreSQL refuses anyway is left to it.
  const Oid relid = RangeVarGetRelid(detachment->name, NoLock, true);
  if (!OidIsValid(relid) || !list_member_oid(catalog::parents_of(relid), parent)) return;

  pg::Vector<Trigger> keys;
  pg::scan(ConstraintRelationId, InvalidOid, {pg::oid_is(Anum_pg_constraint_confrelid, relid)},
           [&](const pg::Row& row) {
             const auto& key = row.as<FormData_pg_constraint>();
             if (!OidIsValid(key.conparentid)) return;
             Trigger& trigger = keys.emplace_back();
             trigger.tgname = pstrdup(NameStr(key.conname));
             trigger.tgconstraint = key.oid;
             trigger.tgconstrrelid = key.conrelid;
           });
  Relation partition = table_open(relid, AccessExclusiveLock);
  for (Trigger& key : keys) {
    const Oid from = std::exchange(key.tgconstrrelid, relid);
    if (catalog::table(from).kind != catalog::TableKind::home) continue;
    Relation referring = table_open(from, ShareLock);
    RI_PartitionRemove_Check(&key, referring, partition);
    table_close(referring, NoLock);
  }
  table_close(partition, NoLock);
}

}  // namespace colocate::ddl
