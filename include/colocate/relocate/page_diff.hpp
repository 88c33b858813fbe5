// The row versions on a heap page that one snapshot sees and another does not.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::relocate {

// Keeps a page pinned from read() to the next read() or close().
class PageDiff {
 public:
  // A null snapshot sees nothing. Both must stay registered, which keeps their rows from being pruned.
  PageDiff(Relation table, Snapshot seeing, Snapshot not_seeing, Snapshot newest);

  void read(BlockNumber block);

  // Null after the page's last row.
  TupleTableSlot* next();

  // Whether a transaction that the newest snapshot does not see has written to the page. Its commit leaves
  // no further trace there, so the page must be read again in the next round.
  bool unsettled() const { return unsettled_; }

  void close();

 private:
  bool is_unsettled(HeapTupleHeader row) const;

  Relation table_;
  Snapshot seeing_;
  Snapshot not_seeing_;
  Snapshot newest_;
  BufferAccessStrategy strategy_;
  TupleTableSlot* slot_;
  Buffer buffer_ = InvalidBuffer;
  pg::Vector<HeapTupleData> rows_;
  size_t position_ = 0;
  bool unsettled_ = false;
};

}  // namespace colocate::relocate
