#include "colocate/txn/stable_functions.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/txn/domain_checks.hpp"

extern "C" {
#include "catalog/pg_language.h"
}

namespace colocate::txn {
namespace {

// What a function may read.
struct Reads {
  static constexpr int kMany = 2;

  int queries = 0;
  bool elsewhere = false;
};

struct Function {
  Oid oid;
  std::string name;
  std::optional<Reads> reads;
};

// Users' STABLE functions, by the hash value under which plans list them.
std::unordered_multimap<uint32, Function> functions;
std::unordered_map<Oid, bool> writes_that_call;  // by table
bool functions_changed = true;
bool tables_changed = false;

void refresh() {
  [[maybe_unused]] static const bool watching = [] {
    CacheRegisterSyscacheCallback(
        PROCOID, [](Datum, int, uint32) { functions_changed = true; }, 0);
    CacheRegisterRelcacheCallback([](Datum, Oid) { tables_changed = true; }, 0);
    return true;
  }();
  static uint64 domains_seen = 0;
  tables_changed |= std::exchange(domains_seen, domain_checks_version()) != domain_checks_version();
  if (std::exchange(tables_changed, false) || functions_changed) {
    writes_that_call.clear();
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

Reads reads_of_name(const char* word) {
  Reads reads;
  pg::Vector<Oid> tables;
  pg::scan(RelationRelationId, ClassNameNspIndexId,
           {{Anum_pg_class_relname, F_NAMEEQ, CStringGetDatum(word)}}, [&](pg::Row row) {
             const auto& relation = row.as<FormData_pg_class>();
             if (relation.oid < FirstNormalObjectId) return;
             if (relation.relkind == RELKIND_VIEW) reads = {Reads::kMany, true};
             if (relation.relkind == RELKIND_RELATION || relation.relkind == RELKIND_PARTITIONED_TABLE)
               tables.push_back(relation.oid);
           });
  for (const Oid table : tables) {
    const catalog::TableKind kind = catalog::table(table).kind;
    reads.queries = std::max(reads.queries, 1);
    reads.elsewhere |= kind == catalog::TableKind::distributed ||
                       (kind == catalog::TableKind::home && catalog::this_node() != kHomeNode);
  }
  return reads;
}

// The folded words and the semicolons, and what follows each double quote, which may be a name.
pg::Vector<const char*> words_of(Oid function) {
  const char* source =
      TextDatumGetCString(OidFunctionCall1(F_PG_GET_FUNCTIONDEF, ObjectIdGetDatum(function)));
  pg::Vector<const char*> words;
  for (const char* at = strchr(source, '\n'); *at != '\0';) {
    const size_t length = strcspn(at, ";\"");
    pg::any_word(pnstrdup(at, length), [&](const char* word) {
      words.push_back(word);
      return false;
    });
    at += length;
    if (*at == ';') words.push_back(";");
    if (*at == '"')
      words.push_back(pnstrdup(at + 1, std::min<size_t>(strcspn(at + 1, "\""), NAMEDATALEN - 1)));
    if (*at != '\0') ++at;
  }
  return words;
}

Reads find_reads(const Function& function, pg::Vector<Oid>& visited) {
  if (std::find(visited.begin(), visited.end(), function.oid) != visited.end()) return {Reads::kMany};
  visited.push_back(function.oid);
  Reads all;
  int in_statement = 0;
  bool loops = false;
  for (const std::string_view word : words_of(function.oid)) {
    if (word == "execute") return {Reads::kMany, true};
    if (word == ";") all.queries += std::exchange(in_statement, 0);
    loops |= word == "loop";
    Reads named = reads_of_name(word.data());
    const pg::Vector<Oid> checks = checks_of_types_named(word.data());
    for (const auto& [hash, other] : functions) {
      const bool is_called = other.name == word || std::ranges::count(checks, other.oid) > 0;
      const Reads called = is_called ? find_reads(other, visited) : Reads{};
      if (called.queries > 0) named = {Reads::kMany, named.elsewhere || called.elsewhere};
    }
    in_statement = std::max(in_statement, named.queries);
    all.elsewhere |= named.elsewhere;
  }
  all.queries = (all.queries + in_statement) * (loops ? Reads::kMany : 1);
  return all;
}

Reads& operator+=(Reads& sum, Reads more) {
  return sum = {sum.queries + more.queries, sum.elsewhere || more.elsewhere};
}

Reads reads_of_hash(uint32 hash) {
  Reads sum;
  for (auto [entry, end] = functions.equal_range(hash); entry != end; ++entry) {
    Function& function = entry->second;
    pg::Vector<Oid> visited;
    if (!function.reads) function.reads = find_reads(function, visited);
    sum += *function.reads;
  }
  return sum;
}

Reads reads_of_function(Oid function) {
  if (function < FirstNormalObjectId) return {};
  return reads_of_hash(GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function)));
}

Reads reads_of_functions(const pg::Vector<Oid>& called) {
  Reads sum;
  for (const Oid function : called) sum += reads_of_function(function);
  return sum;
}

Reads reads_of_expression(const void* expression) {
  Reads sum = reads_of_functions(checks_of_casts(expression));
  pg::walk(expression, [&](Node* node, int) {
    const auto add = [](Oid function, void* reads) {
      *static_cast<Reads*>(reads) += reads_of_function(function);
      return false;
    };
    check_functions_in_node(node, add, &sum);
    return pg::Step::descend;
  });
  return sum;
}

// Before analysis, a call is only a name.
bool add_reads_of_syntax(Node* node, void* sum) {
  if (node == nullptr) return false;
  for (const auto& [hash, function] : functions) {
    if (IsA(node, FuncCall) && function.name == strVal(llast(castNode(FuncCall, node)->funcname)))
      *static_cast<Reads*>(sum) += reads_of_hash(hash);
  }
  return raw_expression_tree_walker(node, pg::detail::callback<pg::detail::Walker>(add_reads_of_syntax), sum);
}

Reads reads_of_syntax(const void* syntax) {
  Reads sum;
  add_reads_of_syntax(pg::as_node(syntax), &sum);
  return sum;
}

Reads reads_of_writing(Oid root, bool with_defaults) {
  Reads sum;
  const auto add = [&](const char* expression) {
    if (expression != nullptr) sum += reads_of_expression(stringToNode(expression));
  };
  for (const Oid member : pg::each<Oid>(pg::table_and_descendants(root, AccessShareLock))) {
    Relation table = try_relation_open(member, AccessShareLock);
    if (table == nullptr) continue;
    sum += reads_of_functions(checks_of_type(table->rd_rel->reltype));
    for (int i = 0; table->trigdesc != nullptr && i < table->trigdesc->numtriggers; ++i) {
      add(table->trigdesc->triggers[i].tgqual);
      sum += reads_of_function(table->trigdesc->triggers[i].tgfoid);
    }
    if (const TupleConstr* rules = table->rd_att->constr) {
      for (const ConstrCheck& check : std::span(rules->check, rules->num_check)) add(check.ccbin);
      for (int i = 0; with_defaults && i < rules->num_defval; ++i) add(rules->defval[i].adbin);
    }
    relation_close(table, NoLock);
  }
  return sum;
}

bool writing_reads_elsewhere(Oid table) {
  if (const auto known = writes_that_call.find(table); known != writes_that_call.end()) return known->second;
  const bool reads = reads_of_writing(table, false).elsewhere;
  return writes_that_call[table] = reads;
}

}  // namespace

bool calls_stable_reader(const PlannedStmt* plan) {
  refresh();
  if (functions.empty()) return false;
  for (const PlanInvalItem* item : pg::each<PlanInvalItem>(plan->invalItems)) {
    if (item->cacheId == PROCOID && reads_of_hash(item->hashValue).elsewhere) return true;
  }
  const bool writes = plan->commandType != CMD_SELECT || plan->hasModifyingCTE;
  for (const Oid table : pg::each<Oid>(writes ? plan->relationOids : NIL)) {
    if (writing_reads_elsewhere(table)) return true;
  }
  return false;
}

List* domain_dependencies(const Query* query) {
  List* items = NIL;
  if (!catalog::active()) return items;
  for (const Oid function : checks_of_casts(query)) {
    auto* item = makeNode(PlanInvalItem);
    item->cacheId = PROCOID;
    item->hashValue = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
    items = lappend(items, item);
  }
  return items;
}

bool is_stable_domain_check(Oid function) {
  return function >= FirstNormalObjectId && catalog::active() && is_domain_check(function) &&
         func_volatile(function) == PROVOLATILE_STABLE;
}

bool is_stable_reader(Oid function) {
  refresh();
  return reads_of_function(function).elsewhere;
}

bool command_calls_stable_reader(const Node* command) {
  refresh();
  if (functions.empty()) return false;
  if (IsA(command, CopyStmt)) {
    const auto* copy = reinterpret_cast<const CopyStmt*>(command);
    const Oid table = copy->is_from ? RangeVarGetRelid(copy->relation, NoLock, true) : InvalidOid;
    return (table != InvalidOid && reads_of_writing(table, true).elsewhere) ||
           reads_of_syntax(copy->whereClause).elsewhere;
  }
  if (IsA(command, ExecuteStmt))
    return reads_of_syntax(reinterpret_cast<const ExecuteStmt*>(command)->params).elsewhere;
  return reads_of_expression(reinterpret_cast<const CallStmt*>(command)->funcexpr->args).queries >=
         Reads::kMany;
}

void keep_as_query(Query* expression) {
  if (expression->commandType != CMD_SELECT || expression->rtable != NIL || expression->hasSubLinks ||
      expression->jointree->quals != nullptr || !catalog::active()) {
    return;
  }
  refresh();
  if (reads_of_expression(expression->targetList).queries >= Reads::kMany)
    expression->jointree->quals = makeBoolConst(true, false);
}

}  // namespace colocate::txn
