#include "colocate/relocate/shard_plans.hpp"

#include "colocate/core/balance.hpp"
#include "colocate/core/shard_layout.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/relocate/estimate.hpp"
#include "colocate/relocate/groups.hpp"

namespace colocate::relocate {
namespace {

constexpr double kSizeThreshold = 0.1;

// Keeps empty shards spread too.
constexpr double kLeastShardBytes = 64 * 1024;

Relocation with_shards(const catalog::Group& group, std::span<const core::Shard> shards) {
  check_group_owner(group.id);
  Relocation relocation{.group = unchanged(group)};
  relocation.group->shards = shards;
  return relocation;
}

void refuse_if_pinned(const catalog::Group& group, ShardId id) {
  if (!contains(group.pinned, id)) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("shard %s is pinned", pg::to_text(id)),
          errhint("Release it with colocate.unpin_shard, or move it with colocate.move_shard."));
}

pg::HashMap<ShardId, double> shard_sizes(GroupId group) {
  pg::HashMap<ShardId, double> sizes;
  for (Oid root : pg::each<Oid>(catalog::tables_in(group))) {
    if (catalog::table(root).kind != catalog::TableKind::distributed) continue;
    for (Oid member : pg::each<Oid>(find_all_inheritors(root, AccessShareLock, nullptr))) {
      if (get_rel_relkind(member) != RELKIND_RELATION) continue;
      const Layout layout = layout_now(member);
      for (const Portion& portion : sample_rows({member, layout, layout}))
        sizes[portion.shard] += portion.bytes;
    }
  }
  return sizes;
}

void add_loads(const catalog::Group& group, const RebalanceWish& wish, pg::Vector<core::ShardLoad>& loads) {
  const bool wanted = !OidIsValid(wish.table) || group_of(wish.table).id == group.id;
  auto sizes = wish.by_size ? shard_sizes(group.id) : pg::HashMap<ShardId, double>{};
  for (const core::Shard& shard : group.map.shards) {
    if (shard.owner == wish.drained) refuse_if_pinned(group, shard.id);
    const bool fixed = !wanted || contains(group.pinned, shard.id) || contains(wish.excluded, shard.id) ||
                       wish.drained.value_or(shard.owner) != shard.owner;
    loads.push_back({group.id, shard.id, shard.owner, sizes[shard.id] + kLeastShardBytes, fixed});
  }
}

// Balances the groups of one zone, which share their eligible nodes.
std::span<const core::ShardMove> balance(std::span<const catalog::Group* const> groups,
                                         const RebalanceWish& wish, size_t max_moves) {
  pg::Vector<core::ShardLoad> loads;
  for (const catalog::Group* group : groups) add_loads(*group, wish, loads);
  const pg::Vector<NodeId> nodes = eligible_nodes(groups.front()->zone, wish.drained);
  const core::BalanceRules rules{nodes, wish.threshold.value_or(wish.by_size ? kSizeThreshold : 0),
                                 wish.drain_only || wish.drained, max_moves};
  return keep(core::plan_balance(loads, rules));
}

}  // namespace

Steps plan_rebalance(const RebalanceWish& wish) {
  if (OidIsValid(wish.table)) group_of(wish.table);
  pg::HashMap<std::string_view, pg::Vector<const catalog::Group*>> zones;
  for (const GroupId id : catalog::read_group_ids()) {
    const catalog::Group* group = catalog::read_group(id);
    if (group && catalog::tables_in(id, 1) != NIL) zones[group->zone ? group->zone : ""].push_back(group);
  }
  Steps steps;
  if (wish.drained) steps.push_back({.closed_node = catalog::node(*wish.drained).id});
  size_t moves_left = wish.max_moves;
  for (const auto& [zone, groups] : zones) {
    const std::span<const core::ShardMove> moves = balance(groups, wish, moves_left);
    moves_left -= moves.size();
    for (const catalog::Group* group : groups) {
      auto& shards = *pg::make<pg::Vector<core::Shard>>();
      shards.assign(group->map.shards.begin(), group->map.shards.end());
      for (const core::ShardMove& move : moves) {
        if (move.group == group->id) std::ranges::find(shards, move.shard, &core::Shard::id)->owner = move.to;
      }
      if (!std::ranges::equal(shards, group->map.shards)) steps.push_back(with_shards(*group, shards));
    }
  }
  return steps;
}

ShardInGroup find_shard(ShardId id) {
  for (const GroupId group_id : catalog::read_group_ids()) {
    const catalog::Group* group = catalog::read_group(group_id);
    if (group == nullptr) continue;
    const auto found = std::ranges::find(group->map.shards, id, &core::Shard::id);
    if (found != group->map.shards.end()) return {*group, *found};
  }
  ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("shard %s does not exist", pg::to_text(id)),
          errhint("The view colocate.shards lists the shards."));
  pg_unreachable();
}

void check_group_owner(GroupId group) {
  for (Oid relid : pg::each<Oid>(catalog::tables_in(group))) check_owner(relid);
}

