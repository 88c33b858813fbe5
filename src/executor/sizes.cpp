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
  const Oid relation = remote::get_object(request.body, RelationRelationId);
  remote::Writer reply;
  reply.put(own_bytes(function, relation, request.body.get_text()));
  request.reply(reply.view());
}

const remote::Service kRelationBytes("relation bytes", serve_relation_bytes);

pg::Vector<NodeBytes> measure(Oid function, Relation relation, const char* fork) {
  const Oid relid = RelationGetRelid(relation);
  const catalog::Table& table = catalog::table(relation->rd_index ? relation->rd_index->indrelid : relid);
  if (table.kind == catalog::TableKind::session || table.kind == catalog::TableKind::reference) {
    return {{catalog::this_node(), own_bytes(function, relid, fork)}};
  }
  remote::Writer request;
  request.put(function);
  remote::put_object(request, RelationRelationId, relid);
  request.put_text(fork);
  pg::Vector<remote::Call*> calls;
  for (const NodeId node : table.group->nodes) {
    calls.push_back(remote::start(node, kRelationBytes, remote::Access::read, request.view()));
  }
  pg::Vector<NodeBytes> sizes;
  for (remote::Call* call : calls) {
    sizes.push_back(
        {table.group->nodes[sizes.size()], remote::Reader(call->next().value_or("")).get<int64>()});
    call->finish();
  }
  return sizes;
}

}  // namespace

bool is_size_function(Oid function) { return replacement_name(function) != nullptr; }

Oid whole_size_function(Oid function) {
  const char* name = replacement_name(function);
  return name ? pg::extension_function(name) : InvalidOid;
}

pg::Vector<NodeBytes> bytes_by_node(Oid function, Oid relation, const char* fork) {
  Relation opened = try_relation_open(relation, AccessShareLock);
  if (!opened) return {};
  auto sizes = measure(function, opened, fork ? fork : "");
  relation_close(opened, AccessShareLock);
  return sizes;
}

}  // namespace colocate::executor
