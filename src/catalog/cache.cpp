// Invalidation only marks what is stale. Memory is given up when it is replaced, and freed when that
// transaction ends, which keeps callers' pointers valid.
#include "colocate/catalog/cache.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"

namespace colocate::catalog {
namespace {

// Forgotten tables leave their memory behind. After this many, the cache starts afresh.
constexpr int kMaxForgottenTables = 4096;

struct Cache {
  MemoryContext context;
  NodeId this_node;
  pg::Vector<NodeInfo> nodes;
  pg::Vector<NodeId> node_ids;
  pg::HashMap<GroupId, const Group*> groups;
  pg::HashMap<Oid, const Table*> tables;
  int forgotten_tables;
};

Cache* cache = nullptr;
bool stale = true;

// Counts invalidations, so that a load can tell that one arrived while it was reading.
uint64 invalidations = 0;

// catalog_self, whose relcache entry is invalidated by every change of nodes or groups. InvalidOid when the
// extension is absent, and empty when that is not known.
std::optional<Oid> signal_relation;

void relation_changed(Datum /*unused*/, Oid relid) {
  ++invalidations;
  if (!OidIsValid(relid) || relid == signal_relation) {
    signal_relation.reset();
    stale = true;
  } else if (signal_relation == InvalidOid) {
    signal_relation.reset();  // this may be CREATE EXTENSION
  } else if (cache && cache->tables.erase(relid) > 0 && ++cache->forgotten_tables > kMaxForgottenTables) {
    stale = true;
  }
}

Oid find_signal_relation() {
  while (!signal_relation) {
    const uint64 before = invalidations;
    // A user's table of the same name is not ours.
    Oid relid = metadata_relation("catalog_self");
    if (OidIsValid(relid) && !OidIsValid(get_extension_oid("colocate", true))) relid = InvalidOid;
    if (invalidations == before) signal_relation = relid;
  }
  return *signal_relation;
}

void reload() {
  if (!IsTransactionState()) elog(ERROR, "colocate's metadata cannot be read outside a transaction");
  uint64 before;
  Cache* fresh;
  do {
    before = invalidations;
    find_signal_relation();
    MemoryContext context = pg::new_context(TopTransactionContext, "colocate metadata");
    fresh = pg::in_context(context, [&] { return pg::make<Cache>(context, read_this_node(), read_nodes()); });
  } while (invalidations != before);
  for (const NodeInfo& node : fresh->nodes) fresh->node_ids.push_back(node.id);

  if (cache) MemoryContextSetParent(cache->context, TopTransactionContext);
  MemoryContextSetParent(fresh->context, CacheMemoryContext);
  cache = fresh;
  stale = false;
}

// While a transaction commits or aborts nothing can be read, and the last known state serves.
Cache& current() {
  if (stale && (cache == nullptr || IsTransactionState())) reload();
  return *cache;
}

const Group* find_group(GroupId id) {
  for (;;) {
    Cache& known = current();
    if (const auto found = known.groups.find(id); found != known.groups.end()) return found->second;
    const Group* loaded = pg::in_context(known.context, [&] { return read_group(id); });
    if (stale) continue;
    if (loaded) known.groups.emplace(id, loaded);
    return loaded;
  }
}

bool belongs_to_session(Oid relid) {
  if (relid < FirstNormalObjectId) return true;
  const char kind = get_rel_relkind(relid);
  const bool has_rows = kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
                        kind == RELKIND_MATVIEW || kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_SEQUENCE;
  return !has_rows || get_rel_persistence(relid) == RELPERSISTENCE_TEMP ||
         get_rel_namespace(relid) == get_namespace_oid("colocate", true);
}

// The group is null if it has been dropped since the table's row was read.
Table load_table(Oid relid) {
  if (belongs_to_session(relid)) return {relid, TableKind::session};

  Oid placed = relid;
  std::optional<Placement> placement = read_placement(relid);
  while (!placement) {
    const List* parents = parents_of(placed);
    if (parents == NIL) break;
    placed = linitial_oid(parents);
    placement = read_placement(placed);
  }
  if (!placement || placement->pending) return {relid, TableKind::home, find_group(kHomeGroup)};
  const auto own_column = [&](AttrNumber column) {
    return key_column(relid,
                      placed == relid ? column : get_attnum(relid, get_attname(placed, column, false)));
  };
  return {relid, placement->kind, find_group(placement->group), pg::map_to_span(placement->key, own_column)};
}

const Table& add_table(Oid relid) {
  for (;;) {
    const uint64 before = invalidations;
    const Table loaded = load_table(relid);
    const bool complete = loaded.kind == TableKind::session || loaded.group != nullptr;
    if (!complete) AcceptInvalidationMessages();
    Cache& known = current();
    if (invalidations != before) continue;
    if (!complete) elog(ERROR, "the colocation group of relation %u is missing", relid);

    const Table* kept = pg::in_context(known.context, [&] {
      const auto key = loaded.key.empty() ? loaded.key : pg::map_to_span(loaded.key, std::identity{});
      return pg::make<Table>(relid, loaded.kind, loaded.group, key);
    });
    known.tables.insert_or_assign(relid, kept);
    return *kept;
  }
}

const NodeInfo* find_node(NodeId id) {
  const std::span<const NodeInfo> all = nodes();
  const auto found =
      std::partition_point(all.begin(), all.end(), [id](const NodeInfo& node) { return node.id < id; });
  return found != all.end() && found->id == id ? &*found : nullptr;
}

}  // namespace

bool active() {
  if (!signal_relation) {
    if (!IsTransactionState() || !OidIsValid(MyDatabaseId)) return cache != nullptr;
    if (IsBinaryUpgrade) return false;
    find_signal_relation();
  }
  if (signal_relation == InvalidOid) return false;
  return !creating_extension || CurrentExtensionObject != get_extension_oid("colocate", true);
}

NodeId this_node() { return current().this_node; }

std::span<const NodeInfo> nodes() { return current().nodes; }

std::span<const NodeId> node_ids() { return current().node_ids; }

const NodeInfo& node(NodeId id) {
  const NodeInfo* found = find_node(id);
  if (found == nullptr)
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("node %d does not exist", id));
  return *found;
}

const char* node_name(NodeId id) {
  const NodeInfo* found = find_node(id);
  return found ? psprintf("%s:%s", found->host, found->port) : psprintf("%d", id);
}

const Group& group(GroupId id) {
  const Group* found = find_group(id);
  if (found == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("colocation group %d does not exist", id));
  }
  return *found;
}

const Table& table(Oid relid) {
  const auto& tables = current().tables;
  const auto found = tables.find(relid);
  return found != tables.end() ? *found->second : add_table(relid);
}

void install_cache() { CacheRegisterRelcacheCallback(relation_changed, 0); }

}  // namespace colocate::catalog
