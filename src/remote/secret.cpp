#include "colocate/remote/secret.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/remote/handshake.hpp"

namespace colocate::remote {
namespace {

Oid secret_table() { return get_relname_relid("cluster_secret", get_namespace_oid("colocate", false)); }

// An empty secret stands for the present one.
void serve_rotate(Request& request) {
  LockRelationOid(secret_table(), ExclusiveLock);
  const Credentials old = credentials();
  const char* secret = request.body.get_text();
  store_credentials(*secret ? Credentials{old.login, secret, old.secret}
                            : Credentials{old.login, old.secret, nullptr});
}

const Service rotate_service("rotate secret", serve_rotate);

void rotate_to(const char* secret) {
  Writer request;
  request.put_text(secret);
  for (const NodeId node : catalog::node_ids())
    start(node, rotate_service, Access::write, request.view())->finish();
}

}  // namespace

Credentials credentials() {
  Credentials found{};
  pg::scan(secret_table(), InvalidOid, {}, [&](pg::Row row) {
    found = {row.string(1), row.string(2), row.string(3)};
  });
  if (found.secret == nullptr) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("colocate.cluster_secret is empty"),
            errhint("Copy its row from another node."));
  }
  return found;
}

void store_credentials(const Credentials& credentials) {
  const char* const texts[] = {credentials.login, credentials.secret, credentials.previous};
  Datum values[std::size(texts)];
  bool nulls[std::size(texts)];
  for (size_t i = 0; i < std::size(texts); ++i) {
    nulls[i] = texts[i] == nullptr;
    values[i] = nulls[i] ? 0 : CStringGetTextDatum(texts[i]);
  }
  LockRelationOid(secret_table(), RowExclusiveLock);
  pg::scan(secret_table(), InvalidOid, {}, [&](pg::Row row) {
    CatalogTupleUpdate(row.relation, &row.tuple->t_self,
                       heap_form_tuple(RelationGetDescr(row.relation), values, nulls));
  });
  CommandCounterIncrement();
}

void begin_rotation() {
  const Nonce random = new_nonce();
  auto* secret = static_cast<char*>(palloc0(2 * random.size() + 1));
  hex_encode(random.data(), random.size(), secret);
  rotate_to(secret);
}

void end_rotation() { rotate_to(""); }

}  // namespace colocate::remote
