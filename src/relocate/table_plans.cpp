#include "colocate/relocate/table_plans.hpp"

#include "colocate/ddl/key_rules.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/relocate/shard_plans.hpp"

extern "C" {
#include "utils/varlena.h"
}

namespace colocate::relocate {
namespace {

using catalog::Placement;
using catalog::TableKind;

// A foreign key of a table or of one of its partitions, with the roots at its ends.
struct Link {
  ddl::ForeignKey key;
  Oid from;
  Oid to;

  Oid other(Oid end) const { return end == from ? to : from; }
};

pg::Vector<Link> links_of(Oid root) {
  pg::Vector<Link> links;
  for (Oid member : pg::each<Oid>(find_all_inheritors(root, NoLock, nullptr))) {
    for (const ddl::ForeignKey& key : ddl::foreign_keys_of(member)) {
      links.push_back({key, root_of(key.from), root_of(key.to)});
    }
  }
  return links;
}

bool same_placement(const Placement& a, const Placement& b) {
  return a.kind == b.kind && a.group == b.group && std::ranges::equal(a.key, b.key) && a.pending == b.pending;
}

// The placements that tables would have after a relocation.
class Outcome {
 public:
  explicit Outcome(pg::Vector<TableChange> changes) : changes_(std::move(changes)) {}

  const pg::Vector<TableChange>& changes() const { return changes_; }
  bool includes(Oid relid) const { return find(relid) != nullptr; }
  void add(Oid relid, const Placement& placement) { changes_.push_back({relid, placement}); }
  void leave_pending(size_t index) { changes_[index].to.pending = true; }

  // Where the table has been told to live, though it may be pending.
  Placement intended(Oid relid) const {
    const TableChange* change = find(relid);
    return change ? change->to : catalog::read_placement(relid).value_or(Placement{});
  }

  Placement in_force(Oid relid) const {
    const Placement placement = intended(relid);
    return placement.pending ? Placement{} : placement;
  }

  bool holds(const Link& link) const {
    return ddl::holds_on_one_node(link.key, for_member(link.from, link.key.from, in_force(link.from)),
                                  for_member(link.to, link.key.to, in_force(link.to)));
  }

 private:
  const TableChange* find(Oid relid) const {
    const auto found = std::ranges::find(changes_, relid, &TableChange::relid);
    return found == changes_.end() ? nullptr : &*found;
  }

  pg::Vector<TableChange> changes_;
};

void check_link(const Link& link, const Placement& from, const Placement& to) {
  ddl::check_foreign_key(link.key, for_member(link.from, link.key.from, from),
                         for_member(link.to, link.key.to, to));
}

// The key that the other end of a link needs to stay beside `end`, if the link has columns for all of it.
std::optional<Placement> placement_across(const Link& link, Oid end, const Placement& placement) {
  const ddl::ForeignKey& key = link.key;
  const bool outward = end == link.from;
  const std::span<const AttrNumber> near = outward ? key.from_columns : key.to_columns;
  const std::span<const AttrNumber> far = outward ? key.to_columns : key.from_columns;
  Placement across = for_member(end, outward ? key.from : key.to, placement);
  if (!std::ranges::all_of(across.key, [&](AttrNumber column) { return contains(near, column); })) return {};
  across.key = pg::map_to_span(
      across.key, [&](AttrNumber column) { return far[std::ranges::find(near, column) - near.begin()]; });
  return for_member(outward ? key.to : key.from, link.other(end), across);
}

// Takes along the neighbours that were colocated with a table that changes its key or group.
void add_followers(Outcome& outcome) {
  for (size_t i = 0; i < outcome.changes().size(); ++i) {
    const TableChange change = outcome.changes()[i];
    const std::optional<Placement> before = catalog::read_placement(change.relid);
    if (!before || before->kind != TableKind::distributed || change.to.kind != TableKind::distributed)
      continue;
    for (const Link& link : links_of(change.relid)) {
      const Oid neighbour = link.other(change.relid);
      if (outcome.includes(neighbour) || outcome.intended(neighbour).group != before->group) continue;
      if (const auto across = placement_across(link, change.relid, change.to)) {
        check_owner(neighbour);
        outcome.add(neighbour, *across);
      }
    }
  }
}

// Supposes that all the pending tables within reach of foreign keys can now take their places.
void add_pending_neighbours(Outcome& outcome) {
  for (size_t i = 0; i < outcome.changes().size(); ++i) {
    const Oid relid = outcome.changes()[i].relid;
    for (const Link& link : links_of(relid)) {
      Placement placement = outcome.intended(link.other(relid));
      if (std::exchange(placement.pending, false)) outcome.add(link.other(relid), placement);
    }
  }
}

bool is_on_home_node(Oid relid) { return ddl::placement_now(relid).kind == TableKind::home; }

// Waiting does not help a foreign key whose two tables have both been given keys that it does not pair.
void refuse_hopeless_links(const Outcome& outcome, Oid relid) {
  for (const Link& link : links_of(relid)) {
    const Placement from = outcome.intended(link.from);
    Placement to = outcome.intended(link.to);
    if (from.kind == TableKind::home || to.kind == TableKind::home) continue;
    const bool both_can_wait = is_on_home_node(link.from) && is_on_home_node(link.to);
    if (both_can_wait && from.kind == to.kind) to.group = from.group;
    check_link(link, from, to);
  }
}

// DDL may give a home-node table a foreign key to a distributed one, which is then checked across nodes.
bool already_crosses_nodes(const Link& link, const Outcome& outcome) {
  return is_on_home_node(link.from) && !is_on_home_node(link.to) &&
         outcome.in_force(link.from).kind == TableKind::home &&
         ddl::placement_now(link.to).kind == outcome.in_force(link.to).kind;
}

// Leaves tables pending until every foreign key holds. A table that has left the home node cannot wait.
void settle(Outcome& outcome) {
  const auto links =
      pg::map_to_span(outcome.changes(), [](const auto& change) { return links_of(change.relid); });
  const auto first_broken = [&](size_t index) {
    const auto found = std::ranges::find_if(links[index], [&](const Link& link) {
      return !outcome.holds(link) && !already_crosses_nodes(link, outcome);
    });
    return found == links[index].end() ? nullptr : &*found;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = 0; i < links.size(); ++i) {
      const TableChange& change = outcome.changes()[i];
      if (change.to.pending || change.to.kind == TableKind::home || !is_on_home_node(change.relid) ||
          first_broken(i) == nullptr) {
        continue;
      }
      outcome.leave_pending(i);
      changed = true;
    }
  }
  for (size_t i = 0; i < links.size(); ++i) {
    if (outcome.changes()[i].to.pending) continue;
    if (const Link* link = first_broken(i)) {
      check_link(*link, outcome.in_force(link->from), outcome.in_force(link->to));
    }
  }
}

Relocation complete(Relocation relocation) {
  Outcome outcome(relocation.tables);
  const Oid named = relocation.tables.front().relid;
  add_followers(outcome);
  for (const TableChange& change : outcome.changes()) ddl::check_keys(change.relid, change.to);
  add_pending_neighbours(outcome);
  refuse_hopeless_links(outcome, named);
  settle(outcome);

  relocation.tables.clear();
  for (const TableChange& change : outcome.changes()) {
    if (same_placement(change.to, catalog::read_placement(change.relid).value_or(Placement{}))) continue;
    ddl::check_keys(change.relid, change.to);  // a pending table may have gained an index
    relocation.tables.push_back(change);
  }
  return relocation;
}

bool takes_group_along(Oid relid, const catalog::Group& group, std::optional<bool> wish) {
  if (list_length(catalog::tables_in(group.id)) == 1) return true;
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
  return complete(std::move(relocation));
}

Relocation plan_reference(Oid relid) { return complete({.tables = {{relid, {TableKind::reference}}}}); }

Relocation plan_undistribute(Oid relid, bool cascade) {
  Outcome outcome(pg::Vector<TableChange>{TableChange{relid, {}}});
  for (size_t i = 0; cascade && i < outcome.changes().size(); ++i) {
    const Oid member = outcome.changes()[i].relid;
    for (const Link& link : links_of(member)) {
      if (outcome.in_force(link.other(member)).kind == TableKind::home) continue;
      check_owner(link.other(member));
      outcome.add(link.other(member), {});
    }
  }
  for (const Link& link : links_of(relid)) {
    if (outcome.holds(link) || is_on_home_node(relid)) continue;
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("cannot undistribute \"%s\" alone", get_rel_name(relid)),
        errdetail("Foreign key \"%s\" ties it to \"%s\".", get_constraint_name(link.key.constraint),
                  get_rel_name(link.other(relid))),
        errhint(
            "Undistribute them together: SELECT undistribute_table(%s, cascade_via_foreign_keys => true);",
            quote_literal_cstr(pg::visible_name(relid))));
  }
  return {.tables = outcome.changes()};
}

