#include "colocate/core/design.hpp"

#include <map>
#include <numeric>
#include <set>
#include <stdexcept>
#include <tuple>

#include "colocate/core/design_columns.hpp"

namespace colocate::core::design {
namespace {

// The column of the child that `key` pairs with the parent's `referenced` column.
std::optional<size_t> paired_with(const ForeignKey& key, size_t referenced) {
  for (size_t i = 0; i < key.referenced.size(); ++i) {
    if (key.referenced[i] == referenced) return key.columns[i];
  }
  return std::nullopt;
}

bool pairs_keys(const ForeignKey& key, const Columns& child_key, const Columns& parent_key) {
  return std::equal(child_key.begin(), child_key.end(), parent_key.begin(), parent_key.end(),
                    [&](size_t child, size_t parent) { return paired_with(key, parent) == child; });
}

class Deriver {
 public:
  explicit Deriver(Schema schema) : design_{std::move(schema), {}, {}, {}}, children_(tables().size()) {
    design_.targets.resize(tables().size());
    for (TableId id = 0; id < tables().size(); ++id) {
      for (const ForeignKey& key : tables()[id].foreign_keys) {
        auto& children = children_[key.parent];
        if (key.parent != id && (children.empty() || children.back() != id)) children.push_back(id);
      }
    }
  }

  Design run(std::optional<TableId> root) && {
    if (root) release_pending_below(*root);
    adopt_declared();
    if (!root && design_.keyed.empty()) root = most_referenced();
    if (root && !target(*root).keyed()) {
      const Table& table = tables()[*root];
      const Index* primary = primary_key(table);
      if (table.key.empty() && !primary) throw std::invalid_argument(table.label + " has no primary key");
      set_keyed(*root, table.key.empty() ? primary->columns : table.key, *root);
    }
    for (size_t next = 0; next < design_.keyed.size(); ++next) spread_from(design_.keyed[next]);
    collect_references();
    return std::move(design_);
  }

 private:
  Schema& tables() { return design_.schema; }
  Target& target(TableId id) { return design_.targets[id]; }

  void set_keyed(TableId id, Columns key, TableId anchor) {
    target(id).placement = Placement::distributed;
    target(id).key = std::move(key);
    target(id).anchor = anchor;
    design_.keyed.push_back(id);
  }

  // A root that the user names overrides what its descendants, and the tables that they reference, have only
  // asked for.
  void release_pending_below(TableId root) {
    if (tables()[root].placement == Placement::distributed && !tables()[root].pending) return;
    std::vector<TableId> queue{root};
    released_.insert(root);
    for (size_t next = 0; next < queue.size(); ++next) {
      for (TableId child : children_[queue[next]]) {
        const Table& table = tables()[child];
        if ((table.pending || table.placement == Placement::home) && released_.insert(child).second) {
          queue.push_back(child);
        }
      }
    }
    for (size_t next = 0; next < queue.size(); ++next) {
      for (const ForeignKey& key : tables()[queue[next]].foreign_keys) {
        const Table& table = tables()[key.parent];
        if ((table.pending || table.placement == Placement::home) && released_.insert(key.parent).second) {
          queue.push_back(key.parent);
        }
      }
    }
  }

  bool has_declared_key(TableId id) {
    return tables()[id].placement == Placement::distributed && !released_.contains(id);
  }

  // Splits the tables that have a key into trees: those whose keys a foreign key pairs, or have one name.
  std::map<TableId, std::vector<TableId>> declared_trees() {
    std::vector<TableId> leader(tables().size());
    std::iota(leader.begin(), leader.end(), 0);
    const auto find = [&](TableId id) {
      while (leader[id] != id) id = leader[id] = leader[leader[id]];
      return id;
    };
    std::map<std::vector<std::pair<std::string, uint32_t>>, TableId> by_name;
    for (TableId id = 0; id < tables().size(); ++id) {
      const Table& table = tables()[id];
      if (!has_declared_key(id)) continue;
      std::vector<std::pair<std::string, uint32_t>> names;
      for (size_t column : table.key) {
        names.emplace_back(tenant_name(table, table.columns[column]), table.columns[column].hash_family);
      }
      if (!names.empty()) leader[find(id)] = find(by_name.emplace(names, id).first->second);
      for (const ForeignKey& key : table.foreign_keys) {
        if (has_declared_key(key.parent) && pairs_keys(key, table.key, tables()[key.parent].key)) {
          leader[find(id)] = find(key.parent);
        }
      }
    }
    std::map<TableId, std::vector<TableId>> trees;
    for (TableId id = 0; id < tables().size(); ++id) {
      if (has_declared_key(id)) trees[find(id)].push_back(id);
    }
    return trees;
  }

