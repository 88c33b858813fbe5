#include "colocate/catalog/store.hpp"

#include "colocate/catalog/labels.hpp"
#include "colocate/core/shard_layout.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "commands/sequence.h"
}

namespace colocate::catalog {
namespace {

Broadcast broadcast_sql = nullptr;
bool broadcasting = false;

int64 next_id(const char* sequence) { return nextval_internal(metadata_relation(sequence), false); }

template <class Items, class NumberOf>
const char* number_array(const Items& items, NumberOf&& number_of) {
  return psprintf("{%s}", pg::join(items, ",", [&](const auto& item) {
                    return pg::to_text(std::invoke(number_of, item));
                  }));
}

void insert_shards(GroupId id, std::span<const core::Shard> shards, std::span<const ShardId> pinned) {
  hold_nodes();
  int64 next_token = 0;
  for (const core::Shard& shard : shards) {
    if (shard.first != next_token || shard.last < shard.first) break;
    node(shard.owner);  // it must exist
    next_token = int64{shard.last} + 1;
  }
  if (next_token != int64{1} << 32)
    elog(ERROR, "the shards of colocation group %d do not cover every token", id);

  const auto id_of = [](const core::Shard& shard) {
    return shard.id == kNewShard ? next_id("shard_ids") : shard.id;
  };
  change_metadata(
      "INSERT INTO colocate.catalog_shard SELECT $1::int, first, last, id, owner, id IN (SELECT "
      "unnest($6::bigint[])) "
      "FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::int[]) AS shard (first, last, id, owner)",
      {pg::to_text(id), number_array(shards, &core::Shard::first), number_array(shards, &core::Shard::last),
       number_array(shards, id_of), number_array(shards, &core::Shard::owner),
       number_array(pinned, std::identity{})});
}

void delete_shards(GroupId id) {
  change_metadata("DELETE FROM colocate.catalog_shard WHERE group_id = $1::int", {pg::to_text(id)});
}

// A change of the group's row is what refreshes its tables' labels and plans.
void touch_group(GroupId id, bool new_epoch) {
  change_metadata("UPDATE colocate.catalog_group SET epoch = epoch + $2::int WHERE group_id = $1::int",
                  {pg::to_text(id), new_epoch ? "1" : "0"});
}

}  // namespace

void hold_nodes() { LockRelationOid(metadata_relation("catalog_node"), RowShareLock); }

void lock_nodes() { LockRelationOid(metadata_relation("catalog_node"), ExclusiveLock); }

void lock_group(GroupId id, LOCKMODE mode) {
  LockDatabaseObject(metadata_relation("catalog_group"), static_cast<Oid>(id), 0, mode);
}

GroupId create_group(std::span<const core::Shard> shards, bool open, const char* zone) {
  const auto id = static_cast<GroupId>(next_id("group_ids"));
  insert_shards(id, shards, {});
  change_metadata(
      "INSERT INTO colocate.catalog_group VALUES ($1::int, 1, $2::boolean, nullif($3::text, ''), $4::int, "
      "$5::uuid)",
      {pg::to_text(id), open ? "t" : "f", zone ? zone : "", pg::to_text(std::ssize(shards)),
       pg::value_text(UUIDOID, {OidFunctionCall0(F_GEN_RANDOM_UUID), false})});
  return id;
}

void set_map(GroupId id, std::span<const core::Shard> shards) {
  lock_group(id, ExclusiveLock);
  const std::span<const ShardId> pinned = group(id).pinned;
  const bool same_owners = core::same_owners(group(id).map, {shards});
  delete_shards(id);
  insert_shards(id, shards, pinned);
  touch_group(id, !same_owners);
}

void set_pinned(GroupId id, std::span<const ShardId> shards, bool pinned) {
  lock_group(id, ExclusiveLock);
  change_metadata(
      "UPDATE colocate.catalog_shard SET pinned = $2::boolean WHERE shard_id IN (SELECT "
      "unnest($1::bigint[]))",
      {number_array(shards, std::identity{}), pinned ? "t" : "f"});
  touch_group(id, false);
}

void drop_group_if_empty(GroupId id) {
  if (id == kHomeGroup || tables_in(id, 1) != NIL) return;
  lock_group(id, ExclusiveLock);
  if (tables_in(id, 1) != NIL) return;
  change_metadata("DELETE FROM colocate.catalog_group WHERE group_id = $1::int", {pg::to_text(id)});
  delete_shards(id);
}

void set_placement(Oid relid, const Placement& placement) {
  const char* name = pg::qualified_name(relid);
  change_metadata(
      "WITH RECURSIVE tree (relid) AS (SELECT $1::regclass::oid "
      "  UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = relid) "
      "DELETE FROM colocate.catalog_table WHERE table_name = ANY (ARRAY(SELECT relid FROM tree))",
      {name});
  if (placement.kind == TableKind::home) return;
  lock_group(placement.group, ShareLock);
  change_metadata(
      "INSERT INTO colocate.catalog_table VALUES ($1::regclass, $2::int, $3::smallint[], $4::boolean, "
      "$5::text)",
      {name, pg::to_text(group(placement.group).id), number_array(placement.key, std::identity{}),
       placement.pending ? "t" : "f", placement.kind == TableKind::reference ? placement.zone : nullptr});
}

void change_metadata(const char* sql, std::initializer_list<const char*> parameters) {
  hold_nodes();
  const bool outer = std::exchange(broadcasting, true);
  pg::with_cleanup([&] { broadcast_sql(sql, parameters); }, [outer] { broadcasting = outer; });
  CommandCounterIncrement();
}

bool changing_metadata() { return broadcasting; }

void set_broadcast(Broadcast broadcast) { broadcast_sql = broadcast; }

void invalidate_tree(Oid relid) {
  for (Oid member : pg::each<Oid>(find_all_inheritors(relid, NoLock, nullptr))) {
    if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(member))) CacheInvalidateRelcacheByRelid(member);
  }
}

void invalidate_for(const TriggerData& change) {
  if (!superuser()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied for table %s", RelationGetRelationName(change.tg_relation)),
            errdetail("Only colocate's own functions change its metadata."));
  }
  const std::string_view changed = RelationGetRelationName(change.tg_relation);
  const Datum first_column = pg::Row{change.tg_relation, change.tg_trigtuple}[1].value;
  if (changed == "catalog_node" || changed == "catalog_self") return CacheInvalidateRelcacheAll();

  List* tables = NIL;
  if (changed == "catalog_table") {
    tables = lappend_oid(NIL, DatumGetObjectId(first_column));
  } else {
    CacheInvalidateRelcacheByRelid(metadata_relation("catalog_self"));
    if (changed == "catalog_group") tables = tables_in(DatumGetInt32(first_column));
    if (changed == "catalog_zone" && TRIGGER_FIRED_BY_UPDATE(change.tg_event)) tables = placed_tables();
  }
  for (Oid relid : pg::each<Oid>(tables)) invalidate_tree(relid);
  CommandCounterIncrement();
  refresh_labels(tables);
  CommandCounterIncrement();
}

}  // namespace colocate::catalog
