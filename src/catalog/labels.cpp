// colocate.restore_placement reads what this file writes.
#include "colocate/catalog/labels.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/core/shard_layout.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"

extern "C" {
#include "commands/seclabel.h"
#include "utils/json.h"
}

namespace colocate::catalog {
namespace {

const char* json(const char* text) {
  if (text == nullptr) return "null";
  StringInfoData quoted;
  initStringInfo(&quoted);
  escape_json(&quoted, text);
  return quoted.data;
}

const char* json(bool value) { return value ? "true" : "false"; }

const char* zone_json(const char* name) {
  const std::optional<Zone> zone = name ? read_zone(name) : std::nullopt;
  if (!zone) return "null";
  return psprintf(R"({"zone_name": %s, "shard_count": %d, "labels": [%s], "replicas": %s, "tablespace": %s})",
                  json(name), zone->shard_count,
                  pg::join(zone->labels, ", ", [](const char* label) { return json(label); }),
                  zone->replicas ? pg::to_text(*zone->replicas) : "null", json(zone->tablespace));
}

// Nothing for the shards that a new group gets anyway.
const char* shards_json(const Group& group) {
  if (group.pinned.empty() && core::is_even(group.map, group.shard_count)) return "";
  const auto first_token = [](const core::Shard& shard) { return pg::to_text(shard.first); };
  pg::Vector<core::Shard> pinned;
  std::ranges::copy_if(group.map.shards, std::back_inserter(pinned), [&](const core::Shard& shard) {
    return std::ranges::find(group.pinned, shard.id) != group.pinned.end();
  });
  return psprintf(R"(, "first_tokens": "{%s}", "pinned_tokens": "{%s}", "pinned_nodes": "{%s}")",
                  pg::join(group.map.shards, ",", first_token), pg::join(pinned, ",", first_token),
                  pg::join(pinned, ",", [](const core::Shard& shard) { return pg::to_text(shard.owner); }));
}

// The part of a label that all the tables of a group share. Null if the group is gone.
const char* group_json(GroupId id) {
  const Group* group = read_group(id);
  if (group == nullptr) return nullptr;
  return psprintf(R"("group": %s, "shard_count": %d, "open": %s, "zone": %s%s)", json(group->name),
                  group->shard_count, json(group->open), zone_json(group->zone), shards_json(*group));
}

const char* label_for(Oid relid, pg::HashMap<GroupId, const char*>& groups) {
  const std::optional<Placement> placement = read_placement(relid, SnapshotSelf);
  if (!placement) return nullptr;
  if (placement->kind == TableKind::reference)
    return psprintf(R"({"kind": "reference", "pending": %s, "zone": %s})", json(placement->pending),
                    zone_json(placement->zone));
  const char*& group = groups[placement->group];
  if (group == nullptr) group = group_json(placement->group);
  if (group == nullptr) return nullptr;
  const char* key = pg::join(placement->key, ", ",
                             [&](AttrNumber column) { return json(get_attname(relid, column, false)); });
  return psprintf(R"({"kind": "distributed", "pending": %s, "key": [%s], %s})", json(placement->pending), key,
                  group);
}

}  // namespace

void refresh_labels(List* tables) {
  pg::HashMap<GroupId, const char*> groups;
  for (Oid relid : pg::each<Oid>(tables)) {
    if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid))) continue;
    const ObjectAddress table{RelationRelationId, relid, 0};
    const char* old_label = GetSecurityLabel(&table, kPlacementLabel);
    const char* label = label_for(relid, groups);
    if (label && old_label ? strcmp(label, old_label) != 0 : label != old_label)
      SetSecurityLabel(&table, kPlacementLabel, label);
  }
}

}  // namespace colocate::catalog
