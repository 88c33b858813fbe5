// Where the rows of a range-table entry are, as seen from this backend.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/plan.hpp"
#include "colocate/pg/query.hpp"

namespace colocate::planner {

enum class Site {
  everywhere,   // any node can produce all the rows
  coordinator,  // only this backend can
  nodes,        // each row is on one node of a group
};

struct Placement {
  Site site;
  GroupId group = catalog::kHomeGroup;
  std::span<const catalog::KeyColumn> key;  // empty when the group is one node
};

// Marks a subquery entry whose rows are produced in one place and used in another. The subquery refers to no
// outer column. Its consumer decides what the move is: a fragment scan if that runs on the coordinator, an
// input if it runs on nodes.
struct Move : pg::PlanData<Move> {
  static constexpr char kName[] = "colocate_move";
  static constexpr int kMaxKeyColumns = INDEX_MAX_KEYS;

  Site source;
  GroupId source_group;
  List* order;  // SortGroupClause by output column: the nodes' rows are merged
  bool sets_tag;
  bool per_row;

  // Rows go to the owner, in `group`, of these output columns. Unless `placed`, every node gets every row.
  bool placed;
  GroupId group;
  int key_width;
  std::array<catalog::KeyColumn, kMaxKeyColumns> key;

  executor::Strategy strategy;
  double rows;
  double bytes;

  void copy_children() { order = pg::copy(order); }
};

Move* new_move(Site source, GroupId source_group);
Move* move_of(const RangeTblEntry* entry);  // or null
void set_move(RangeTblEntry* entry, Move* move);

// Whether the entry has a placement of its own, and is not just the query or expression inside it.
bool is_leaf(const RangeTblEntry* entry);

// The placement of a leaf. A reference table that is written or locked is its home-node copy.
Placement placement_of(const Query* query, int index);

// Whether the query reads or writes anything, at any level, that is not whole on this node.
bool reaches_other_rows(const Query* query);

// The catalog's entry for a table, unless placements are being imagined.
const catalog::Table& table_of(Oid relid);

using ImaginedTables = std::function<const catalog::Table&(Oid)>;
void imagine_tables(const ImaginedTables* tables);  // null ends it

}  // namespace colocate::planner
