#include "colocate/txn/decisions.hpp"

#include "colocate/remote/session.hpp"

extern "C" {
#include "access/twophase.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
}

namespace colocate::txn {
namespace {

bool has_synchronous_standbys() {
  return max_wal_senders > 0 && SyncRepStandbyNames != nullptr && *SyncRepStandbyNames != '\0';
}

}  // namespace

Oid decisions_table() { return get_relname_relid("decisions", get_namespace_oid("colocate", false)); }

void record_decision(CommitToken token) {
  Relation decisions = table_open(decisions_table(), RowExclusiveLock);
  Datum value = UInt64GetDatum(token);
  bool null = false;
  simple_heap_insert(decisions, heap_form_tuple(RelationGetDescr(decisions), &value, &null));
  table_close(decisions, NoLock);
  ForceSyncCommit();
  require_replication();
}

void require_replication() {
  if (!has_synchronous_standbys() || synchronous_commit >= SYNCHRONOUS_COMMIT_REMOTE_WRITE) return;
  set_config_option("synchronous_commit", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, ERROR,
                    false);
  remote::settings_may_have_changed();
}

bool is_replicated(XLogRecPtr position) {
  if (!has_synchronous_standbys()) return true;
  LWLockAcquire(SyncRepLock, LW_SHARED);
  const bool replicated = WalSndCtl->lsn[SYNC_REP_WAIT_WRITE] >= position;
  LWLockRelease(SyncRepLock);
  return replicated;
}

void finish_prepared(const CommitName& name, bool commit, Ticket ticket) {
  // Only its owner or a superuser may.
  Oid user;
  int security_context;
  GetUserIdAndSecContext(&user, &security_context);
  SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security_context | SECURITY_LOCAL_USERID_CHANGE);
  require_replication();
  if (commit) note_applying(ticket);
  FinishPreparedTransaction(name.gid().data(), commit);
  SetUserIdAndSecContext(user, security_context);
  remove_in_doubt(name.token);
}

}  // namespace colocate::txn
