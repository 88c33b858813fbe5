// The rows of a started fragment, from all its nodes.
#pragma once

#include "colocate/executor/dispatch.hpp"

extern "C" {
#include "lib/binaryheap.h"
#include "utils/sortsupport.h"
}

namespace colocate::executor {

// Holds one chunk, or when merging one for each node.
class FragmentRows {
 public:
  // `order` is Scan::order. `slot` is a virtual slot with the fragment's columns.
  FragmentRows(Dispatch& dispatch, const List* order, TupleTableSlot* slot);

  // A virtual slot, valid until the next call; null at the end.
  TupleTableSlot* next();

 private:
  struct Stream {
    remote::RowCodec codec;
    TupleTableSlot* row;
    remote::Reader chunk{};
  };

  bool advance(size_t index);
  TupleTableSlot* next_merged();
  int compare(const Stream& a, const Stream& b);

  Dispatch& dispatch_;
  pg::Vector<Stream> streams_;
  pg::Vector<SortSupportData> sort_keys_;  // empty unless merging
  binaryheap* heap_ = nullptr;             // of the indexes of the streams that have a row
  bool started_ = false;
};

}  // namespace colocate::executor
