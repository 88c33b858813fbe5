#include "colocate/txn/in_doubt.hpp"

#include <atomic>

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/pg/shared_memory.hpp"
#include "colocate/remote/connection.hpp"

extern "C" {
#include "access/twophase.h"
#include "access/xlog.h"
#include "storage/condition_variable.h"
#include "storage/procarray.h"
}

namespace colocate::txn {
namespace {

// Less than a lease, to allow for clocks that run at different speeds.
constexpr int64 kLeftoverUs = kLeaseUs * 4 / 5;
constexpr long kRecheckMs = 50;

struct Part {
  CommitToken token;
  int64 since;
  Oid database;
  TransactionId xid;
  bool prepared;

  bool is_here_and_older_than(int64 age_us) const {
    return database == MyDatabaseId && pg::steady_clock() - since >= age_us;
  }
};

struct EndedLeftover {
  Part part;
  TimestampTz ended_at;
};

struct Registry {
  static size_t capacity() {
    return static_cast<size_t>(MaxBackends) + static_cast<size_t>(max_prepared_xacts);
  }
  Registry() { ConditionVariableInit(&removed); }

  std::atomic<size_t> count = 0;
  std::atomic<uint64> version = 0;
  std::atomic<int64> last_removed_at = 0;
  std::atomic<Ticket> newest_applied = 0;
  std::atomic<int64> last_recovery_at = pg::steady_clock();
  std::atomic<bool> loaded = false;  // with what was prepared before the server started
  ConditionVariable removed;
  std::array<EndedLeftover, 64> ended{};  // the latest first
  std::atomic<TimestampTz> leftover_ended_at = 0;
};

pg::Shared<Registry, Part> registry("colocate in doubt");

std::span<Part> parts() { return registry.items(registry->count); }

void insert(const Part& part) {
  const bool fits = registry.locked(LW_EXCLUSIVE, [&] {
    const auto all = parts();
    if (std::any_of(all.begin(), all.end(), [&](const Part& other) { return other.xid == part.xid; }))
      return true;
    if (all.size() == Registry::capacity()) return false;
    registry.items()[all.size()] = part;
    ++registry->count;
    registry->version += part.prepared;
    return true;
  });
  if (!fits) elog(ERROR, "too many distributed transactions are in doubt");
}

template <class Visit>
void each_prepared_transaction(Visit&& visit) {
  FmgrInfo function;
  fmgr_info(F_PG_PREPARED_XACT, &function);
  ReturnSetInfo set{};
  set.type = T_ReturnSetInfo;
  set.econtext = CreateStandaloneExprContext();
  LOCAL_FCINFO(call, 0);
  for (;;) {
    InitFunctionCallInfoData(*call, &function, 0, InvalidOid, nullptr, pg::as_node(&set));
    const Datum row = FunctionCallInvoke(call);
    if (set.isDone == ExprEndResult) break;
    const auto column = [&](AttrNumber number) {
      bool null;
      return GetAttributeByNum(DatumGetHeapTupleHeader(row), number, &null);
    };
    const auto name = CommitName::parse(TextDatumGetCString(column(2)));
    if (name && DatumGetObjectId(column(4)) == BOOTSTRAP_SUPERUSERID) {
      visit(*name, DatumGetTransactionId(column(1)), DatumGetObjectId(column(5)));
    }
  }
  FreeExprContext(set.econtext, true);
}

// Whether there may be any part.
bool any_parts() {
  if (!registry->loaded && IsTransactionState() && !RecoveryInProgress()) {
    each_prepared_transaction([](const CommitName& name, TransactionId xid, Oid database) {
      insert({name.token, pg::steady_clock() - 10 * kLeaseUs, database, xid, true});
    });
    registry->loaded = true;
  }
  return registry->count != 0;
}

template <class Test>
pg::Vector<Part> find_parts(Test test) {
  pg::Vector<Part> found;
  found.reserve(registry->count + 16);
  registry.locked(LW_SHARED,
                  [&] { std::copy_if(parts().begin(), parts().end(), std::back_inserter(found), test); });
  return found;
}

bool is_listed(CommitToken token) {
  return registry.locked(LW_SHARED, [&] {
    const auto all = parts();
    return std::any_of(all.begin(), all.end(), [&](const Part& part) { return part.token == token; });
  });
}

// A prepared transaction keeps its locks, and they tell what it wrote.
bool wrote_to(const Part& part, List* relations) {
  for (const Oid relation : pg::each<Oid>(relations)) {
    for (const Oid member : pg::each<Oid>(pg::table_and_descendants(relation, NoLock))) {
      LOCKTAG lock;
      SET_LOCKTAG_RELATION(lock, MyDatabaseId, member);
      int count;
      const VirtualTransactionId* writers = GetLockConflicts(&lock, ShareLock, &count);
      if (std::any_of(writers, writers + count,
                      [&](VirtualTransactionId writer) { return pg::runs_as(part.xid, writer); })) {
        return true;
      }
    }
  }
  return false;
}

// Waits for the part to end. Once it is a leftover, `matters` decides whether to go on.
template <class Matters>
void await_part(const Part& part, Matters matters) {
  const int64 give_up = pg::steady_clock() + int64{remote::node_timeout_ms} * 1000;
  while (is_listed(part.token)) {
    if (part.is_here_and_older_than(kLeftoverUs)) {
      // An operator may have ended it with COMMIT PREPARED.
      if (!TransactionIdIsInProgress(part.xid)) remove_in_doubt(part.token);
      if (!is_listed(part.token) || !matters()) break;
      if (pg::steady_clock() > give_up) {
        ConditionVariableCancelSleep();
        ereport(
            ERROR, errcode(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN),
            errmsg("a distributed transaction is in doubt on node %s",
                   catalog::node_name(catalog::this_node())),
            errdetail("Transaction %u may have committed on other nodes, and its coordinator has not said.",
                      part.xid),
            errhint("See colocate.health, and bring back the node that is down."));
      }
    }
    ConditionVariableTimedSleep(&registry->removed, kRecheckMs, PG_WAIT_EXTENSION);
  }
  ConditionVariableCancelSleep();
}

void note_ended_leftover(const Part& part) {
  registry->leftover_ended_at = GetCurrentTimestamp();
  std::shift_right(registry->ended.begin(), registry->ended.end(), 1);
  registry->ended.front() = {part, registry->leftover_ended_at};
}

pg::Vector<Part> leftovers() {
  if (!any_parts()) return {};
  return find_parts([](const Part& part) { return part.is_here_and_older_than(kLeftoverUs); });
}

}  // namespace

std::optional<CommitName> CommitName::parse(const char* gid) {
  CommitName name{};
  constexpr std::string_view kPrefix = "colocate_";
  if (!std::string_view(gid).starts_with(kPrefix)) return std::nullopt;
  char* rest;
  name.coordinator = static_cast<NodeId>(strtol(gid + kPrefix.size(), &rest, 10));
  if (*rest == '_') name.deciding_xid = static_cast<TransactionId>(strtoul(rest + 1, &rest, 10));
  if (*rest == '_') name.token = strtoull(rest + 1, &rest, 16);
  if (name.token == 0 || strcmp(name.gid().data(), gid) != 0) return std::nullopt;
  return name;
}

std::array<char, GIDSIZE> CommitName::gid() const {
  std::array<char, GIDSIZE> text;
  snprintf(text.data(), text.size(), "colocate_%d_%u_%llx", coordinator, deciding_xid,
           static_cast<unsigned long long>(token));
  return text;
}

void add_in_doubt(CommitToken token, TransactionId xid, bool prepared) {
  any_parts();
  insert({token, pg::steady_clock(), MyDatabaseId, xid, prepared});
}

void remove_in_doubt(CommitToken token) {
  registry.locked(LW_EXCLUSIVE, [&] {
    for (Part& part : parts()) {
      if (part.token != token) continue;
      registry->last_removed_at = pg::steady_clock();
      registry->version += part.prepared;
      if (part.prepared && registry->last_removed_at - part.since >= kLeftoverUs) note_ended_leftover(part);
      part = parts().back();
      --registry->count;
      return;
    }
  });
  ConditionVariableBroadcast(&registry->removed);
}

void await_commits(const CommitsInFlight& in_flight, List* relations) {
  if (!any_parts()) return;
  const auto wanted = [&](const Part& part) {
    return part.prepared && part.is_here_and_older_than(in_flight.includes(part.token) ? 0 : kLeftoverUs);
  };
  for (const Part& part : find_parts(wanted)) await_part(part, [&] { return wrote_to(part, relations); });
}

void await_all_parts(const CommitsInFlight& in_flight) {
  if (!any_parts()) return;
  const auto wanted = [&](const Part& part) {
    return part.database == MyDatabaseId && in_flight.includes(part.token);
  };
  for (const Part& part : find_parts(wanted)) await_part(part, [] { return false; });
}

bool has_leftovers() { return !leftovers().empty(); }

void await_leftovers() {
  for (const Part& part : leftovers()) await_part(part, [] { return true; });
}

bool misses_ended_leftover(Snapshot snapshot, int64 taken_by) {
  for (const Part& part : leftovers()) {
    if (!TransactionIdIsInProgress(part.xid)) remove_in_doubt(part.token);
  }
  const TimestampTz began = GetCurrentTransactionStartTimestamp();
  if (registry->leftover_ended_at < began) return false;
  return std::ranges::any_of(
      registry.locked(LW_SHARED, [] { return registry->ended; }), [&](const auto& old) {
        return old.ended_at >= began && old.part.database == MyDatabaseId &&
               old.part.since + kLeftoverUs <= taken_by && XidInMVCCSnapshot(old.part.xid, snapshot);
      });
}

int64 quiet_for() { return any_parts() ? 0 : pg::steady_clock() - registry->last_removed_at; }

void note_applying(Ticket ticket) {
  if (ticket == 0) registry->last_recovery_at = pg::steady_clock();
  Ticket newest = registry->newest_applied;
  while (newest < ticket && !registry->newest_applied.compare_exchange_weak(newest, ticket)) {
  }
}

int64 nothing_applied_after(Ticket ticket) {
  return registry->newest_applied > ticket ? 0 : pg::steady_clock() - registry->last_recovery_at;
}

uint64 in_doubt_version() {
  any_parts();
  return registry->version;
}

pg::Vector<CommitName> prepared_commits(int64 age_us) {
  pg::Vector<CommitName> names;
  const pg::Vector<Part> old = leftovers();
  for (const Part& part : old) {
    if (!TransactionIdIsInProgress(part.xid)) remove_in_doubt(part.token);
  }
  each_prepared_transaction([&](const CommitName& name, TransactionId, Oid database) {
    const auto is_old = [&](const Part& part) {
      return part.token == name.token && part.is_here_and_older_than(age_us);
    };
    if (database == MyDatabaseId && (age_us == 0 || std::any_of(old.begin(), old.end(), is_old)))
      names.push_back(name);
  });
  return names;
}

void each_database_in_doubt(int64 age_us, void (*visit)(Oid)) {
  if (registry->count == 0) return;
  const int64 before = pg::steady_clock() - age_us;
  for (const Part& part : find_parts([&](const Part& p) { return p.since <= before; })) visit(part.database);
}

}  // namespace colocate::txn
