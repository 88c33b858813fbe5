#include "colocate/txn/snapshot_hold.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::txn {
namespace {

Oid held_gate = InvalidOid;

// The lock outlasts subtransactions, as the snapshot does.
void for_transaction(void (*act)(Oid, LOCKMODE), Oid gate) {
  ResourceOwner owner = std::exchange(CurrentResourceOwner, TopTransactionResourceOwner);
  pg::with_cleanup([&] { act(gate, AccessShareLock); }, [owner] { CurrentResourceOwner = owner; });
}

}  // namespace

void hold_off_switches() {
  const Oid gate = catalog::metadata_relation("coordinator_gate");
  for_transaction(LockRelationOid, gate);
  held_gate = gate;
  pg::on_reset(TopTransactionContext, [] { held_gate = InvalidOid; });
}

void let_switches_pass() {
  if (OidIsValid(held_gate)) for_transaction(UnlockRelationOid, std::exchange(held_gate, InvalidOid));
}

}  // namespace colocate::txn
