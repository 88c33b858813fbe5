// Planning a new placement for a table. Tables that foreign keys tie to it move with it, and one whose
// neighbours cannot follow yet is left pending.
#pragma once

#include "colocate/relocate/groups.hpp"

namespace colocate::relocate {

// Raises an error unless the current user owns the table.
void check_owner(Oid relid);

// Raises an error unless this is a table that the current user may place.
void check_placeable(Oid relid);

// The columns in "a" or "a, b". None for null.
std::span<const AttrNumber> parse_key(Oid relid, const char* columns);

Relocation plan_distribute(Oid relid, std::span<const AttrNumber> key, const GroupWish& wish);
Relocation plan_reference(Oid relid);
Relocation plan_undistribute(Oid relid, bool cascade);

// What is not given stays as it is.
struct Alteration {
  std::optional<std::span<const AttrNumber>> key;
  std::optional<int> shard_count;
  std::optional<GroupWish> group;
  std::optional<bool> whole_group;  // whether the shard count is for the table's whole group
};

Relocation plan_alter(Oid relid, const Alteration& alteration);

// Raises an error if DDL since the planning has added a key or foreign key that rules the relocation out.
void check_still_possible(const Relocation& relocation);

// Tells the user about the tables that `relocation` leaves pending.
void report_pending(const Relocation& relocation);

}  // namespace colocate::relocate
