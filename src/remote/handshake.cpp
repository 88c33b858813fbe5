#include "colocate/remote/handshake.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/secret.hpp"
#include "colocate/remote/sql.hpp"

extern "C" {
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "common/hmac.h"
#include "common/sha2.h"
}

namespace colocate::remote {
namespace {

constexpr int kProtocolVersion = 1;

using Proof = std::array<uint8, PG_SHA256_DIGEST_LENGTH>;

// The side is part of the proof, so that a challenge cannot be answered by reflecting it.
enum class Side : uint8 { caller, node };

Proof prove(const char* secret, Side side, const Nonce& nonce) {
  const auto bytes = [](const void* data) { return static_cast<const uint8*>(data); };
  Proof proof;
  pg_hmac_ctx* hmac = pg_hmac_create(PG_SHA256);
  const bool done = pg_hmac_init(hmac, bytes(secret), strlen(secret)) == 0 &&
                    pg_hmac_update(hmac, bytes(&side), sizeof(side)) == 0 &&
                    pg_hmac_update(hmac, bytes(nonce.data()), nonce.size()) == 0 &&
                    pg_hmac_final(hmac, proof.data(), proof.size()) == 0;
  pg_hmac_free(hmac);
  if (!done) elog(ERROR, "could not compute a proof of the cluster secret");
  return proof;
}

std::array<const char*, 2> accepted_secrets() {
  const Credentials own = credentials();
  return {own.secret, own.previous ? own.previous : own.secret};
}

void put_proofs(Writer& out, Side side, const Nonce& nonce) {
  for (const char* secret : accepted_secrets()) out.put(prove(secret, side, nonce));
}

void check_proofs(Reader& in, Side side, const Nonce& nonce) {
  bool proven = false;
  for (const Proof& offered : in.get<std::array<Proof, 2>>()) {
    for (const char* secret : accepted_secrets()) {
      const Proof expected = prove(secret, side, nonce);
      uint8 difference = 0;
      for (size_t i = 0; i < expected.size(); ++i) difference |= expected[i] ^ offered[i];
      proven |= difference == 0;
    }
  }
  if (!proven) {
    ereport(ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
            errmsg("the server belongs to another cluster"), errdetail("The cluster secrets differ."),
            errhint("Check the node's address, and correct it with citus_update_node."));
  }
}

// What must be equal for values and trees to mean the same on two nodes.
const char* build() {
  const char* collation = nullptr;
  pg::scan(DatabaseRelationId, DatabaseOidIndexId, {pg::oid_is(Anum_pg_database_oid, MyDatabaseId)},
           [&](pg::Row row) {
             const char* locale = row.string(Anum_pg_database_datctype + 1);  // ICU's; its name varies
             collation =
                 psprintf("%s/%s%s%s", row.string(Anum_pg_database_datcollate),
                          row.string(Anum_pg_database_datctype), locale ? "/" : "", locale ? locale : "");
           });
  const char* version = nullptr;
  pg::scan(ExtensionRelationId, ExtensionOidIndexId,
           {pg::oid_is(Anum_pg_extension_oid, get_extension_oid("colocate", false))},
           [&](pg::Row row) { version = row.string(Anum_pg_extension_extversion); });
  return psprintf("PostgreSQL %s, %zu-bit %s-endian, encoding %s, locale %s, colocate %s with protocol %d",
                  PG_MAJORVERSION, sizeof(void*) * 8,
                  std::endian::native == std::endian::little ? "little" : "big", GetDatabaseEncodingName(),
                  collation, version, kProtocolVersion);
}

// Servers copied from one data directory share their identifier, and can start in the same microsecond.
struct Incarnation {
  uint64 system;
  TimestampTz started;
  int64 postmaster;

  static Incarnation current() { return {GetSystemIdentifier(), PgStartTime, PostmasterPid}; }
  bool operator==(const Incarnation&) const = default;
};

void accept_enrolment(Reader& in) {
  if (in.get<Incarnation>() == Incarnation::current()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the server is this one"),
            errhint("Give the address of another server."));
  }
  const char* login = in.get_text();
  const char* secret = in.get_text();
  if (catalog::nodes().size() > 1 && strcmp(credentials().secret, secret) != 0) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("the server belongs to another cluster"),
            errhint("Remove it from that cluster, or give it a new database."));
  }
  store_credentials({login, secret, nullptr});
}

}  // namespace

Nonce new_nonce() {
  Nonce nonce;
  if (!pg_strong_random(nonce.data(), nonce.size())) elog(ERROR, "could not generate a random number");
  return nonce;
}

void put_greeting(Writer& out, const Hello& hello, const Nonce& theirs, const Nonce& ours) {
  out.put(hello);
  out.put(ours);
  out.put_text(build());
  if (hello.enrol) {
    const Credentials own = credentials();
    out.put(Incarnation::current());
    out.put_text(own.login);
    out.put_text(own.secret);
  }
  put_proofs(out, Side::caller, theirs);
}

std::string_view check_welcome(std::string_view welcome, const Nonce& ours) {
  Reader in(welcome);
  check_proofs(in, Side::node, ours);
  return in.rest();
}

Hello answer_greeting(Writer& out, std::string_view greeting, const Nonce& ours) {
  Reader in(greeting);
  const auto hello = in.get<Hello>();
  const auto theirs = in.get<Nonce>();
  const char* their_build = in.get_text();
  if (hello.enrol && !catalog::active()) run_sql_here("CREATE EXTENSION IF NOT EXISTS colocate");
  if (!catalog::active()) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("the server's database has no colocate extension"));
  }
  if (strcmp(their_build, build()) != 0) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the servers are not compatible"),
            errdetail("That one has %s. This one has %s.", build(), their_build),
            errhint("Use the same versions, encoding and locale on every node."));
  }
  if (hello.enrol) accept_enrolment(in);
  check_proofs(in, Side::caller, ours);
  if (!hello.enrol && catalog::nodes().size() > 1 && catalog::this_node() != hello.callee) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the server is node %d, not node %d", catalog::this_node(), hello.callee),
            errhint("Check the node's address, and correct it with citus_update_node."));
  }
  put_proofs(out, Side::node, theirs);
  out.append(pg::cancel_key());
  return hello;
}

}  // namespace colocate::remote