const catalog::Group& group_of(Oid relid) {
  const std::optional<catalog::Placement> placement = catalog::read_placement(root_of(relid));
  if (!placement || placement->kind != catalog::TableKind::distributed) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table \"%s\" is not distributed", pg::visible_name(relid)),
            errhint("Distribute it with create_distributed_table."));
  }
  return catalog::group(placement->group);
}

Relocation plan_move(ShardId id, NodeId target, bool pin) {
  const auto [group, shard] = find_shard(id);
  const NodeId owner = catalog::node(target).id;
  Relocation relocation = with_shards(group, keep(core::carve(group.map, shard.first, shard.last, owner)));
  if (pin) relocation.group->pins = keep(std::array{shard.first});
  return relocation;
}

Relocation plan_split(ShardId id, int parts) {
  const auto [group, shard] = find_shard(id);
  refuse_if_pinned(group, id);
  check_shard_count(parts);
  if (parts < 2 || shard.last - shard.first < static_cast<Token>(parts - 1)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("shard %s cannot be split into %d parts", pg::to_text(id), parts),
            errdetail("It takes at least two parts, with at least one token each."));
  }
  return with_shards(group, keep(core::split(group.map, shard, parts)));
}

Relocation plan_merge(std::span<const ShardId> ids) {
  const catalog::Group& group = find_shard(ids.empty() ? core::kNewShard : ids.front()).group;
  const auto listed = [&](const core::Shard& shard) { return contains(ids, shard.id); };
  const auto first = std::ranges::find_if(group.map.shards, listed);
  const auto end = std::find_if_not(first, group.map.shards.end(), listed);
  if (end - first != std::ssize(ids)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("only neighbouring shards of one colocation group can be merged"),
            errhint("Order colocate.shards by group_id and first_token, and list each shard once."));
  }
  for (const ShardId id : ids) refuse_if_pinned(group, id);
  const Token last = std::prev(end)->last;
  const NodeId owner = core::main_owner(group.map, first->first, last);
  return with_shards(group, keep(core::carve(group.map, first->first, last, owner)));
}

Relocation plan_isolate(const catalog::Group& group, Token token, std::optional<NodeId> node) {
  const core::Shard& shard = group.map.shard_of(token);
  if (shard.first != shard.last) refuse_if_pinned(group, shard.id);
  const NodeId owner = catalog::node(node.value_or(shard.owner)).id;
  Relocation relocation = with_shards(group, keep(core::carve(group.map, token, token, owner)));
  if (node) relocation.group->pins = keep(std::array{token});
  return relocation;
}

Relocation plan_restore(const catalog::Group& group, const DumpedMap& map) {
  const auto is_token = [](int64 value) { return std::in_range<Token>(value); };
  if (map.first_tokens.empty() || map.first_tokens.front() != 0 || !is_token(map.first_tokens.back()) ||
      std::ranges::adjacent_find(map.first_tokens, std::greater_equal{}) != map.first_tokens.end() ||
      map.pinned_tokens.size() != map.pinned_nodes.size() ||
      !std::ranges::all_of(map.pinned_tokens, is_token)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("this is not a placement label"),
            errdetail("Its shards do not cover every token once."),
            errhint("Use the distribution functions."));
  }
  const auto as_token = [](int64 value) { return static_cast<Token>(value); };
  const pg::Vector<NodeId> nodes = eligible_nodes(group.zone);
  // A group with fewer shards than there are nodes has been given the least loaded.
  const std::span<const NodeId> owners = map.first_tokens.size() <= group.nodes.size() ? group.nodes : nodes;
  const auto spread = keep(core::spread_shards(pg::map_to_span(map.first_tokens, as_token), owners));
  auto& shards = *pg::make<pg::Vector<core::Shard>>(spread.begin(), spread.end());
  const std::span<const Token> pins = pg::map_to_span(map.pinned_tokens, as_token);
  for (size_t i = 0; i < pins.size(); ++i) {
    const auto wanted = static_cast<NodeId>(map.pinned_nodes[i]);
    shards[&core::PlacementMap{spread}.shard_of(pins[i]) - spread.data()].owner =
        contains(nodes, wanted) ? wanted : nodes[static_cast<size_t>(wanted) % nodes.size()];
  }
  Relocation relocation = with_shards(group, shards);
  relocation.group->pins = pins;
  return relocation;
}

GroupChange resharded(const catalog::Group& group, int count) {
  check_shard_count(count);
  GroupChange change = unchanged(group);
  change.shard_count = count;
  change.shards = keep(core::reshard(group.map, count, group.pinned));
  // A group that had too few shards to use all the nodes is now spread over them.
  const pg::Vector<NodeId> nodes = eligible_nodes(group.zone);
  if (group.map.shards.size() < nodes.size() && count > group.shard_count && group.pinned.empty()) {
    change.shards = keep(core::even_shards(count, nodes));
  }
  return change;
}

}  // namespace colocate::relocate
