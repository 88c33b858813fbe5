#include "colocate/relocate/relocation.hpp"

#include "colocate/catalog/store.hpp"
#include "colocate/core/shard_layout.hpp"
#include "colocate/ddl/key_rules.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/relocate/calls.hpp"

namespace colocate::relocate {
namespace {

using catalog::Placement;
using catalog::TableKind;

List* members_of(Oid relid) { return find_all_inheritors(relid, NoLock, nullptr); }

// The tables whose placement or map changes, with the placement that they then have in force.
pg::Vector<TableChange> affected(const Relocation& relocation) {
  pg::Vector<TableChange> tables;
  for (const TableChange& change : relocation.tables) {
    tables.push_back({change.relid, change.to.pending ? Placement{} : change.to});
  }
  const auto& group = relocation.group;
  if (!group || group->id == kNewGroup || core::same_owners(catalog::group(group->id).map, {group->shards})) {
    return tables;
  }
  for (Oid relid : pg::each<Oid>(catalog::tables_in(group->id))) {
    const Placement now = ddl::placement_now(relid);
    if (now.kind == TableKind::distributed &&
        std::ranges::find(tables, relid, &TableChange::relid) == tables.end()) {
      tables.push_back({relid, now});
    }
  }
  return tables;
}

Layout layout_after(const Relocation& relocation, const Placement& placement) {
  const bool remapped = relocation.group && relocation.group->id == placement.group;
  const auto shards = remapped ? relocation.group->shards : catalog::group(placement.group).map.shards;
  const bool copied = placement.kind == TableKind::reference;
  const Layout layout{
      placement.key, shards,
      pg::map_to_span(copied ? catalog::node_ids() : std::span<const NodeId>{}, std::identity{})};
  return layout.condensed();
}

uint64 digest_of(const catalog::Group& group) {
  uint64 digest = 0;
  for (const core::Shard& shard : group.map.shards)
    digest = hash_combine64(hash_combine64(digest, shard.id), shard.owner);
  for (const ShardId id : group.pinned) digest = hash_combine64(digest, id);
  return digest;
}

GroupId apply_group(const GroupChange& change) {
  GroupId id = change.id;
  if (id == kNewGroup) {
    id = catalog::create_group(change.shards, change.open, change.zone);
  } else {
    catalog::set_map(id, change.shards);
  }
  catalog::change_metadata(
      "UPDATE colocate.catalog_group SET shard_count = $2::int, zone_name = nullif($3::text, '') "
      "WHERE group_id = $1::int AND (shard_count, coalesce(zone_name, '')) <> ($2::int, $3::text)",
      {pg::to_text(id), pg::to_text(change.shard_count), change.zone ? change.zone : ""});
  const auto shard_of = [id](Token token) { return catalog::group(id).map.shard_of(token).id; };
  if (!change.pins.empty()) catalog::set_pinned(id, pg::map_to_span(change.pins, shard_of), true);
  return id;
}

void update_moves(List* relations, const char* assignments) {
  if (relations == NIL) return;
  pg::Vector<Datum> names;
  for (Oid relid : pg::each<Oid>(relations)) {
    if (get_rel_name(relid)) names.push_back(CStringGetTextDatum(pg::qualified_name(relid)));
  }
  const ArrayType* array =
      construct_array(names.data(), static_cast<int>(names.size()), TEXTOID, -1, false, TYPALIGN_INT);
  const char* tables = OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(array));
  catalog::change_metadata(
      "WITH dropped AS (DELETE FROM colocate.catalog_move WHERE table_name IN ("
      "  SELECT table_name FROM colocate.catalog_move "
      "  WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = table_name) FOR UPDATE SKIP LOCKED)) "
      "INSERT INTO colocate.catalog_move SELECT unnest($1::regclass[]) ON CONFLICT DO NOTHING",
      {tables});
  catalog::change_metadata(
      psprintf("UPDATE colocate.catalog_move SET %s WHERE table_name IN (SELECT unnest($1::regclass[]))",
               assignments),
      {tables});
}

}  // namespace

List* Relocation::relations() const {
  List* relations = NIL;
  for (const TableChange& change : affected(*this))
    relations = list_concat(relations, members_of(change.relid));
  list_sort(relations, list_oid_cmp);
  list_deduplicate_oid(relations);
  return relations;
}

