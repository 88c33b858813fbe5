// A table's storage and indexes, below the executor: no triggers, constraints or privileges apply.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::pg {

// Both need an ACCESS EXCLUSIVE lock, and roll back with the transaction.
void rebuild_indexes(Oid relid);
void empty_storage(Relation table);

IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int key_count);

bool is_heap(Oid relid);

// Whether this transaction has a lock on the relation, at least this strong.
bool is_locked_by_me(Oid relid, LOCKMODE mode = AccessShareLock);

// The other transactions, except autovacuum's, whose locks on the relations (OIDs) conflict with that mode.
Vector<VirtualTransactionId> lockers_of(List* relations, LOCKMODE conflicting);

// Calls `visit(slot)` on the rows that `snapshot` sees in the blocks from `first` up to `end`, in a memory
// context that is reset for each row.
template <class Visit>
void scan_rows(Relation table, Snapshot snapshot, Visit&& visit, BlockNumber first = 0,
               BlockNumber end = InvalidBlockNumber) {
  ItemPointerData from;
  ItemPointerData to;
  ItemPointerSet(&from, first, FirstOffsetNumber);
  ItemPointerSet(&to, end - 1, MaxOffsetNumber);
  const bool whole = first == 0 && end == InvalidBlockNumber;
  TableScanDesc scan = whole ? table_beginscan_strat(table, snapshot, 0, nullptr, true, false)
                             : table_beginscan_tidrange(table, snapshot, &from, &to);
  TupleTableSlot* row = table_slot_create(table, nullptr);
  MemoryContext row_memory = new_context(CurrentMemoryContext, "colocate scanned row");
  while (whole ? table_scan_getnextslot(scan, ForwardScanDirection, row)
               : table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row)) {
    CHECK_FOR_INTERRUPTS();
    in_context(row_memory, [&] { visit(row); });
    MemoryContextReset(row_memory);
  }
  MemoryContextDelete(row_memory);
  ExecDropSingleTupleTableSlot(row);
  table_endscan(scan);
}

// Runs `work` as maintenance commands run, since index expressions are the table owner's code.
template <class Work>
void as_owner_of(Relation table, Work&& work) {
  Oid user;
  int security;
  GetUserIdAndSecContext(&user, &security);
  SetUserIdAndSecContext(table->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
  const int settings = NewGUCNestLevel();
  work();
  AtEOXact_GUC(false, settings);
  SetUserIdAndSecContext(user, security);
}

}  // namespace colocate::pg
