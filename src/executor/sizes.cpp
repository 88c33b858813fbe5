#include "colocate/executor/sizes.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/portable_tree.hpp"

namespace colocate::executor {
namespace {

const char* replacement_name(Oid function) {
  switch (function) {
    case F_PG_RELATION_SIZE_REGCLASS: return "main_fork_size";
    case F_PG_RELATION_SIZE_REGCLASS_TEXT: return "fork_size";
    case F_PG_TABLE_SIZE: return "table_size";
    case F_PG_INDEXES_SIZE: return "indexes_size";
    case F_PG_TOTAL_RELATION_SIZE: return "total_relation_size";
    default: return nullptr;
  }
}

int64 own_bytes(Oid function, Oid relation, const char* fork) {
  const Datum id = ObjectIdGetDatum(relation);
  return DatumGetInt64(*fork ? OidFunctionCall2(function, id, CStringGetTextDatum(fork))
                             : OidFunctionCall1(function, id));
}

void serve_relation_bytes(remote::Request& request) {
  const auto function = request.body.get<Oid>();
  if (!is_size_function(function)) remote::Reader::malformed();
  const char* fork = request.body.get_text();
  remote::Writer reply;
  while (!request.body.empty())
    reply.put(own_bytes(function, remote::get_object(request.body, RelationRelationId), fork));
  request.reply(reply.view());
}

const remote::Service kRelationBytes("relation bytes", serve_relation_bytes);

}  // namespace

bool is_size_function(Oid function) { return replacement_name(function) != nullptr; }

Oid whole_size_function(Oid function) {
  const char* name = replacement_name(function);
  return name ? pg::extension_function(name) : InvalidOid;
}

pg::Vector<NodeBytes> bytes_by_node(Oid function, std::span<const Oid> relations, const char* fork) {
  if (fork == nullptr) fork = "";
  pg::Vector<NodeBytes> sizes;
  pg::Vector<NodeBytes> wanted;
  pg::Vector<Oid> locked;
  for (const Oid relid : relations) {
    Relation relation = try_relation_open(relid, AccessShareLock);
    if (!relation) continue;
    locked.push_back(relid);
    const catalog::Table& table = catalog::table(relation->rd_index ? relation->rd_index->indrelid : relid);
    relation_close(relation, NoLock);
    if (table.kind == catalog::TableKind::session || table.kind == catalog::TableKind::reference) {
      sizes.push_back({relid, catalog::this_node(), own_bytes(function, relid, fork)});
    } else {
      for (const NodeId node : table.group->nodes) wanted.push_back({relid, node});
    }
  }

  pg::Vector<std::pair<NodeId, remote::Call*>> calls;
  for (const NodeId node : wanted.empty() ? std::span<const NodeId>{} : catalog::node_ids()) {
    if (std::ranges::find(wanted, node, &NodeBytes::node) == wanted.end()) continue;
    remote::Writer request;
    request.put(function);
    request.put_text(fork);
    for (const NodeBytes& part : wanted) {
      if (part.node == node) remote::put_object(request, RelationRelationId, part.relation);
    }
    calls.emplace_back(node, remote::start(node, kRelationBytes, remote::Access::read, request.view()));
  }
  for (const auto& [node, call] : calls) {
    remote::Reader reply(call->next().value_or(""));
    for (const NodeBytes& part : wanted) {
      if (part.node == node) sizes.push_back({part.relation, node, reply.get<int64>()});
    }
    call->finish();
  }
  for (const Oid relid : locked) UnlockRelationOid(relid, AccessShareLock);
  return sizes;
}

}  // namespace colocate::executor
