#include "colocate/core/design_check.hpp"

#include <array>
#include <cmath>
#include <map>
#include <set>

#include "colocate/core/design_sql.hpp"

namespace colocate::core::design {
namespace {

class Checker {
 public:
  Checker(const Design& design, int64_t large_bytes)
      : design_(design), schema_(design.schema), large_bytes_(large_bytes) {}

  std::vector<Finding> run() && {
    for (TableId id : design_.references) check_reference(id);
    for (TableId id : design_.keyed) check_keyed(id);
    for (const auto& [parent, children] : crossed_) check_crossed(parent, children);
    std::stable_sort(findings_.begin(), findings_.end(),
                     [](const Finding& a, const Finding& b) { return a.severity < b.severity; });
    return std::move(findings_);
  }

 private:
  void report(Severity severity, const char* code, TableId id, const std::string& message, std::string fix,
              std::string sql = {}) {
    findings_.push_back(
        {severity, code, id, schema_[id].label + " " + message, std::move(fix), std::move(sql)});
  }

  std::string key_of(TableId id) const { return column_list(schema_[id], design_.targets[id].key); }

  void check_keyed(TableId id) {
    const size_t before = findings_.size();
    if (design_.lacks_key(id)) check_missing_key(id);
    for (const Index& index : schema_[id].indexes) {
      if (!design_.blocks(id, index)) continue;
      report(Severity::error, "blocked", id,
             "cannot be distributed by " + key_of(id) + ": its " + describe(index) + " lacks that key.",
             "Add " + key_of(id) + " to it. " + uniqueness_change(design_, id, index),
             widen_index(design_, id, index));
    }
    for (const ForeignKey& key : schema_[id].foreign_keys) check_foreign_key(id, key);
    check_two_roots(id);
    const bool ready =
        std::none_of(findings_.begin() + static_cast<long>(before), findings_.end(),
                     [](const Finding& finding) { return finding.severity == Severity::error; });
    if (schema_[id].placement == Placement::home) {
      if (ready) check_can_follow(id);
    } else {
      check_colocation(id);
    }

    const Columns& key = design_.targets[id].key;
    if (!key.empty() && !design_.lacks_key(id) && !is_indexed(schema_[id], key)) {
      report(Severity::warning, "key_not_indexed", id,
             "has no index that begins with its distribution key, " + key_of(id) + ".",
             "Add one: a query for one tenant reads the rows of all tenants on its node.",
             create_index(schema_[id], key));
    }
    check_upkeep(id);
  }

  void check_missing_key(TableId id) {
    const Table& table = schema_[id];
    const Target& target = design_.targets[id];
    std::vector<std::string> statements{add_columns(table, target.key)};
    TableId parent = target.anchor;
    for (size_t source : target.sources) {
      const ForeignKey& key = table.foreign_keys[source];
      if (source == target.sources.front()) parent = key.parent;
      statements.push_back(fill_columns(schema_, id, target.key, key, design_.targets[key.parent].key));
    }
    report(Severity::error, "missing_key_column", id,
           "references " + schema_[parent].label + " and lacks its distribution key, " + key_of(parent) + ".",
           "Add " + key_of(id) + " and fill it from " + schema_[parent].label + ". New rows must supply it.",
           join(statements, "\n"));
  }

  void check_foreign_key(TableId id, const ForeignKey& key) {
    const Fit fit = design_.fit(id, key);
    if (fit == Fit::unkeyed) return;
    if (fit == Fit::crosses) {
      if (design_.targets[id].anchor != design_.targets[key.parent].anchor) crossed_[key.parent].insert(id);
      return;
    }
    const ForeignKey widened = widen(design_, id, key);
    const std::string lost = lost_behaviour(key, widened);
    const auto replace = [&] {
      return drop_foreign_key(schema_[id], key) + "\n" + add_foreign_key(schema_, id, widened);
    };
    if (fit == Fit::holds && !lost.empty()) {
      report(Severity::error, "blocked", id,
             "cannot be distributed by " + key_of(id) + ": its foreign key " + key.name_sql +
                 " overwrites that key.",
             "Change the action." + lost, replace());
    } else if (fit == Fit::widens && !design_.lacks_key(id)) {
      report(Severity::error, "foreign_key_without_key", id,
             "has " + key_of(id) + ", but its foreign key " + key.name_sql + " to " +
                 schema_[key.parent].label + " leaves it out.",
             "Put " + key_of(id) + " first in the foreign key, once " + schema_[key.parent].label +
                 " has a key to match." + lost,
             replace());
    }
  }

