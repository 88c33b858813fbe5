// Which keys and constraints a placement allows. Each node checks constraints over its own rows, so they must
// be ones that a single node can decide.
#pragma once

#include "colocate/catalog/rows.hpp"

namespace colocate::ddl {

// The placement in force, with the table's own column numbers. A pending table is on the home node.
catalog::Placement placement_now(Oid relid);

// `placement` of `root` with the column numbers of its partition or child `member`.
catalog::Placement for_member(Oid root, Oid member, catalog::Placement placement);

// Whether equal values of the two keys have equal tokens.
bool hash_alike(Oid relid, std::span<const AttrNumber> key, Oid other, std::span<const AttrNumber> other_key);

// The parent's placement, in the child's column numbers.
catalog::Placement inherited_placement(Oid parent, Oid child);

// Raises an error, with the corrected SQL in its hint, unless the table, its partitions and its inheritance
// children can be placed so: the key's types hash, and every primary, unique and exclusion key includes it.
// Foreign keys are not looked at.
void check_keys(Oid relid, const catalog::Placement& placement);

struct ForeignKey {
  Oid constraint;
  Oid from;  // the referencing table
  Oid to;
  std::span<const AttrNumber> from_columns;
  std::span<const AttrNumber> to_columns;
};

// The foreign keys from and to this very table, leaving out those that partitions inherit.
pg::Vector<ForeignKey> foreign_keys_of(Oid relid);

// Whether a row and the row it references are always on the same node, with the tables placed so.
bool holds_on_one_node(const ForeignKey& key, const catalog::Placement& from, const catalog::Placement& to);

// Raises an error with the cause and the fix unless holds_on_one_node.
void check_foreign_key(const ForeignKey& key, const catalog::Placement& from, const catalog::Placement& to);

// The same rules, for an index or a constraint that DDL has just put in the catalog.
void check_new_index(Oid index);
void check_new_constraint(Oid constraint);

}  // namespace colocate::ddl
