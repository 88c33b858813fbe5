// ANALYZE over a sample that the caller supplies. PostgreSQL's own can only read the table's local pages.
#pragma once

#include "colocate/pg/memory.hpp"

struct VacAttrStats;

namespace colocate::pg {

// Whether ANALYZE would process the table for the current user.
bool may_analyze(Oid table);

// Records the size in pg_class.
void set_table_size(Relation table, double rows, double pages);

// The statistics of one column of `sample`, as a row of pg_statistic; null if there are none.
HeapTuple column_statistics(TupleDesc columns, AttrNumber column, int target, std::span<HeapTuple> sample,
                            double total_rows);

// Lives in the memory context that is current when it is made.
class ColumnAnalysis {
 public:
  // `names` lists the columns, or is empty for all.
  ColumnAnalysis(Relation table, const List* names);

  int rows_wanted() const;

  // Computes and stores the statistics of the columns, and the table's extended statistics.
  void store(std::span<HeapTuple> sample, double total_rows);

 private:
  Relation table_;
  Vector<VacAttrStats*> columns_;
};

}  // namespace colocate::pg
