#include "colocate/relocate/groups.hpp"

#include "colocate/core/shard_layout.hpp"
#include "colocate/ddl/key_rules.hpp"
#include "colocate/ddl/nodes.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/relocate/calls.hpp"

namespace colocate::relocate {

int default_shard_count = 32;

namespace {

using catalog::Placement;

const char* key_types(Oid relid, std::span<const AttrNumber> key) {
  return pg::join(key, ", ", [&](AttrNumber column) { return format_type_be(get_atttype(relid, column)); });
}

GroupId group_of_partner(Oid relid, std::span<const AttrNumber> key, const GroupWish& wish) {
  if (wish.shard_count || wish.zone) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a shard count or zone cannot be given together with a table to colocate with"),
            errdetail("\"%s\" gets the shards of \"%s\".", get_rel_name(relid), get_rel_name(wish.table)),
            errhint("Leave one of them out."));
  }
  const Oid partner = root_of(wish.table);
  const std::optional<Placement> placement = catalog::read_placement(partner);
  if (!placement || placement->kind != catalog::TableKind::distributed) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot colocate \"%s\" with \"%s\"", get_rel_name(relid), get_rel_name(partner)),
            errdetail("\"%s\" is not distributed.", get_rel_name(partner)),
            errhint("Distribute \"%s\" first.", get_rel_name(partner)));
  }
  if (!ddl::hash_alike(relid, key, partner, placement->key)) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("cannot colocate \"%s\" with \"%s\"", get_rel_name(relid), get_rel_name(partner)),
            errdetail("Keys of the types (%s) and (%s), with their collations, do not hash alike.",
                      key_types(relid, key), key_types(partner, placement->key)),
            errhint("Give the key columns the same types, or leave out colocate_with."));
  }
  return placement->group;
}

bool in_zone(const catalog::Group& group, const char* zone) {
  return group.zone && zone ? strcmp(group.zone, zone) == 0 : group.zone == zone;
}

std::optional<GroupId> neighbours_group(Oid relid, std::span<const AttrNumber> key, const GroupWish& wish) {
  for (const ddl::ForeignKey& link : ddl::foreign_keys_of(relid)) {
    const Oid neighbour = link.from == relid ? link.to : link.from;
    const std::optional<Placement> placement = catalog::read_placement(neighbour);
    if (neighbour == relid || !placement || placement->kind != catalog::TableKind::distributed) continue;
    const catalog::Group& group = catalog::group(placement->group);
    if (ddl::hash_alike(relid, key, neighbour, placement->key) && (!wish.zone || in_zone(group, wish.zone)) &&
        wish.shard_count.value_or(group.shard_count) == group.shard_count) {
      return group.id;
    }
  }
  return std::nullopt;
}

std::optional<GroupId> open_group(Oid relid, std::span<const AttrNumber> key, int count, const char* zone) {
  for (const GroupId id : catalog::read_group_ids()) {
    const catalog::Group* group = catalog::read_group(id);
    if (!group || !group->open || group->shard_count != count || !in_zone(*group, zone)) continue;
    const List* members = catalog::tables_in(id, 1);
    const auto placement = members == NIL ? std::nullopt : catalog::read_placement(linitial_oid(members));
    if (placement && ddl::hash_alike(relid, key, linitial_oid(members), placement->key)) return id;
  }
  return std::nullopt;
}

// A group with fewer shards than there are nodes goes to those that have the fewest such shards.
pg::Vector<NodeId> nodes_for(int shard_count, const char* zone) {
  pg::Vector<NodeId> nodes = eligible_nodes(zone);
  if (shard_count >= std::ssize(nodes)) return nodes;
  pg::HashMap<NodeId, int> load;
  for (const GroupId id : catalog::read_group_ids()) {
    const catalog::Group* group = catalog::read_group(id);
    if (!group || group->map.shards.size() >= nodes.size()) continue;
    for (const core::Shard& shard : group->map.shards) ++load[shard.owner];
  }
  std::ranges::sort(nodes, {}, [&](NodeId node) { return std::pair(load[node], node); });
  return nodes;
}

catalog::Zone find_zone(const char* name) {
  const std::optional<catalog::Zone> zone = catalog::read_zone(name);
  if (!zone) ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("zone \"%s\" does not exist", name));
  return *zone;
}

}  // namespace

void refuse_shards_without_key() {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("a table without a distribution key has one shard"), errhint("Leave out shard_count."));
}

void check_shard_count(int count) {
  constexpr int kMostShards = 64000;
  if (count >= 1 && count <= kMostShards) return;
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%d is not a valid shard count", count),
          errhint("Use a number from 1 to %d.", kMostShards));
}

pg::Vector<NodeId> eligible_nodes(const char* zone, std::optional<NodeId> except) {
  const catalog::Zone policy = zone ? find_zone(zone) : catalog::Zone{};
  pg::Vector<NodeId> nodes = nodes_where([&](NodeId id) {
    const catalog::NodeInfo& node = catalog::node(id);
    return node.takes_shards && id != except &&
           std::ranges::all_of(policy.labels,
                               [&](std::string_view label) { return contains(node.labels, label); }) &&
           ddl::has_replicas(id, policy.replicas.value_or(1));
  });
  if (nodes.empty()) {
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        zone ? errmsg("no node can take shards of zone \"%s\"", zone) : errmsg("no node can take shards"),
        zone ? errhint("A node needs the zone's labels, and a synchronous standby for each further replica.")
             : errhint(
                   "Add a node, or let one take shards with citus_set_node_property; see colocate.nodes."));
  }
  return nodes;
}

GroupId choose_group(Oid relid, std::span<const AttrNumber> key, const GroupWish& wish,
                     Relocation& relocation) {
  if (wish.with == GroupWish::With::table) return group_of_partner(relid, key, wish);
  if (key.empty() && wish.shard_count.value_or(1) != 1) refuse_shards_without_key();
  const int usual_count = key.empty() ? 1
                          : wish.zone ? find_zone(wish.zone).shard_count
                                      : default_shard_count;
  const int count = wish.shard_count.value_or(usual_count);
  check_shard_count(count);

  const bool open = wish.with == GroupWish::With::any && !key.empty();
  if (wish.with == GroupWish::With::any) {
    if (const auto id = neighbours_group(relid, key, wish)) return *id;
  }
  if (open) {
    if (const auto id = open_group(relid, key, count, wish.zone)) return *id;
    // Two transactions must not each create the group that both their tables belong in.
    LockDatabaseObject(catalog::metadata_relation("catalog_shard"), count, 0, ExclusiveLock);
    if (const auto id = open_group(relid, key, count, wish.zone)) return *id;
  }
  const pg::Vector<NodeId> nodes = nodes_for(count, wish.zone);
  relocation.group = {kNewGroup, keep(core::even_shards(count, nodes)), count, open, wish.zone};
  return kNewGroup;
}

}  // namespace colocate::relocate
