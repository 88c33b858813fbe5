#include "colocate/catalog/rows.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "postmaster/postmaster.h"
}

namespace colocate::catalog {
namespace {

// Column numbers, as in sql/10_catalog.sql.
enum NodeColumn { kNodeId = 1, kNodeHosts, kNodePorts, kNodeTakesShards, kNodeLabels };
enum ZoneColumn { kZoneName = 1, kZoneShardCount, kZoneLabels, kZoneReplicas, kZoneTablespace };
enum GroupColumn { kGroupId = 1, kGroupEpoch, kGroupOpen, kGroupZone, kGroupShardCount, kGroupName };
enum ShardColumn { kShardGroup = 1, kShardFirst, kShardLast, kShardId, kShardNode, kShardPinned };
enum TableColumn { kTableName = 1, kTableGroup, kTableKey, kTablePending, kTableZone };

template <class Visit>
void scan_metadata(const char* table, const char* index, std::initializer_list<pg::Match> matches,
                   Visit&& visit, Snapshot snapshot = nullptr) {
  const Oid relid = metadata_relation(table);
  if (!OidIsValid(relid)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("colocate is not installed in this database"), errhint("Run CREATE EXTENSION colocate."));
  }
  pg::scan(relid, index ? metadata_relation(index) : InvalidOid, matches, visit, snapshot);
}

pg::Match int_is(AttrNumber attnum, int32 value) { return {attnum, F_INT4EQ, Int32GetDatum(value)}; }

const char* as_text(Datum value) { return TextDatumGetCString(value); }

NodeInfo node_in(const pg::Row& row) {
  NodeInfo node{.id = DatumGetInt32(row[kNodeId].value),
                .host = pg::join(row.elements(kNodeHosts), ",", as_text),
                .port = pg::join(row.elements(kNodePorts), ",",
                                 [](Datum port) { return pg::to_text(DatumGetInt32(port)); }),
                .takes_shards = DatumGetBool(row[kNodeTakesShards].value),
                .labels = pg::map_to_span(row.elements(kNodeLabels), as_text)};
  if (*node.port == '\0') {
    node.host = *ListenAddresses != '\0' ? "localhost" : socket_directory();
    node.port = pg::to_text(PostPortNumber);
  }
  return node;
}

void read_shards(Group& group, Snapshot snapshot) {
  auto& shards = *pg::make<pg::Vector<core::Shard>>();
  auto& owners = *pg::make<pg::Vector<NodeId>>();
  auto& pinned = *pg::make<pg::Vector<ShardId>>();
  const auto add = [&](const pg::Row& row) {
    const core::Shard& shard =
        shards.emplace_back(core::Shard{.id = DatumGetInt64(row[kShardId].value),
                                        .first = static_cast<Token>(DatumGetInt64(row[kShardFirst].value)),
                                        .last = static_cast<Token>(DatumGetInt64(row[kShardLast].value)),
                                        .owner = DatumGetInt32(row[kShardNode].value)});
    const auto place = std::lower_bound(owners.begin(), owners.end(), shard.owner);
    if (place == owners.end() || *place != shard.owner) owners.insert(place, shard.owner);
    if (DatumGetBool(row[kShardPinned].value)) pinned.push_back(shard.id);
  };
  scan_metadata("catalog_shard", "catalog_shard_pkey", {int_is(kShardGroup, group.id)}, add, snapshot);
  std::sort(shards.begin(), shards.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  if (shards.empty() || shards.back().last != std::numeric_limits<Token>::max()) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("the shards of colocation group %d do not cover every token", group.id));
  }
  group.map = {shards};
  group.nodes = owners;
  group.pinned = pinned;
}

List* table_oids(const char* index, std::initializer_list<pg::Match> matches, int limit = INT_MAX) {
  List* tables = NIL;
  scan_metadata("catalog_table", index, matches, [&](const pg::Row& row) {
    tables = lappend_oid(tables, DatumGetObjectId(row[kTableName].value));
    return list_length(tables) < limit;
  });
  list_sort(tables, list_oid_cmp);
  return tables;
}

}  // namespace

Oid metadata_relation(const char* name) {
  return get_relname_relid(name, get_namespace_oid("colocate", true));
}

const char* socket_directory() {
  return pnstrdup(Unix_socket_directories, strcspn(Unix_socket_directories, ","));
}

NodeId read_this_node() {
  NodeId id = kHomeNode;
  scan_metadata("catalog_self", nullptr, {},
                [&](const pg::Row& row) { id = DatumGetInt32(row[kNodeId].value); });
  return id;
}

pg::Vector<NodeInfo> read_nodes() {
  pg::Vector<NodeInfo> nodes;
  scan_metadata("catalog_node", nullptr, {}, [&](const pg::Row& row) { nodes.push_back(node_in(row)); });
  std::sort(nodes.begin(), nodes.end(), [](const auto& a, const auto& b) { return a.id < b.id; });
  if (nodes.size() == 1) nodes.front().takes_shards = true;
  return nodes;
}

