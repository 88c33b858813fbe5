#include "colocate/txn/reference_copies.hpp"

#include <atomic>

#include "colocate/catalog/rows.hpp"
#include "colocate/pg/shared_memory.hpp"
#include "colocate/remote/fan_out.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

extern "C" {
#include "access/xlog.h"
#include "storage/predicate.h"
#include "storage/procarray.h"
}

namespace colocate::txn {
namespace {

struct SerializableWriter {
  Oid database;
  FullTransactionId xid;
};

struct Writers {
  static size_t capacity() { return static_cast<size_t>(MaxBackends); }

  std::atomic<uint64> newest = 0;  // a full transaction id; zero until the server's first use of it
};

// The items are the last serializable writer of each database that is in use.
pg::Shared<Writers, SerializableWriter> writers("colocate reference writers");

void raise_newest_to(uint64 xid) {
  uint64 newest = writers->newest;
  while (newest < xid && !writers->newest.compare_exchange_weak(newest, xid)) {
  }
}

bool ended_before(uint64 xid, Snapshot snapshot) {
  const FullTransactionId next = ReadNextFullTransactionId();
  const TransactionId xmin_age = XidFromFullTransactionId(next) - snapshot->xmin;
  return xid < next.value - xmin_age;
}

// A database without backends has no snapshot that could miss its writer.
SerializableWriter& last_serializable_writer() {
  return *writers.locked(LW_EXCLUSIVE, [] {
    const auto all = writers.items();
    auto found = std::ranges::find(all, MyDatabaseId, &SerializableWriter::database);
    if (found != all.end()) return &*found;
    found = std::ranges::find_if(all, [](const SerializableWriter& writer) {
      return writer.database == InvalidOid || CountDBBackends(writer.database) == 0;
    });
    *found = {MyDatabaseId, InvalidFullTransactionId};
    return &*found;
  });
}

// As if all serializable writers updated one row.
void follow_last_writer(FullTransactionId own) {
  LockDatabaseObject(catalog::metadata_relation("catalog_self"), 0, 0, ExclusiveLock);
  if (catalog::this_node() != kHomeNode) return;
  FullTransactionId& last = last_serializable_writer().xid;
  Snapshot snapshot = GetTransactionSnapshot();
  if (last.value != own.value && !ended_before(last.value, snapshot) &&
      XidInMVCCSnapshot(XidFromFullTransactionId(last), snapshot)) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent change of a reference table"),
            errdetail("Serializable transactions that change reference tables, or truncate or drop "
                      "distributed ones, run one after another."),
            errhint("Run the transaction again."));
  }
  last = own;
}

// Whether all that have written reference tables on this server had ended when the transaction took its
// snapshot. If that holds on two nodes, the copies look alike: a writer reaches all nodes before it commits.
bool writers_had_ended() {
  if (RecoveryInProgress()) return false;
  if (writers->newest == 0) raise_newest_to(ReadNextFullTransactionId().value - 1);
  return ended_before(writers->newest, GetTransactionSnapshot());
}

uint64 digest_of_row(TupleTableSlot* row) {
  slot_getallattrs(row);
  remote::Writer out;
  for (int i = 0; i < row->tts_tupleDescriptor->natts; ++i) {
    const auto* column = TupleDescAttr(row->tts_tupleDescriptor, i);
    if (column->attisdropped) continue;
    NullableDatum value{row->tts_values[i], row->tts_isnull[i]};
    if (!value.isnull && column->attlen == -1) value.value = PointerGetDatum(PG_DETOAST_DATUM(value.value));
    remote::put_value(out, column->atttypid, value);
  }
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(out.view().data()),
                             static_cast<int>(out.size()), 0);
}

// The scan also finds the conflicts with writers that the snapshot misses.
uint64 digest_of(Oid relid) {
  Relation table = table_open(relid, AccessShareLock);
  Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
  TableScanDesc scan = table_beginscan(table, snapshot, 0, nullptr);
  TupleTableSlot* row = table_slot_create(table, nullptr);
  MemoryContext row_memory = pg::new_context(CurrentMemoryContext, "colocate digest");
  uint64 digest = 0;
  for (; table_scan_getnextslot(scan, ForwardScanDirection, row); MemoryContextReset(row_memory)) {
    CHECK_FOR_INTERRUPTS();
    digest += pg::in_context(row_memory, [&] { return digest_of_row(row); });
  }
  MemoryContextDelete(row_memory);
  ExecDropSingleTupleTableSlot(row);
  table_endscan(scan);
  UnregisterSnapshot(snapshot);
  table_close(table, NoLock);
  return digest;
}

const remote::Service watch_service("watch reference table", [](remote::Request& request) {
  Relation table = table_open(remote::get_object(request.body, RelationRelationId), AccessShareLock);
  PredicateLockRelation(table, GetTransactionSnapshot());
  table_close(table, NoLock);
  remote::reply_with(request, writers_had_ended());
});

const remote::Service digest_service("digest reference table", [](remote::Request& request) {
  remote::reply_with(request, digest_of(remote::get_object(request.body, RelationRelationId)));
});

bool looks_alike_on(NodeId node, Oid table) {
  remote::Writer request;
  remote::put_object(request, RelationRelationId, table);
  const auto start = [&](const remote::Service& service) {
    return remote::start(node, service, remote::Access::read, request.view());
  };
  if (remote::answer_of<bool>(start(watch_service)) && writers_had_ended()) return true;
  remote::Call* there = start(digest_service);
  const uint64 here = digest_of(table);
  return remote::answer_of<uint64>(there) == here;
}

}  // namespace

void before_reference_write() {
  const FullTransactionId own = GetTopFullTransactionId();
  raise_newest_to(own.value);
  if (IsolationIsSerializable()) follow_last_writer(own);
}

void count_as_read_on(NodeId node, Oid table) {
  if (get_rel_name(table) == nullptr) return;  // dropped since
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate reference copies");
  const bool alike = pg::in_context(memory, [&] { return looks_alike_on(node, table); });
  MemoryContextDelete(memory);
  if (alike) return;
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("could not serialize access due to a concurrent change of a reference table"),
          errdetail("Table \"%s\" changed before the transaction first used node %s.", get_rel_name(table),
                    catalog::node_name(node)),
          errhint("Run the transaction again."));
}

}  // namespace colocate::txn
