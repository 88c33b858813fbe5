// Choosing the colocation group for a table.
#pragma once

#include "colocate/relocate/relocation.hpp"

namespace colocate::relocate {

extern int default_shard_count;

struct GroupWish {
  enum class With : uint8 { any, none, table };
  With with = With::any;
  Oid table = InvalidOid;
  std::optional<int> shard_count;
  const char* zone = nullptr;
};

// The group for `relid` under `key`. If it is kNewGroup, `relocation` gets the change that creates it.
GroupId choose_group(Oid relid, std::span<const AttrNumber> key, const GroupWish& wish,
                     Relocation& relocation);

// The nodes that may hold shards of a zone, or of no zone. Raises an error if there is none.
pg::Vector<NodeId> eligible_nodes(const char* zone, std::optional<NodeId> except = std::nullopt);

void check_shard_count(int count);
void refuse_shards_without_key();

// Copies what `core` has planned into the current memory context.
template <class Items>
auto keep(const Items& items) {
  using Item = typename Items::value_type;
  void* copy = palloc_extended(items.size() * sizeof(Item), MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
  if (copy == nullptr) throw std::bad_alloc();
  std::ranges::copy(items, static_cast<Item*>(copy));
  return std::span<const Item>(static_cast<Item*>(copy), items.size());
}

}  // namespace colocate::relocate