  // A row lives with one tenant, and these foreign keys may name two.
  void check_two_roots(TableId id) {
    const Table& table = schema_[id];
    std::map<TableId, std::vector<const ForeignKey*>> by_parent;
    for (const ForeignKey& key : table.foreign_keys) {
      const Target& parent = design_.targets[key.parent];
      if (parent.keyed() && parent.anchor == design_.targets[id].anchor)
        by_parent[key.parent].push_back(&key);
    }
    for (const auto& [parent, keys] : by_parent) {
      std::vector<std::string> names;
      std::vector<std::string> drops;
      for (const ForeignKey* key : keys) {
        names.push_back("(" + column_list(table, key->columns) + ")");
        if (design_.fit(id, *key) == Fit::crosses) drops.push_back(drop_foreign_key(table, *key));
      }
      if (drops.empty() && (keys.size() < 2 || parent == id || !design_.lacks_key(id))) continue;
      const std::string& other = schema_[parent].label;
      report(drops.empty() ? Severity::warning : Severity::error, "two_roots", id,
             "references " + other + " by " + join(names, " and by ") +
                 ", and a row can live only with its " + key_of(id) + ".",
             std::string(drops.empty()
                             ? "If both are always of one tenant, add the key to both. Otherwise choose"
                             : "Choose") +
                 ": keep the side that most queries filter by and drop the other foreign key; store the row "
                 "once for each side; or make " +
                 other + " a reference table.",
             join(drops, "\n"));
    }
  }

  void check_can_follow(TableId id) {
    const Table& table = schema_[id];
    const TableId anchor = design_.targets[id].anchor;
    const bool big = table.bytes > large_bytes_;
    report(big ? Severity::warning : Severity::info, big ? "big_on_home" : "can_follow", id,
           (big ? "holds " + format_bytes(static_cast<double>(table.bytes)) + " on the home node and " : "") +
               "can be distributed by " + key_of(id) +
               (anchor == id ? ", as the root." : ", with " + schema_[anchor].label + "."),
           anchor == id ? "Distribute it first." : "Distribute it after " + schema_[anchor].label + ".",
           place(design_, id));
  }

  // The tables that must be placed before the pending table `id` can leave the home node.
  std::vector<TableId> awaited_by(TableId id) {
    if (neighbours_.empty()) {
      neighbours_.resize(schema_.size());
      for (TableId child = 0; child < schema_.size(); ++child) {
        for (const ForeignKey& key : schema_[child].foreign_keys) {
          neighbours_[child].insert(key.parent);
          if (design_.targets[key.parent].keyed()) neighbours_[key.parent].insert(child);
        }
      }
    }
    std::vector<TableId> awaited;
    std::copy_if(neighbours_[id].begin(), neighbours_[id].end(), std::back_inserter(awaited),
                 [&](TableId other) { return other != id && !design_.declared(other); });
    std::stable_partition(awaited.begin(), awaited.end(),
                          [&](TableId other) { return !design_.targets[other].keyed(); });
    return awaited;
  }

  void check_colocation(TableId id) {
    const Table& table = schema_[id];
    const Target& target = design_.targets[id];
    if (target.keyed() && !design_.declared(id)) {
      const std::string& anchor = schema_[target.anchor].label;
      report(table.pending ? Severity::error : Severity::warning, "lost_colocation", id,
             "holds the same tenants as " + anchor + ", by " + key_of(id) +
                 ", but is not in its colocation group.",
             "Put it in the group of " + anchor + ": until then, their joins move rows between nodes.",
             place(design_, id));
    } else if (table.pending) {
      const std::vector<TableId> awaited = awaited_by(id);
      std::vector<std::string> calls;
      for (TableId other : awaited) calls.push_back(place(design_, other));
      report(Severity::error, "lost_colocation", id,
             "is pending: its rows stay on the home node until every table linked to it by foreign keys is "
             "placed.",
             awaited.empty()
                 ? "Mend the findings of the tables that are linked to it."
                 : "Place " + table_list(schema_, awaited) + ", after mending any findings there.",
             join(calls, "\n"));
    }
  }