Relocation plan_alter(Oid relid, const Alteration& alteration) {
  const catalog::Group& group = group_of(relid);
  const std::span<const AttrNumber> old_key = catalog::read_placement(relid).value().key;
  const std::span<const AttrNumber> key = alteration.key.value_or(old_key);
  const bool same_hash = hash_alike(relid, key, relid, old_key);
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
  return complete(std::move(relocation));
}

void check_still_possible(const Relocation& relocation) {
  const Outcome outcome(relocation.tables);
  for (const auto& [relid, to] : relocation.tables) {
    ddl::check_keys(relid, to);
    for (const Link& link : links_of(relid)) {
      if (!already_crosses_nodes(link, outcome))
        check_link(link, outcome.in_force(link.from), outcome.in_force(link.to));
    }
  }
}

void report_pending(const Relocation& relocation) {
  const Outcome outcome(relocation.tables);
  for (const auto& [relid, to] : relocation.tables) {
    if (!to.pending) continue;
    pg::Vector<Oid> neighbours;
    for (const Link& link : links_of(relid)) {
      const Oid neighbour = link.other(relid);
      const Placement theirs = outcome.intended(neighbour);
      const bool needs_nothing = link.to == relid ? to.kind == TableKind::reference
                                                  : outcome.in_force(neighbour).kind == TableKind::reference;
      if (neighbour == relid || needs_nothing || contains(neighbours, neighbour)) continue;
      neighbours.push_back(neighbour);
      if (theirs.kind != TableKind::distributed || to.kind != theirs.kind || theirs.group == to.group)
        continue;
      ereport(
          NOTICE,
          errmsg("\"%s\" is not in the colocation group of \"%s\"", get_rel_name(relid),
                 get_rel_name(neighbour)),
          errdetail("Foreign key \"%s\" needs them in one group.", get_constraint_name(link.key.constraint)),
          errhint("Run SELECT alter_distributed_table(%s, colocate_with => %s);",
                  quote_literal_cstr(pg::visible_name(relid)),
                  quote_literal_cstr(pg::visible_name(neighbour))));
    }
    ereport(NOTICE, errmsg("\"%s\" stays on the home node for now", get_rel_name(relid)),
            errdetail("It moves together with the tables that foreign keys tie it to: %s.",
                      pg::join(neighbours, ", ", pg::visible_name)),
            errhint("Distribute them by the foreign keys' columns, or make them reference tables."));
  }
}

}  // namespace colocate::relocate
