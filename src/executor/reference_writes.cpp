#include "colocate/executor/reference_writes.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/change_batch.hpp"
#include "colocate/executor/row_finder.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/registry.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::executor {
namespace {

// No trigger fires and nothing is rechecked: the home node does both.
void serve_reference_changes(remote::Request& request) {
  ChangeReader reader;
  EState* state = reader.state();
  RowFinder finder(state);
  CommandCounterIncrement();
  reader.read(request.body.rest(), [&](ResultRelInfo* target, const RowChange& change) {
    if (!change.old_row) {
      pg::insert_row(state, target, change.new_row);
      return;
    }
    ItemPointerData position = finder.find(target, change.old_row);
    if (change.new_row) {
      pg::update_row(state, target, &position, change.new_row);
    } else {
      simple_table_tuple_delete(change.table, &position, SnapshotAny);
    }
  });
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
    if (batch_.full()) settle();
  }

  void settle() override {
    if (batch_.empty() || sent_in_ != InvalidSubTransactionId) return;
    sent_in_ = GetCurrentSubTransactionId();
    MemoryContext context = pg::new_context(CurrentMemoryContext, "colocate reference changes");
    pg::in_context(context, [&] {
      pg::Vector<remote::Call*> calls;
      for (const catalog::NodeInfo& node : catalog::nodes()) {
        if (node.id == kHomeNode) continue;
        calls.push_back(remote::start(node.id, kReferenceChanges, remote::Access::write, batch_.message()));
      }
      for (remote::Call* call : calls) call->finish();
    });
    MemoryContextDelete(context);
  }

  // Subtransactions that began while `aborted` ran have greater ids.
  void undo_sending(SubTransactionId aborted) {
    if (sent_in_ >= aborted) sent_in_ = InvalidSubTransactionId;
    if (made_in_ >= aborted) batch_.clear();
  }

 private:
  ChangeBatch batch_;
  SubTransactionId made_in_ = GetCurrentSubTransactionId();
  SubTransactionId sent_in_ = InvalidSubTransactionId;
};

}  // namespace

RowWatcher* watch_reference_table() {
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
