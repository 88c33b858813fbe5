#include "colocate/relocate/table_plans.hpp"

#include "colocate/ddl/key_rules.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/relocate/neighbours.hpp"
#include "colocate/relocate/shard_plans.hpp"

extern "C" {
#include "utils/varlena.h"
}

namespace colocate::relocate {
namespace {

using catalog::TableKind;

bool takes_group_along(Oid relid, const catalog::Group& group, std::optional<bool> wish) {
  if (list_length(catalog::tables_in(group.id, 2)) == 1) return true;
  if (!wish) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("\"%s\" shares its shards with other tables", get_rel_name(relid)),
        errhint(
            "Pass cascade_to_colocated => true to change them all, or false to take it out of the group."));
  }
  if (*wish) check_group_owner(group.id);
  return *wish;
}

AttrNumber find_column(Oid relid, const char* name) {
  const AttrNumber column = get_attnum(relid, name);
  if (column <= 0) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("column \"%s\" of relation \"%s\" does not exist", name, get_rel_name(relid)));
  }
  return column;
}

}  // namespace

void check_placeable(Oid relid) {
  check_owner(relid);
  const char kind = get_rel_relkind(relid);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a table", get_rel_name(relid)));
  }
  if (catalog::table(relid).kind == TableKind::session) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("\"%s\" cannot be placed on other nodes", get_rel_name(relid)),
            errdetail("Temporary tables and catalogs stay on the node where they are."),
            errhint("Use an ordinary table."));
  }
  if (const List* parents = catalog::parents_of(relid)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" has the placement of its parent", get_rel_name(relid)),
            errhint("Place \"%s\" instead.", get_rel_name(root_of(linitial_oid(parents)))));
  }
  for (Oid member : pg::each<Oid>(find_all_inheritors(relid, NoLock, nullptr))) {
    for (Oid parent : pg::each<Oid>(catalog::parents_of(member))) {
      if (root_of(parent) == relid) continue;
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("\"%s\" cannot be placed apart from \"%s\"", get_rel_name(relid), get_rel_name(parent)),
              errdetail("\"%s\" inherits from both.", get_rel_name(member)),
              errhint("Remove one of its parents with ALTER TABLE ... NO INHERIT."));
    }
  }
}

std::span<const AttrNumber> parse_key(Oid relid, const char* columns) {
  if (columns == nullptr) return {};
  List* names = NIL;
  if (get_attnum(relid, columns) > 0 || !SplitIdentifierString(pstrdup(columns), ',', &names) ||
      names == NIL) {
    names = pg::list_of(columns);
  }
  auto& key = *pg::make<pg::Vector<AttrNumber>>();
  for (const char* name : pg::each<const char>(names)) {
    const AttrNumber column = find_column(relid, name);
    if (contains(key, column)) {
      ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
              errmsg("column \"%s\" appears twice in the distribution key", name));
    }
    key.push_back(catalog::key_column(relid, column).attnum);
  }
  return key;
}

Relocation plan_distribute(Oid relid, std::span<const AttrNumber> key, const GroupWish& wish) {
  Relocation relocation;
  const GroupId group = choose_group(relid, key, wish, relocation);
  relocation.tables.push_back({relid, {TableKind::distributed, group, key}});
  return with_neighbours(std::move(relocation));
}

Relocation plan_reference(Oid relid) {
  return with_neighbours({.tables = {{relid, {TableKind::reference}}}});
}

Relocation plan_alter(Oid relid, const Alteration& alteration) {
  const catalog::Group& group = group_of(relid);
  const std::span<const AttrNumber> old_key = catalog::read_placement(relid).value().key;
  const std::span<const AttrNumber> key = alteration.key.value_or(old_key);
  const bool same_hash = ddl::hash_alike(relid, key, relid, old_key);
  const bool leaves = alteration.group && alteration.group->with == GroupWish::With::none;
  if (!same_hash || (alteration.group && !leaves)) {
    GroupWish wish = alteration.group.value_or(GroupWish{});
    wish.shard_count = alteration.shard_count;
    if (wish.with != GroupWish::With::table && !old_key.empty()) {
      wish.shard_count = alteration.shard_count.value_or(group.shard_count);
      wish.zone = group.zone;
    }
    return plan_distribute(relid, key, wish);
  }

  Relocation relocation{.tables = {{relid, {TableKind::distributed, group.id, key}}}};
  const bool reshards = alteration.shard_count.value_or(group.shard_count) != group.shard_count;
  if (reshards && key.empty()) refuse_shards_without_key();
  if (reshards || leaves)
    relocation.group = reshards ? resharded(group, *alteration.shard_count) : unchanged(group);
  if (leaves || (reshards && !takes_group_along(relid, group, alteration.whole_group))) {
    relocation.tables.front().to.group = relocation.group->id = kNewGroup;
    relocation.group->open = false;
    relocation.group->shards = pg::map_to_span(relocation.group->shards, [](core::Shard shard) {
      shard.id = core::kNewShard;
      return shard;
    });
  }
  return with_neighbours(std::move(relocation));
}

}  // namespace colocate::relocate
