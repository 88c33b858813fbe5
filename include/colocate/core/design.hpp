// The placement that a schema's foreign keys call for. The check reports how the schema differs from it, and
// the plan closes the gap.
#pragma once

#include <optional>

#include "colocate/core/schema.hpp"

namespace colocate::core::design {

struct Target {
  Placement placement = Placement::home;
  Columns key;
  // Tables with one anchor hold the same tenants, and belong in the anchor's group.
  TableId anchor = 0;
  // The foreign keys through which a row that lacks its key finds it, the best first.
  std::vector<size_t> sources;
  std::vector<TableId> needed_by;  // of a reference table: the placed tables that reference it

  bool keyed() const { return placement == Placement::distributed; }
};

// How a foreign key relates to the distribution keys at its two ends.
enum class Fit {
  unkeyed,  // one end has no key
  holds,    // it pairs the keys
  widens,   // it would, with the keys added
  crosses,  // it can name a row of another tenant
};

struct Design {
  Schema schema;  // with the key columns that must be added
  std::vector<Target> targets;
  std::vector<TableId> keyed;       // each after its anchor and its sources
  std::vector<TableId> references;  // parents first, where there is no cycle

  Fit fit(TableId child, const ForeignKey& key) const;
  bool lacks_key(TableId table) const;
  // Whether the index enforces something that one node cannot check.
  bool blocks(TableId table, const Index& index) const;
  // Whether the table already has the placement and group of its target, or has asked for them.
  bool declared(TableId table) const;
};

// Tables that have a key keep it, and pass it to all that reference them. So does `root`, by its primary key.
// With neither, the root is the table whose primary key the most tables reference. Throws
// std::invalid_argument if `root` has no key of either kind.
Design derive(Schema schema, std::optional<TableId> root);

const Index* primary_key(const Table& table);
bool contains(const Columns& columns, size_t column);

// Whether an index begins with `columns`, in any order.
bool is_indexed(const Table& table, const Columns& columns);

}  // namespace colocate::core::design
