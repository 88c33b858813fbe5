#include "colocate/executor/plan.hpp"

#include "colocate/executor/aggregates.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "common/cryptohash.h"
#include "common/sha2.h"
}

namespace colocate::executor {
namespace {

const char* copy_text(const char* text) { return text ? pstrdup(text) : nullptr; }

// A cryptographic hash, so that nobody can make one fragment pass for another in a node's cache.
Digest digest_of(std::string_view bytes) {
  std::array<uint64, PG_SHA256_DIGEST_LENGTH / sizeof(uint64)> hash{};
  pg_cryptohash_ctx* state = pg_cryptohash_create(PG_SHA256);
  if (pg_cryptohash_init(state) < 0 ||
      pg_cryptohash_update(state, reinterpret_cast<const uint8*>(bytes.data()), bytes.size()) < 0 ||
      pg_cryptohash_final(state, reinterpret_cast<uint8*>(hash.data()), sizeof(hash)) < 0) {
    elog(ERROR, "could not hash a fragment: %s", pg_cryptohash_error(state));
  }
  pg_cryptohash_free(state);
  return {hash[0], hash[1]};
}

bool only_inserts(const Query* query) {
  if (query->commandType != CMD_INSERT) return false;
  const RangeTblEntry* target = rt_fetch(query->resultRelation, query->rtable);
  return !pg::any_of<RangeTblEntry>(query, [&](const RangeTblEntry* entry) {
    // ON CONFLICT's EXCLUDED passes for a composite type.
    return entry != target && entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_COMPOSITE_TYPE;
  });
}

}  // namespace

bool has_side_effects(const void* tree) {
  const check_function_callback may_write = [](Oid function, void*) {
    return function >= FirstNormalObjectId && func_volatile(function) == PROVOLATILE_VOLATILE;
  };
  return pg::walk(tree, [&](Node* node, int) {
    return check_functions_in_node(node, may_write, nullptr) ? pg::Step::stop : pg::Step::descend;
  });
}

void Fragment::copy_children() {
  query = pg::copy(query);
  targets = pg::copy(targets);
  inputs = pg::copy(inputs);
  if (portable) portable = DatumGetByteaPCopy(PointerGetDatum(portable));
}

void Input::copy_children() {
  name = copy_text(name);
  producer = pg::copy(producer);
  key = pg::copy(key);
  tables = copy_text(tables);
  key_names = copy_text(key_names);
}

void Scan::copy_children() {
  fragment = pg::copy(fragment);
  order = pg::copy(order);
}

// Locations would make equal queries differ, and are lost on the way, so only our marks travel.
void seal(Fragment* fragment) {
  Query* query = pg::shallow_copy(fragment->query);
  query->stmt_location = -1;
  query->stmt_len = 0;
  remote::Writer out;
  remote::put_tree(out, query);
  pg::for_each<Aggref>(query, [&](const Aggref* aggregate) { out.put(std::min(aggregate->location, -1)); });
  fragment->portable = cstring_to_text_with_len(out.view().data(), static_cast<int>(out.size()));
  fragment->digest = digest_of(out.view());

  fragment->writes = query->commandType != CMD_SELECT || query->hasModifyingCTE;
  fragment->is_volatile = contain_volatile_functions(pg::as_node(query));
  fragment->may_write = fragment->writes ||
                        pg::any_of<Query>(query, [](const Query* level) { return level->rowMarks != NIL; }) ||
                        (fragment->is_volatile && has_side_effects(query));
  List* written = NIL;
  for (const auto* write : pg::each<Query>(pg::writes_in(query)))
    written = lappend_oid(written, pg::target_of(write));
  fragment->row_triggers = row_triggers_of(written);
  fragment->in_turns = fragment->row_triggers.before_use_tables ||
                       (fragment->writes ? calls_volatile_table_user(query) || calls_seeded_random(query)
                                         : calls_writer(query));
  fragment->blind = only_inserts(query);
}

Query* unseal(std::string_view portable) {
  remote::Reader in(portable);
  auto* query = pg::node_cast<Query>(remote::get_tree(in));
  pg::for_each<Aggref>(query, [&](Aggref* aggregate) { aggregate->location = in.get<int>(); });
  return query;
}

}  // namespace colocate::executor
