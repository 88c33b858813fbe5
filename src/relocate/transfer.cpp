#include "colocate/relocate/transfer.hpp"

#include "colocate/core/shard_layout.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/remote/portable_tree.hpp"

namespace colocate::relocate {
namespace {

// Whether `node` may own a row in `before` that another owns in `after`.
bool gives_away(const Layout& before, const Layout& after, NodeId node) {
  if (std::ranges::equal(before.key, after.key))
    return core::gives_away({before.shards}, {after.shards}, node);
  return before.owns_some(node) &&
         std::ranges::any_of(after.shards, [node](const core::Shard& shard) { return shard.owner != node; });
}

}  // namespace

Layout Layout::condensed() const {
  auto& runs = *pg::make<pg::Vector<core::Shard>>();
  for (const core::Shard& shard : shards) {
    if (runs.empty() || runs.back().owner != shard.owner) runs.push_back(shard);
    runs.back().last = shard.last;
  }
  return {key, runs, copies};
}

void put_layout(remote::Writer& out, const Layout& layout) {
  put_span(out, layout.key);
  put_span(out, layout.shards);
  put_span(out, layout.copies);
}

Layout get_layout(remote::Reader& in) {
  return {get_span<AttrNumber>(in), get_span<core::Shard>(in), get_span<NodeId>(in)};
}

bool Layout::has_copy(NodeId node) const { return contains(copies, node); }

bool Layout::owns_some(NodeId node) const {
  return std::ranges::any_of(shards, [node](const core::Shard& shard) { return shard.owner == node; });
}

bool Layout::holds_all(NodeId node) const {
  return has_copy(node) ||
         std::ranges::all_of(shards, [node](const core::Shard& shard) { return shard.owner == node; });
}

Layout layout_now(Oid relid) {
  const catalog::Table& table = catalog::table(relid);
  const bool copied = table.kind == catalog::TableKind::reference;
  return {pg::map_to_span(table.key, [](const catalog::KeyColumn& column) { return column.attnum; }),
          table.group->map.shards,
          pg::map_to_span(copied ? catalog::node_ids() : std::span<const NodeId>{}, std::identity{})};
}

bool Transfer::sends(NodeId node) const {
  if (!from.owns_some(node)) return false;
  if (to.copies.empty()) return from.copies.empty() && gives_away(from, to, node);
  return std::ranges::any_of(to.copies, [&](NodeId copy) { return copy != node && !from.has_copy(copy); });
}

bool Transfer::receives(NodeId node) const { return reversed().loses(node); }

bool Transfer::loses(NodeId node) const {
  return !to.holds_all(node) && (from.has_copy(node) || gives_away(from, to, node));
}

void put_transfer(remote::Writer& out, const Transfer& transfer) {
  remote::put_object(out, RelationRelationId, transfer.relid);
  put_layout(out, transfer.from);
  put_layout(out, transfer.to);
}

Transfer get_transfer(remote::Reader& in) {
  return {remote::get_object(in, RelationRelationId), get_layout(in), get_layout(in)};
}

RowLocator::RowLocator(Oid relid, const Layout& layout)
    : layout_(layout.condensed()), hasher_(pg::map_to_span(layout.key, [relid](AttrNumber column) {
        return catalog::key_column(relid, column);
      })) {}

}  // namespace colocate::relocate