  // The table that the others should join: placed already, in the largest group, and the most referenced.
  TableId choose_anchor(const std::vector<TableId>& tree) {
    std::map<GroupId, size_t> group_size;
    for (TableId id : tree) ++group_size[tables()[id].group];
    const auto rank = [&](TableId id) {
      const Table& table = tables()[id];
      return std::tuple(!table.pending, group_size[table.group], table.foreign_keys.empty(),
                        children_[id].size());
    };
    return *std::max_element(tree.begin(), tree.end(),
                             [&](TableId a, TableId b) { return rank(a) < rank(b); });
  }

  // A pending table whose key nothing shares, and that tables with other keys point at, is a lookup table.
  bool is_misplaced_lookup(TableId id) {
    const auto declared = [&](TableId other) { return has_declared_key(other); };
    const Table& table = tables()[id];
    return table.pending && std::any_of(children_[id].begin(), children_[id].end(), declared) &&
           std::none_of(table.foreign_keys.begin(), table.foreign_keys.end(),
                        [&](const ForeignKey& key) { return key.parent != id && declared(key.parent); });
  }

  void adopt_declared() {
    for (const auto& [leader, tree] : declared_trees()) {
      if (tree.size() == 1 && is_misplaced_lookup(leader)) {
        target(leader).placement = Placement::reference;
        continue;
      }
      const TableId anchor = choose_anchor(tree);
      set_keyed(anchor, tables()[anchor].key, anchor);
      for (TableId id : tree) {
        if (id != anchor) set_keyed(id, tables()[id].key, anchor);
      }
    }
    for (TableId id = 0; id < tables().size(); ++id) {
      if (tables()[id].placement == Placement::reference && !released_.contains(id)) {
        target(id).placement = Placement::reference;
      }
    }
  }

  size_t count_descendants(TableId root) {
    std::vector<TableId> queue{root};
    std::vector<bool> seen(tables().size());
    seen[root] = true;
    for (size_t next = 0; next < queue.size(); ++next) {
      for (TableId child : children_[queue[next]]) {
        if (!seen[child]) queue.push_back(child);
        seen[child] = true;
      }
    }
    return queue.size() - 1;
  }

  // Of equals, the one with the most tables below it: the top of a chain.
  std::optional<TableId> most_referenced() {
    std::optional<TableId> best;
    std::pair<size_t, size_t> best_rank{1, 0};
    for (TableId id = 0; id < tables().size(); ++id) {
      const Index* primary = primary_key(tables()[id]);
      if (!primary || target(id).placement != Placement::home) continue;
      const size_t count = std::count_if(children_[id].begin(), children_[id].end(), [&](TableId child) {
        const auto& keys = tables()[child].foreign_keys;
        return std::any_of(keys.begin(), keys.end(), [&](const ForeignKey& key) {
          return key.parent == id && std::is_permutation(key.referenced.begin(), key.referenced.end(),
                                                         primary->columns.begin(), primary->columns.end());
        });
      });
      if (count < best_rank.first) continue;
      if (const std::pair rank{count, count_descendants(id)}; rank > best_rank) {
        best = id;
        best_rank = rank;
      }
    }
    return best;
  }

  void spread_from(TableId id) {
    if (target(id).key.empty()) return;
    for (const ForeignKey& key : tables()[id].foreign_keys) {
      if (target(key.parent).placement != Placement::home) continue;
      Columns parent_key;
      for (size_t column : target(id).key) {
        const auto at = std::find(key.columns.begin(), key.columns.end(), column);
        if (at != key.columns.end()) parent_key.push_back(key.referenced[at - key.columns.begin()]);
      }
      if (parent_key.size() == target(id).key.size()) set_keyed(key.parent, parent_key, target(id).anchor);
    }
    for (TableId child : children_[id]) {
      if (target(child).placement == Placement::home) follow(child);
    }
  }

  // Gives the table the key of one of its keyed parents.
  void follow(TableId id) {
    Table& table = tables()[id];
    std::vector<size_t> links;
    for (size_t i = 0; i < table.foreign_keys.size(); ++i) {
      if (!target(table.foreign_keys[i].parent).key.empty()) links.push_back(i);
    }
    const auto rank = [&](size_t link) {
      const ForeignKey& key = table.foreign_keys[link];
      const Columns& parent_key = target(key.parent).key;
      const auto is_paired = [&](size_t column) { return paired_with(key, column).has_value(); };
      const bool direct = std::all_of(parent_key.begin(), parent_key.end(), is_paired);
      const auto is_declared = [&](size_t column) { return contains(table.key, column); };
      const auto is_required = [&](size_t column) { return table.columns[column].not_null; };
      return std::tuple(direct, std::any_of(key.columns.begin(), key.columns.end(), is_declared),
                        std::all_of(key.columns.begin(), key.columns.end(), is_required),
                        key.on_delete == Action::cascade, -static_cast<long>(key.columns.front()));
    };
    std::stable_sort(links.begin(), links.end(), [&](size_t a, size_t b) { return rank(a) > rank(b); });

    const ForeignKey& best = table.foreign_keys[links.front()];
    Columns key;
    for (size_t parent_column : target(best.parent).key) {
      const auto paired = paired_with(best, parent_column);
      key.push_back(paired ? *paired : column_for_key(table, best.parent, key.size()));
    }
    set_keyed(id, key, target(best.parent).anchor);
    if (design_.fit(id, best) != Fit::widens) return;
    std::copy_if(links.begin(), links.end(), std::back_inserter(target(id).sources),
                 [&](size_t link) { return design_.fit(id, table.foreign_keys[link]) == Fit::widens; });
  }

