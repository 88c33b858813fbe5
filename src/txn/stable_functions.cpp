#include "colocate/txn/stable_functions.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "parser/scansup.h"
}

namespace colocate::txn {
namespace {

struct Function {
  Oid oid;
  std::string name;
  std::optional<bool> reads;
};

// Users' STABLE functions, by the hash value under which plans list them.
std::unordered_multimap<uint32, Function> functions;
bool functions_changed = true;
bool tables_changed = false;

void refresh() {
  [[maybe_unused]] static const bool watching = [] {
    CacheRegisterSyscacheCallback(
        PROCOID, [](Datum, int, uint32) { functions_changed = true; }, 0);
    CacheRegisterRelcacheCallback([](Datum, Oid) { tables_changed = true; }, 0);
    return true;
  }();
  if (std::exchange(tables_changed, false)) {
    for (auto& [hash, function] : functions) function.reads.reset();
  }
  if (!functions_changed) return;
  functions.clear();
  const Oid own_schema = get_namespace_oid("colocate", false);
  pg::scan(ProcedureRelationId, InvalidOid,
           {{Anum_pg_proc_provolatile, F_CHAREQ, CharGetDatum(PROVOLATILE_STABLE)}}, [&](pg::Row row) {
             const auto& function = row.as<FormData_pg_proc>();
             if (function.oid < FirstNormalObjectId || function.pronamespace == own_schema ||
                 function.prolang == ClanguageId || function.prolang == INTERNALlanguageId)
               return;
             functions.emplace(GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function.oid)),
                               Function{function.oid, NameStr(function.proname), std::nullopt});
           });
  functions_changed = false;
}

bool names_table_elsewhere(const char* word) {
  pg::Vector<Oid> relations;
  bool found = false;
  pg::scan(RelationRelationId, ClassNameNspIndexId,
           {{Anum_pg_class_relname, F_NAMEEQ, CStringGetDatum(word)}}, [&](pg::Row row) {
             const auto& relation = row.as<FormData_pg_class>();
             if (relation.oid < FirstNormalObjectId) return;
             found |= relation.relkind == RELKIND_VIEW;
             if (relation.relkind == RELKIND_RELATION || relation.relkind == RELKIND_PARTITIONED_TABLE)
               relations.push_back(relation.oid);
           });
  return found || std::any_of(relations.begin(), relations.end(), [](Oid relation) {
           const catalog::TableKind kind = catalog::table(relation).kind;
           return kind == catalog::TableKind::distributed ||
                  (kind == catalog::TableKind::home && catalog::this_node() != kHomeNode);
         });
}

// Each name as PostgreSQL would fold it, and each quoted one as it is.
pg::Vector<const char*> words_of(Oid function) {
  const std::string_view source =
      TextDatumGetCString(OidFunctionCall1(F_PG_GET_FUNCTIONDEF, ObjectIdGetDatum(function)));
  const auto is_letter = [](char c) {
    return isalnum(static_cast<unsigned char>(c)) || c == '_' || IS_HIGHBIT_SET(c);
  };
  pg::Vector<const char*> words;
  for (auto at = source.begin() + source.find('\n'); at != source.end();) {
    const bool quoted = *at == '"';
    const auto end =
        quoted ? std::find(++at, source.end(), '"') : std::find_if_not(at, source.end(), is_letter);
    const int length = static_cast<int>(end - at);
    if (length > 0)
      words.push_back(quoted ? pnstrdup(&*at, std::min(length, NAMEDATALEN - 1))
                             : downcase_truncate_identifier(&*at, length, false));
    at = end == source.end() ? end : end + (quoted || length == 0);
  }
  return words;
}

bool reads_elsewhere(const Function& function, pg::Vector<Oid>& visited) {
  if (std::find(visited.begin(), visited.end(), function.oid) != visited.end()) return false;
  visited.push_back(function.oid);
  for (const char* word : words_of(function.oid)) {
    if (strcmp(word, "execute") == 0 || names_table_elsewhere(word)) return true;
    for (const auto& [hash, other] : functions) {
      if (other.name == word && reads_elsewhere(other, visited)) return true;
    }
  }
  return false;
}

}  // namespace

bool calls_stable_reader(const PlannedStmt* plan) {
  refresh();
  for (const PlanInvalItem* item : pg::each<PlanInvalItem>(plan->invalItems)) {
    const auto [begin, end] = functions.equal_range(item->hashValue);
    for (auto entry = begin; item->cacheId == PROCOID && entry != end; ++entry) {
      Function& function = entry->second;
      if (!function.reads) {
        pg::Vector<Oid> visited;
        function.reads = reads_elsewhere(function, visited);
      }
      if (*function.reads) return true;
    }
  }
  return false;
}

}  // namespace colocate::txn
