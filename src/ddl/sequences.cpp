#include "colocate/ddl/sequences.hpp"

#include "colocate/pg/walk.hpp"

extern "C" {
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
}

namespace colocate::ddl {
namespace {

FormData_pg_sequence definition_of(Oid sequence) {
  HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));
  if (row == nullptr) elog(ERROR, "cache lookup failed for sequence %u", sequence);
  FormData_pg_sequence definition{};
  memcpy(&definition, GETSTRUCT(row), offsetof(FormData_pg_sequence, seqcycle) + sizeof(bool));
  ReleaseSysCache(row);
  return definition;
}

// The user may have no right to the sequence itself, as with an identity column.
template <class Work>
Datum unchecked(Work&& work) {
  Oid user;
  int security;
  GetUserIdAndSecContext(&user, &security);
  SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
  const Datum result = work();
  SetUserIdAndSecContext(user, security);
  return result;
}

void set_value(Oid sequence, int64 value, bool used) {
  unchecked([&] {
    return DirectFunctionCall3(setval3_oid, ObjectIdGetDatum(sequence), Int64GetDatum(value),
                               BoolGetDatum(used));
  });
}

Lease lease_of(Oid sequence, NodeId node, int64 first) {
  return {node, get_namespace_name(get_rel_namespace(sequence)), get_rel_name(sequence), first};
}

}  // namespace

List* sequences_in(const Node* expression) {
  List* sequences = NIL;
  pg::for_each<NextValueExpr>(
      expression, [&](const NextValueExpr* next) { sequences = lappend_oid(sequences, next->seqid); });
  pg::for_each<FuncExpr>(expression, [&](const FuncExpr* call) {
    const auto* name = call->funcid == F_NEXTVAL ? pg::try_cast<Const>(linitial(call->args)) : nullptr;
    if (name && !name->constisnull) sequences = lappend_oid(sequences, DatumGetObjectId(name->constvalue));
  });
  return sequences;
}

Lease reserve(Oid sequence, NodeId node, int64 count) {
  LockRelationOid(sequence, ShareRowExclusiveLock);  // keeps out other sessions' nextval
  const FormData_pg_sequence definition = definition_of(sequence);
  int64 first = nextval_internal(sequence, false);
  for (int64 taken = 1; taken < count; ++taken) {
    CHECK_FOR_INTERRUPTS();
    const int64 value = nextval_internal(sequence, false);
    // The values that this session had cached need not adjoin the next ones.
    if (!definition.seqcycle && value != first + taken * definition.seqincrement) {
      first = value;
      taken = 0;
    }
  }
  UnlockRelationOid(sequence, ShareRowExclusiveLock);
  return lease_of(sequence, node, first);
}

Lease repeat(Oid sequence, NodeId node, int64 count) {
  const FormData_pg_sequence definition = definition_of(sequence);
  const int64 last =
      DatumGetInt64(unchecked([&] { return DirectFunctionCall1(currval_oid, ObjectIdGetDatum(sequence)); }));
  return lease_of(
      sequence, node,
      std::clamp(last - (count - 1) * definition.seqincrement, definition.seqmin, definition.seqmax));
}

Oid take_up(const Lease& lease) {
  const Oid sequence = get_relname_relid(lease.sequence, get_namespace_oid(lease.schema, false));
  if (OidIsValid(sequence)) set_value(sequence, lease.first, false);
  return sequence;
}

void exhaust(Oid sequence) {
  const FormData_pg_sequence definition = definition_of(sequence);
  set_value(sequence, definition.seqincrement > 0 ? definition.seqmax : definition.seqmin, true);
  if (!definition.seqcycle) return;

  // This copy must not start over either.
  Relation sequences = table_open(SequenceRelationId, RowExclusiveLock);
  HeapTuple row = SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(sequence));
  reinterpret_cast<Form_pg_sequence>(GETSTRUCT(row))->seqcycle = false;
  CatalogTupleUpdate(sequences, &row->t_self, row);
  table_close(sequences, RowExclusiveLock);
  CommandCounterIncrement();
}

}  // namespace colocate::ddl
