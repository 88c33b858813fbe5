#include "colocate/advisor/statistics.hpp"

#include "colocate/advisor/counters.hpp"
#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::advisor {
namespace {

bool may_see(Oid user) {
  return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) || has_privs_of_role(GetUserId(), user);
}

// Users travel by name. One that has been dropped has none.
template <class Entry>
void reply(remote::Request& request, Oid user, const Entry& entry) {
  const char* name = GetUserNameFromId(user, true);
  remote::Writer message;
  message.put_text(name ? name : "");
  message.put(entry);
  request.reply(message.view());
}

const remote::Service kStatements("advisor.statements", [](remote::Request& request) {
  counters().statements.for_each(MyDatabaseId, [&](Oid user, StatementCounters& entry) {
    if (!may_see(user)) {
      entry.query_id = 0;
      entry.tables = {};
      entry.exchange = {};
      entry.query = {"<insufficient privilege>"};
    }
    reply(request, user, entry);
  });
});

const remote::Service kTenants("advisor.tenants", [](remote::Request& request) {
  counters().tenants.for_each(MyDatabaseId, [&](Oid user, TenantCounters& entry) {
    entry.advance_to(current_period());
    if (may_see(user)) reply(request, user, entry);
  });
});

const remote::Service kNodes("advisor.nodes", [](remote::Request& request) {
  counters().nodes.for_each(MyDatabaseId,
                            [&](Oid user, NodeCounters& entry) { reply(request, user, entry); });
});

const remote::Service kReset("advisor.reset", [](remote::Request& /*request*/) {
  counters().statements.clear(MyDatabaseId);
  counters().tenants.clear(MyDatabaseId);
  counters().nodes.clear(MyDatabaseId);
});

pg::Vector<remote::Call*> call_all(const remote::Service& service) {
  pg::Vector<remote::Call*> calls;
  for (NodeId node : catalog::node_ids())
    calls.push_back(remote::start(node, service, remote::Access::read, {}));
  return calls;
}

template <class Entry, class Visit>
void gather(const remote::Service& service, Visit&& visit) {
  for (remote::Call* call : call_all(service)) {
    while (const auto chunk = call->next()) {
      remote::Reader message(*chunk);
      const Oid user = get_role_oid(message.get_text(), true);
      visit(OidIsValid(user) ? pg::not_null(ObjectIdGetDatum(user)) : pg::kNull, message.get<Entry>());
    }
  }
}

NullableDatum bigint(int64 value) { return pg::not_null(Int64GetDatum(value)); }
NullableDatum integer(int32 value) { return pg::not_null(Int32GetDatum(value)); }
NullableDatum real(double value) { return pg::not_null(Float8GetDatum(value)); }

}  // namespace

void list_statements(pg::ResultSet& result) {
  constexpr std::array kReachNames{"routed", "scattered", "exchanged", "replicated"};
  gather<StatementCounters>(kStatements, [&](NullableDatum user, const StatementCounters& entry) {
    const bool hidden = entry.query_id == 0;
    result.add(
        {user, hidden ? pg::kNull : bigint(static_cast<int64>(entry.shape)),
         hidden ? pg::kNull : bigint(static_cast<int64>(entry.query_id)), pg::text_or_null(entry.query.text),
         pg::text_or_null(kReachNames.at(static_cast<size_t>(entry.reach))), bigint(entry.calls),
         bigint(entry.multi_node_calls), real(entry.milliseconds), bigint(entry.nodes), bigint(entry.bytes),
         pg::text_or_null(entry.tables.text), pg::text_or_null(entry.exchange.text)});
  });
}

void list_tenants(pg::ResultSet& result) {
  gather<TenantCounters>(kTenants, [&](NullableDatum /*user*/, const TenantCounters& entry) {
    for (const auto& [period, usage] :
         {std::pair{"total", entry.total}, {"this", entry.this_period}, {"last", entry.last_period}}) {
      result.add({integer(entry.group), bigint(entry.token), pg::text_or_null(entry.tenant.text),
                  pg::text_or_null(period), bigint(usage.calls), bigint(usage.reads),
                  real(usage.milliseconds)});
    }
  });
}

void list_nodes(pg::ResultSet& result) {
  gather<NodeCounters>(kNodes, [&](NullableDatum /*user*/, const NodeCounters& entry) {
    result.add({integer(entry.node), bigint(entry.calls)});
  });
}

void reset_statistics() {
  for (remote::Call* call : call_all(kReset)) call->finish();
}

}  // namespace colocate::advisor
