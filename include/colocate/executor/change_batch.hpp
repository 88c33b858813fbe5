// Written rows on their way to another node, which stores them as they are.
#pragma once

#include "colocate/executor/row_watch.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::executor {

// Changes in the order they were made. Lives in the memory context that is current when it is made.
class ChangeBatch {
 public:
  void add(const RowChange& change);

  bool empty() const { return message_.size() == 0 && kinds_.size() == 0; }
  bool full() const;
  std::string_view message();
  void clear();

 private:
  void end_run();

  // The message is a series of runs, each of changes to one table.
  remote::Writer message_;
  remote::Writer kinds_;
  remote::Writer rows_;
  Oid table_ = InvalidOid;
  remote::RowCodec* codec_ = nullptr;
  MemoryContext codec_context_ = pg::new_context(CurrentMemoryContext, "colocate change codec");
};

// Opens the tables that batches name, with their indexes, and keeps them open until close().
class ChangeReader {
 public:
  // Calls `apply(target, change)` for each change, in a short-lived memory context. The rows are in slots of
  // the table's own kind.
  template <class Apply>
  void read(std::string_view message, Apply&& apply) {
    for (remote::Reader runs(message); !runs.empty();) {
      Run run = start_run(runs);
      while (const auto change = next_change(run)) {
        pg::in_context(GetPerTupleMemoryContext(state_), [&] { apply(run.table->target, *change); });
      }
    }
  }

  EState* state() const { return state_; }
  void close();

 private:
  struct Table {
    ResultRelInfo* target;
    remote::RowCodec codec;
    TupleTableSlot* received;
    TupleTableSlot* old_row;
    TupleTableSlot* new_row;
  };
  struct Run {
    Table* table;
    remote::Reader kinds;
    remote::Reader rows;
  };

  Table* open(Oid relid);
  Run start_run(remote::Reader& runs);
  std::optional<RowChange> next_change(Run& run);

  EState* state_ = CreateExecutorState();
  pg::HashMap<Oid, Table*> tables_;
  remote::Writer aligned_rows_;
};

}  // namespace colocate::executor