  // The column of `table` for the key column at `position` of its parent.
  size_t column_for_key(Table& table, TableId parent, size_t position) {
    const TableId anchor = target(parent).anchor;
    return find_or_add_column(table, tables()[parent].columns[target(parent).key[position]], tables()[anchor],
                              target(anchor).key[position]);
  }

  // Whatever a placed table references must be on its node too.
  void collect_references() {
    std::vector<TableId> queue = design_.keyed;
    for (TableId id = 0; id < tables().size(); ++id) {
      if (target(id).placement == Placement::reference) queue.push_back(id);
    }
    for (size_t next = 0; next < queue.size(); ++next) {
      const TableId id = queue[next];
      for (const ForeignKey& key : tables()[id].foreign_keys) {
        Target& parent = target(key.parent);
        if (parent.keyed() || key.parent == id) continue;
        if (parent.placement == Placement::home) queue.push_back(key.parent);
        parent.placement = Placement::reference;
        if (parent.needed_by.empty() || parent.needed_by.back() != id) parent.needed_by.push_back(id);
      }
    }
    std::vector<bool> listed(tables().size());
    for (TableId id = 0; id < tables().size(); ++id) list_reference(id, listed);
  }

  void list_reference(TableId id, std::vector<bool>& listed) {
    if (listed[id] || target(id).placement != Placement::reference) return;
    listed[id] = true;
    for (const ForeignKey& key : tables()[id].foreign_keys) list_reference(key.parent, listed);
    design_.references.push_back(id);
  }

  Design design_;
  std::vector<std::vector<TableId>> children_;
  std::set<TableId> released_;
};

}  // namespace

Fit Design::fit(TableId child, const ForeignKey& key) const {
  const Target& from = targets[child];
  const Target& to = targets[key.parent];
  if (!from.keyed() || !to.keyed()) return Fit::unkeyed;
  if (from.anchor != to.anchor || from.key.size() != to.key.size()) return Fit::crosses;
  Fit fit = Fit::holds;
  for (size_t i = 0; i < from.key.size(); ++i) {
    const auto paired = paired_with(key, to.key[i]);
    if (paired == from.key[i]) continue;
    if (paired || contains(key.columns, from.key[i])) return Fit::crosses;
    fit = Fit::widens;
  }
  return fit;
}

bool Design::lacks_key(TableId table) const {
  const Columns& key = targets[table].key;
  return std::any_of(key.begin(), key.end(),
                     [&](size_t column) { return schema[table].columns[column].added; });
}

bool Design::blocks(TableId table, const Index& index) const {
  const Columns& key = targets[table].key;
  return index.kind != Index::Kind::plain &&
         !std::all_of(key.begin(), key.end(), [&](size_t column) { return contains(index.columns, column); });
}

bool Design::declared(TableId table) const {
  const Table& actual = schema[table];
  const Target& target = targets[table];
  if (actual.placement != target.placement) return false;
  if (!target.keyed()) return true;
  const Table& anchor = schema[target.anchor];
  return actual.key == target.key && anchor.placement == Placement::distributed &&
         actual.group == anchor.group;
}

Design derive(Schema schema, std::optional<TableId> root) { return Deriver(std::move(schema)).run(root); }

const Index* primary_key(const Table& table) {
  const auto found = std::find_if(table.indexes.begin(), table.indexes.end(), [](const Index& index) {
    return index.kind == Index::Kind::primary && index.member.sql.empty();
  });
  return found == table.indexes.end() ? nullptr : &*found;
}

bool contains(const Columns& columns, size_t column) {
  return std::find(columns.begin(), columns.end(), column) != columns.end();
}

bool is_indexed(const Table& table, const Columns& columns) {
  return std::any_of(table.indexes.begin(), table.indexes.end(), [&](const Index& index) {
    return index.serves_lookups && index.columns.size() >= columns.size() &&
           std::is_permutation(columns.begin(), columns.end(), index.columns.begin());
  });
}

}  // namespace colocate::core::design
