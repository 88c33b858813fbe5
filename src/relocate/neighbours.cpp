#include "colocate/relocate/neighbours.hpp"

#include "colocate/ddl/key_rules.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"

namespace colocate::relocate {
namespace {

using catalog::Placement;
using catalog::TableKind;
using ddl::for_member;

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

}  // namespace

Relocation with_neighbours(Relocation relocation) {
  Outcome outcome(relocation.tables);
  const Oid named = relocation.tables.front().relid;
  add_followers(outcome);
  for (const TableChange& change : outcome.changes()) ddl::check_keys(change.relid, change.to);
  add_pending_neighbours(outcome);
  refuse_hopeless_links(outcome, named);
  settle(outcome);

  relocation.tables.clear();
  for (const TableChange& change : outcome.changes()) {
    if (change.to == catalog::read_placement(change.relid).value_or(Placement{})) continue;
    ddl::check_keys(change.relid, change.to);  // a pending table may have gained an index
    relocation.tables.push_back(change);
  }
  return relocation;
}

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