  void check_reference(TableId id) {
    const Table& table = schema_[id];
    const bool large = table.bytes > large_bytes_;
    const std::string size = format_bytes(static_cast<double>(table.bytes));
    if (table.placement == Placement::reference) {
      if (large) {
        report(Severity::warning, "reference_table_large", id,
               "is a reference table of " + size + " on every node.",
               "Distribute it if its rows belong to tenants, or move its rarely joined columns to another "
               "table.");
      }
      check_colocation(id);
    } else {
      std::vector<TableId> first;
      std::vector<std::string> calls;
      for (const ForeignKey& key : table.foreign_keys) {
        if (key.parent == id || design_.declared(key.parent) || contains(first, key.parent)) continue;
        first.push_back(key.parent);
        calls.push_back(place(design_, key.parent));
      }
      calls.push_back(place(design_, id));
      std::string fix = "Make it a reference table.";
      if (!first.empty()) fix += " That waits for " + table_list(schema_, first) + ", which it references.";
      if (large) fix += " It is large, though: every node would hold its " + size + ".";
      report(Severity::warning, "should_be_reference", id,
             "is referenced by " + table_list(schema_, design_.targets[id].needed_by) +
                 ", by a column that is not a distribution key.",
             fix, join(calls, "\n"));
    }
    check_upkeep(id);
  }

  // Tables of another tree reference `parent`, which has a tree of its own.
  void check_crossed(TableId parent, const std::set<TableId>& children) {
    std::vector<TableId> tree;
    std::copy_if(design_.keyed.begin(), design_.keyed.end(), std::back_inserter(tree), [&](TableId other) {
      return other != parent && design_.targets[other].anchor == design_.targets[parent].anchor;
    });
    const std::string referrers = table_list(schema_, {children.begin(), children.end()});
    report(Severity::error, "should_be_reference", parent,
           "is referenced by " + referrers + ", by a column that is not the distribution key there.",
           "It cannot simply become a reference table, as it is distributed by " + key_of(parent) +
               (tree.empty() ? "" : " along with " + table_list(schema_, tree)) +
               ". Give both sides one key, make its whole tree reference tables, or drop the foreign key.");
    for (TableId child : children) {
      for (const ForeignKey& key : schema_[child].foreign_keys) {
        if (key.parent == parent) check_foreign_tenant(child, key);
      }
    }
  }

  // The child could take the key of the other tree, had it the column.
  void check_foreign_tenant(TableId id, const ForeignKey& key) {
    const Table& parent = schema_[key.parent];
    const Columns& parent_key = design_.targets[key.parent].key;
    Schema pair{schema_[id], parent};
    Columns columns;
    for (size_t column : parent_key) {
      const auto same_name = [&](const Column& own) { return own.name == parent.columns[column].name; };
      if (contains(key.referenced, column) ||
          std::any_of(pair[0].columns.begin(), pair[0].columns.end(), same_name)) {
        return;
      }
      columns.push_back(pair[0].columns.size());
      pair[0].columns.push_back(parent.columns[column]);
      pair[0].columns.back().added = true;
    }
    if (columns.empty()) return;
    ForeignKey link = key;
    link.parent = 1;
    report(Severity::error, "missing_key_column", id,
           "references " + parent.label + " and lacks its distribution key, " + key_of(key.parent) + ".",
           "To keep it with " + parent.label + ", add the column, fill it and distribute by it.",
           add_columns(pair[0], columns) + "\n" + fill_columns(pair, 0, columns, link, parent_key));
  }

  // What any placed table needs.
  void check_upkeep(TableId id) {
    const Table& table = schema_[id];
    std::set<Columns> reported;
    for (const ForeignKey& key : table.foreign_keys) {
      if (is_indexed(table, key.columns) || !reported.insert(key.columns).second) continue;
      report(Severity::warning, "foreign_key_not_indexed", id,
             "has no index that begins with (" + column_list(table, key.columns) + "), its foreign key to " +
                 schema_[key.parent].label + ".",
             "Add one: each delete from " + schema_[key.parent].label + " scans " + table.label + ".",
             create_index(table, key.columns));
    }
    if (!table.has_replica_identity) {
      report(Severity::warning, "no_primary_key", id,
             "has no primary key, so writes wait longer if its rows are updated while it moves.",
             design_.targets[id].key.empty() ? "Add a primary key."
                                             : "Add a primary key that includes " + key_of(id) + ".");
    }
  }

  const Design& design_;
  const Schema& schema_;
  const int64_t large_bytes_;
  std::vector<Finding> findings_;
  std::map<TableId, std::set<TableId>> crossed_;  // by parent, its children in other trees
  std::vector<std::set<TableId>> neighbours_;
};

}  // namespace

const char* to_string(Severity severity) {
  return std::array{"error", "warning", "info"}[static_cast<size_t>(severity)];
}

std::vector<Finding> check(const Design& design, int64_t large_bytes) {
  return Checker(design, large_bytes).run();
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{" bytes", " kB", " MB", " GB", " TB"};
  size_t unit = 0;
  for (; bytes >= 10 * 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return std::to_string(std::llround(bytes)) + kUnits[unit];
}

}  // namespace colocate::core::design