pg::Vector<Transfer> Relocation::transfers() const {
  pg::Vector<Transfer> transfers;
  for (const TableChange& change : affected(*this)) {
    for (Oid member : pg::each<Oid>(members_of(change.relid))) {
      if (get_rel_relkind(member) != RELKIND_RELATION) continue;
      const Transfer transfer{member, layout_now(member).condensed(),
                              layout_after(*this, ddl::for_member(change.relid, member, change.to))};
      if (!nodes_where([&](NodeId node) { return transfer.sends(node) || transfer.loses(node); }).empty()) {
        transfers.push_back(transfer);
      }
    }
  }
  return transfers;
}

void Relocation::hold_metadata() const {
  catalog::hold_nodes();
  if (group && group->id != kNewGroup) catalog::lock_group(group->id, ExclusiveLock);
  for (const TableChange& change : tables) {
    if (change.to.group != kNewGroup) catalog::lock_group(change.to.group, ShareLock);
  }
}

bool Relocation::is_outdated() const {
  const catalog::Group* now = group && group->id != kNewGroup ? catalog::read_group(group->id) : nullptr;
  return now && digest_of(*now) != group->planned_from;
}

void Relocation::apply() const {
  if (closed_node) {
    catalog::change_metadata("UPDATE colocate.catalog_node SET takes_shards = false WHERE node_id = $1::int",
                             {pg::to_text(*closed_node)});
  }
  const GroupId changed_group = group ? apply_group(*group) : kNewGroup;
  pg::Vector<GroupId> left;
  for (const TableChange& change : tables) {
    if (const auto before = catalog::read_placement(change.relid)) left.push_back(before->group);
    Placement to = change.to;
    if (to.group == kNewGroup) to.group = changed_group;
    catalog::set_placement(change.relid, to);
  }
  for (const GroupId id : left) catalog::drop_group_if_empty(id);
}

GroupChange unchanged(const catalog::Group& group) {
  return {group.id,        pg::map_to_span(group.map.shards, std::identity{}), group.shard_count,
          group.open,      group.zone ? pstrdup(group.zone) : nullptr,         {},
          digest_of(group)};
}

void check_owner(Oid relid) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
  if (row == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", relid));
  }
  const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relowner;
  ReleaseSysCache(row);
  if (!has_privs_of_role(GetUserId(), owner))
    aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
}

Oid root_of(Oid relid) {
  while (!catalog::read_placement(relid)) {
    const List* parents = catalog::parents_of(relid);
    if (parents == NIL) break;
    relid = linitial_oid(parents);
  }
  return relid;
}

void put_relocation(remote::Writer& out, const Relocation& relocation) {
  out.put(relocation.closed_node);
  out.put(relocation.tables.size());
  for (const auto& [relid, to] : relocation.tables) {
    out.put(relid);
    out.put(to.kind);
    out.put(to.group);
    put_span(out, to.key);
    out.put(to.pending);
  }
  out.put(relocation.group.has_value());
  if (const auto& group = relocation.group) {
    out.put(group->id);
    put_span(out, group->shards);
    out.put(group->shard_count);
    out.put(group->open);
    out.put_text(group->zone ? group->zone : "");
    put_span(out, group->pins);
    out.put(group->planned_from);
  }
}

Relocation get_relocation(remote::Reader& in) {
  Relocation relocation{.closed_node = in.get<std::optional<NodeId>>()};
  for (auto count = in.get<size_t>(); count > 0; --count) {
    relocation.tables.push_back(
        {in.get<Oid>(), {in.get<TableKind>(), in.get<GroupId>(), get_span<AttrNumber>(in), in.get<bool>()}});
  }
  if (in.get<bool>()) {
    relocation.group = {in.get<GroupId>(),      get_span<core::Shard>(in), in.get<int>(),   in.get<bool>(),
                        pstrdup(in.get_text()), get_span<Token>(in),       in.get<uint64>()};
    if (*relocation.group->zone == '\0') relocation.group->zone = nullptr;
  }
  return relocation;
}

void mark_moving(List* relations, int64 attempt) {
  update_moves(relations, psprintf("moving = true, attempt = %s", pg::to_text(attempt)));
}

void mark_at_rest(List* relations) {
  update_moves(relations, "moving = false, attempt = 0, swept = colocate.own_transaction()");
}

void mark_switched(List* relations) { update_moves(relations, "switched = colocate.own_transaction()"); }

}  // namespace colocate::relocate
