// Counts and checksums of rows, the same on every node and in any order.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::relocate {

struct Tally {
  int64 rows = 0;
  uint64 checksum = 0;

  void add(uint64 row_hash) { *this += {1, row_hash}; }
  void remove(uint64 row_hash) { *this += {-1, -row_hash}; }
  void operator+=(const Tally& other) {
    rows += other.rows;
    checksum += other.checksum;
  }
  bool operator==(const Tally&) const = default;
};

// Hashes all of a row's values, however they are stored. Allocates in the current memory context.
class RowHasher {
 public:
  explicit RowHasher(TupleDesc columns);

  uint64 hash(TupleTableSlot* row);

 private:
  struct Column {
    int index;
    int16 length;
    bool by_value;
    FmgrInfo* output;  // for types whose bytes differ between nodes
  };

  static uint64 hash_value(const Column& column, Datum value);

  pg::Vector<Column> columns_;
};

// Raises an error unless what left a table's old owners is what its new owners have.
void check_tallies(Oid relid, const Tally& left, const Tally& arrived);

}  // namespace colocate::relocate
