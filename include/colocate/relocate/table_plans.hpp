// Planning a new placement for a table.
#pragma once

#include "colocate/relocate/groups.hpp"

namespace colocate::relocate {

// Raises an error unless this is a table that the current user may place.
void check_placeable(Oid relid);

// The columns in "a" or "a, b". None for null.
std::span<const AttrNumber> parse_key(Oid relid, const char* columns);

Relocation plan_distribute(Oid relid, std::span<const AttrNumber> key, const GroupWish& wish);
Relocation plan_reference(Oid relid);

// What is not given stays as it is.
struct Alteration {
  std::optional<std::span<const AttrNumber>> key;
  std::optional<int> shard_count;
  std::optional<GroupWish> group;
  std::optional<bool> whole_group;  // whether the shard count is for the table's whole group
};

Relocation plan_alter(Oid relid, const Alteration& alteration);

}  // namespace colocate::relocate
