#include "colocate/executor/reference_writes.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/change_batch.hpp"
#include "colocate/executor/insert_buffer.hpp"
#include "colocate/executor/row_finder.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/registry.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/txn/reference_copies.hpp"

namespace colocate::executor {
namespace {

// No trigger fires and nothing is rechecked: the home node does both.
void serve_reference_changes(remote::Request& request) {
  txn::before_reference_write();
  ChangeReader reader;
  EState* state = reader.state();
  RowFinder finder(state);
  CommandCounterIncrement();
  pg::HashMap<ResultRelInfo*, InsertBuffer*> buffers;
  InsertBuffer* inserts = nullptr;  // the one that may have rows
  const auto flush = [&] {
    if (inserts) inserts->flush([&](TupleTableSlot* row) { pg::index_row(state, inserts->target(), row); });
  };
  reader.read(request.body.rest(), [&](ResultRelInfo* target, const RowChange& change) {
    if (change.old_row || !inserts || inserts->target() != target || inserts->full()) flush();
    if (!change.old_row) {
      InsertBuffer*& buffer = buffers[target];
      if (buffer == nullptr) {
        buffer = pg::in_context(state->es_query_cxt, [&] {
          return pg::make<InsertBuffer>(state, target, GetCurrentCommandId(true));
        });
      }
      inserts = buffer;
      inserts->add(change.new_row);
      return;
    }
    ItemPointerData position = finder.find(target, change.old_row);
    if (change.new_row) {
      pg::update_row(state, target, &position, change.new_row);
    } else {
      simple_table_tuple_delete(change.table, &position, SnapshotAny);
    }
  });
  flush();
  finder.close();
  reader.close();
}

const remote::Service kReferenceChanges("reference changes", serve_reference_changes);

List* watchers = NIL;  // of running statements, outermost first

class ReferenceWatcher final : public RowWatcher {
 public:
  void changed(const RowChange& change) override {
    // Changes must arrive in the order they were made.
    for (auto* other : pg::each<ReferenceWatcher>(watchers)) {
      if (other != this) other->settle();
    }
    if (sent_in_ != InvalidSubTransactionId) batch_.clear();
    sent_in_ = InvalidSubTransactionId;
    batch_.add(change);
    if (batch_.full()) send();
  }

  void settle() override {
    if (!batch_.empty() && sent_in_ == InvalidSubTransactionId) send();
    start_calls();
    await_nodes();
  }

  // Subtransactions that began while `aborted` ran have greater ids.
  void undo_sending(SubTransactionId aborted) {
    if (sent_in_ >= aborted) {
      sent_in_ = InvalidSubTransactionId;
      calls_.clear();
      unsent_ = {};
    }
    if (made_in_ >= aborted) batch_.clear();
  }

 private:
  // The nodes store one batch while the statement makes the next.
  void send() {
    await_nodes();
    sent_in_ = GetCurrentSubTransactionId();
    unsent_ = catalog::node_ids().subspan(1);
    start_calls();
  }

  // Any wait may serve another node's write, which settles this watcher from further up the stack.
  template <class Work>
  void reentrantly(Work&& work) {
    ++depth_;
    pg::with_cleanup(work, [this] { --depth_; });
  }

  void start_calls() {
    reentrantly([&] {
      while (!unsent_.empty()) {
        const NodeId node = std::exchange(unsent_, unsent_.subspan(1)).front();
        pg::in_context(calls_memory_, [&] {
          calls_.push_back(remote::start(node, kReferenceChanges, remote::Access::write, batch_.message()));
          // A relayed call would otherwise run later, maybe in another subtransaction.
          calls_.back()->end_input();
        });
      }
    });
  }

  // If user code catches a node's error, the next wait raises it again.
  void await_nodes() {
    reentrantly([&] {
      for (size_t i = 0; i < calls_.size(); ++i)
        calls_[i]->finish();  // NOLINT(modernize-loop-convert): it may grow
    });
    if (depth_ > 0) return;
    calls_.clear();
    MemoryContextReset(calls_memory_);
  }

  int depth_ = 0;
  std::span<const NodeId> unsent_;  // the nodes that have yet to be sent the batch
  pg::Vector<remote::Call*> calls_;
  MemoryContext calls_memory_ = pg::new_context(CurrentMemoryContext, "colocate reference changes");
  ChangeBatch batch_;
  SubTransactionId made_in_ = GetCurrentSubTransactionId();
  SubTransactionId sent_in_ = InvalidSubTransactionId;
};

}  // namespace

RowWatcher* watch_reference_table() {
  txn::before_reference_write();
  auto* watcher = pg::make<ReferenceWatcher>();
  pg::enlist(watchers, watcher, CurrentMemoryContext);
  return watcher;
}

void send_reference_changes() {
  for (auto* watcher : pg::each<ReferenceWatcher>(watchers)) watcher->settle();
}

void resend_reference_changes(SubTransactionId aborted) {
  for (auto* watcher : pg::each<ReferenceWatcher>(watchers)) watcher->undo_sending(aborted);
}

}  // namespace colocate::executor