std::optional<Zone> read_zone(const char* name) {
  std::optional<Zone> zone;
  scan_metadata(
      "catalog_zone", nullptr, {{kZoneName, F_TEXTEQ, CStringGetTextDatum(name)}}, [&](const pg::Row& row) {
        const NullableDatum replicas = row[kZoneReplicas];
        zone = Zone{.name = row.string(kZoneName),
                    .shard_count = DatumGetInt32(row[kZoneShardCount].value),
                    .labels = pg::map_to_span(row.elements(kZoneLabels), as_text),
                    .replicas = replicas.isnull ? std::nullopt : std::optional(DatumGetInt32(replicas.value)),
                    .tablespace = row.string(kZoneTablespace)};
      });
  return zone;
}

pg::Vector<GroupId> read_group_ids() {
  pg::Vector<GroupId> ids;
  scan_metadata("catalog_group", nullptr, {}, [&](const pg::Row& row) {
    if (const GroupId id = DatumGetInt32(row[kGroupId].value); id != kHomeGroup) ids.push_back(id);
  });
  std::sort(ids.begin(), ids.end());
  return ids;
}

const Group* read_group(GroupId id, Snapshot snapshot) {
  // One snapshot for both tables, or the epoch might belong to another map.
  snapshot = RegisterSnapshot(snapshot ? snapshot : GetCatalogSnapshot(metadata_relation("catalog_group")));
  Group* group = nullptr;
  const auto found = [&](const pg::Row& row) {
    group = pg::make<Group>(Group{.id = id,
                                  .epoch = DatumGetInt64(row[kGroupEpoch].value),
                                  .open = DatumGetBool(row[kGroupOpen].value),
                                  .zone = row.string(kGroupZone),
                                  .shard_count = DatumGetInt32(row[kGroupShardCount].value)});
    group->name = pg::value_text(UUIDOID, row[kGroupName]);
  };
  scan_metadata("catalog_group", "catalog_group_pkey", {int_is(kGroupId, id)}, found, snapshot);
  if (group) read_shards(*group, snapshot);
  UnregisterSnapshot(snapshot);
  return group;
}

std::optional<Placement> read_placement(Oid relid, Snapshot snapshot) {
  std::optional<Placement> placement;
  const auto found = [&](const pg::Row& row) {
    const GroupId group = DatumGetInt32(row[kTableGroup].value);
    placement = Placement{
        .kind = group == kHomeGroup ? TableKind::reference : TableKind::distributed,
        .group = group,
        .key = pg::map_to_span(row.elements(kTableKey), [](Datum column) { return DatumGetInt16(column); }),
        .pending = DatumGetBool(row[kTablePending].value),
        .zone = row.string(kTableZone)};
  };
  scan_metadata("catalog_table", "catalog_table_pkey", {pg::oid_is(kTableName, relid)}, found, snapshot);
  return placement;
}

List* tables_in(GroupId group, int limit) {
  return table_oids("catalog_table_group_id_idx", {int_is(kTableGroup, group)}, limit);
}

List* placed_tables() { return table_oids(nullptr, {}); }

List* parents_of(Oid relid, Snapshot snapshot) {
  List* parents = NIL;
  pg::scan(
      InheritsRelationId, InheritsRelidSeqnoIndexId, {pg::oid_is(Anum_pg_inherits_inhrelid, relid)},
      [&](const pg::Row& row) { parents = lappend_oid(parents, row.as<FormData_pg_inherits>().inhparent); },
      snapshot);
  return parents;
}

void remember_table(Oid relid, const Placement& placement) {
  forget_table(relid);
  pg::Vector<Datum> key;
  for (AttrNumber column : placement.key) key.push_back(Int16GetDatum(column));
  std::array values{ObjectIdGetDatum(relid), Int32GetDatum(placement.group),
                    PointerGetDatum(construct_array(key.data(), static_cast<int>(key.size()), INT2OID,
                                                    sizeof(int16), true, TYPALIGN_SHORT)),
                    BoolGetDatum(placement.pending), Datum{0}};
  std::array<bool, values.size()> nulls{};
  nulls[kTableZone - 1] = true;
  Relation rows = table_open(metadata_relation("catalog_table"), RowExclusiveLock);
  CatalogTupleInsert(rows, heap_form_tuple(RelationGetDescr(rows), values.data(), nulls.data()));
  table_close(rows, NoLock);
}

void forget_table(Oid relid) {
  scan_metadata("catalog_table", "catalog_table_pkey", {pg::oid_is(kTableName, relid)},
                [](const pg::Row& row) {
                  LockRelation(row.relation, RowExclusiveLock);
                  simple_heap_delete(row.relation, &row.tuple->t_self);
                });
}

}  // namespace colocate::catalog
