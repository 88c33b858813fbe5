// What a coordinator knows about tables whose rows are on other nodes.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::executor {

struct TableSize {
  double rows;
  double pages;
};

// Call once VACUUM or ANALYZE has run on every node. Gives this node the whole tables' row counts and, for
// ANALYZE, their column statistics.
void gather_statistics(const VacuumStmt* command);

// Building an index records the size of this node's own rows. Made before a command that may do so, this puts
// the whole table's size back afterwards.
class RecordedSizes {
 public:
  explicit RecordedSizes(const Node* command);
  void restore() const;

 private:
  pg::Vector<std::pair<Oid, TableSize>> sizes_;
};

}  // namespace colocate::executor
