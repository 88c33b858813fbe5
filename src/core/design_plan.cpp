#include "colocate/core/design_plan.hpp"

#include <set>

#include "colocate/core/design_sql.hpp"

namespace colocate::core::design {
namespace {

bool all_required(const Table& table, const Columns& columns) {
  return std::all_of(columns.begin(), columns.end(), [&](size_t at) { return table.columns[at].not_null; });
}

bool is_at_home(const Table& table) { return table.placement == Placement::home || table.pending; }

// Whether every row that has this foreign key's columns set has a parent, and all rows have them set.
bool always_has_parent(const Table& table, const ForeignKey& key) {
  return key.validated && key.binds_all_members && all_required(table, key.columns);
}

// The foreign keys that fill the key: none after one that every row has.
std::vector<size_t> fill_sources(const Design& design, TableId id) {
  const Table& table = design.schema[id];
  std::vector<size_t> sources;
  if (all_required(table, design.targets[id].key)) return sources;
  for (size_t source : design.targets[id].sources) {
    sources.push_back(source);
    if (always_has_parent(table, table.foreign_keys[source])) break;
  }
  return sources;
}

// The value that the key column at `position` will have in the row called `alias`, once it is filled.
std::string key_value(const Design& design, TableId id, size_t position, const std::string& alias,
                      int depth) {
  const Table& table = design.schema[id];
  const Column& column = table.columns[design.targets[id].key[position]];
  std::vector<std::string> choices;
  if (!column.added) choices.push_back(alias + "." + column.sql);
  const std::string parent = "up" + std::to_string(depth);
  for (size_t source : fill_sources(design, id)) {
    const ForeignKey& key = table.foreign_keys[source];
    choices.push_back("(SELECT " + key_value(design, key.parent, position, parent, depth + 1) + " FROM " +
                      design.schema[key.parent].sql + " AS " + parent + " WHERE " +
                      join_condition(design.schema, id, key, alias, parent) + ")");
  }
  return "coalesce(" + join(choices, ", ") + ")";
}

// `test(position)` for each column of the table's key, joined by OR.
template <class Test>
std::string for_any_key_column(const Design& design, TableId id, Test test) {
  std::vector<std::string> tests;
  for (size_t position = 0; position < design.targets[id].key.size(); ++position)
    tests.push_back(test(position));
  return join(tests, " OR ");
}

class Planner {
 public:
  Planner(const Design& design, const std::vector<Question>& answered)
      : design_(design), schema_(design.schema), result_(design.schema) {
    for (const Question& question : answered) {
      if (!question.answer) continue;
      if (question.foreign_key) {
        crossing_.insert(&schema_[question.table].foreign_keys[*question.foreign_key]);
      } else {
        orphaned_.insert(question.table);
      }
    }
    for (TableId id : design_.keyed) fill_key(id);
  }

  TenantColumns tenant_columns() const {
    TenantColumns columns;
    for (TableId id : design_.keyed) {
      for (const Index& index : schema_[id].indexes) {
        if (!design_.blocks(id, index) || index.kind == Index::Kind::exclusion || index.columns.size() != 1 ||
            !index.serves_lookups || null_keys_.contains(id)) {
          continue;
        }
        columns[{id, index.columns.front()}] = {id, index.columns.front()};
      }
    }
    for (TableId id : design_.keyed) {
      for (const ForeignKey& key : schema_[id].foreign_keys) {
        const auto parent = columns.find({key.parent, key.referenced.front()});
        if (parent != columns.end() && key.columns.size() == 1 && key.validated && key.binds_all_members &&
            is_replaced(id, key) && !null_keys_.contains(id)) {
          columns[{id, key.columns.front()}] = parent->second;
        }
      }
    }
    return columns;
  }

  std::vector<Step> run(const std::vector<DependentView>& views) && {
    for (const DependentView& view : views) {
      add(view.sql,
          view.label + " keeps its rows." +
              (view.joins ? " Its joins name the distribution key, so that they move no data." : "") +
              (view.groups ? " It groups by every column that it uses, as its primary key changes." : ""));
    }
    for (TableId id = 0; id < schema_.size(); ++id) drop_foreign_keys(id);
    for (TableId id : design_.keyed) widen_indexes(id);
    for (TableId id : design_.keyed) restore_foreign_keys(id);
    for (TableId id : design_.keyed) index_lookups(id);
    for (TableId id : design_.references) place_table(id);
    for (TableId id : design_.keyed) place_table(id);
    if (steps_.empty()) return {};

    std::vector<Step> script{{"BEGIN;", "A step that fails leaves everything as it was."}};
    if (fills_)
      script.push_back({"SET CONSTRAINTS ALL IMMEDIATE;", "A table with deferred checks cannot be altered."});
    if (fills_ && std::any_of(design_.keyed.begin(), design_.keyed.end(),
                              [&](TableId id) { return schema_[id].has_row_security; })) {
      script.push_back(
          {"SET LOCAL row_security = off;", "Fail, rather than fill only the rows that a policy shows."});
    }
    script.insert(script.end(), steps_.begin(), steps_.end());
    script.push_back({"COMMIT;", "The new keys and placements take effect together."});
    return script;
  }

 private:
  void add(std::string sql, std::string why) { steps_.push_back({std::move(sql), std::move(why)}); }

  std::string key_of(TableId id) const { return column_list(schema_[id], design_.targets[id].key); }

  // Gives the rows that have no parent a key of their own, if the type has a spare value.
  std::optional<std::string> placeholder_update(TableId id, const std::vector<size_t>& sources) const {
    const Table& table = schema_[id];
    if (sources.empty() || std::any_of(sources.begin(), sources.end(), [&](size_t source) {
          return null_keys_.contains(table.foreign_keys[source].parent);
        })) {
      return std::nullopt;
    }
    std::vector<std::string> statements;
    for (size_t position : design_.targets[id].key) {
      const Column& column = table.columns[position];
      if (column.not_null) continue;
      if (column.placeholder_sql.empty() || !column.added) return std::nullopt;
      statements.push_back("UPDATE " + table.sql + " SET " + column.sql + " = " + column.placeholder_sql +
                           " WHERE " + column.sql + " IS NULL;");
    }
    return join(statements, "\n");
  }

  void fill_key(TableId id) {
    const Table& table = schema_[id];
    const Columns& key = design_.targets[id].key;
    const std::vector<size_t> sources = fill_sources(design_, id);
    const auto placeholder = orphaned_.contains(id) ? placeholder_update(id, sources) : std::nullopt;
    if (orphaned_.contains(id) && !placeholder) null_keys_.insert(id);
    if (sources.empty()) return;

    fills_ = true;
    if (design_.lacks_key(id)) {
      add(add_columns(table, key), table.label + " needs the distribution key. New rows must supply it.");
    }
    std::vector<std::string> disable;
    std::vector<std::string> enable;
    for (const Reaction& reaction : table.reactions) {
      disable.push_back(reaction.disable_sql);
      enable.push_back(reaction.enable_sql);
    }
    if (!disable.empty()) {
      add(join(disable, "\n"), "Filling the key must not fire triggers or rules.");
    }
    for (size_t source : sources) {
      const ForeignKey& link = table.foreign_keys[source];
      add(fill_columns(schema_, id, key, link, design_.targets[link.parent].key),
          "Each row of " + table.label + " takes the key of its " + schema_[link.parent].label + ".");
    }
    if (placeholder) {
      add(*placeholder, "Some rows of " + table.label + " lead to no tenant. They share a placeholder key.");
    }
    if (!enable.empty()) add(join(enable, "\n"), "The key is filled.");
    if (null_keys_.contains(id)) return;
    std::vector<std::string> required;
    for (size_t column : key)
      required.push_back("ALTER COLUMN " + table.columns[column].sql + " SET NOT NULL");
    add(alter_table(table, join(required, ", ")), "A row with no key would escape its foreign keys.");
  }

  bool is_given_up(TableId id, const ForeignKey& key) const {
    return design_.fit(id, key) == Fit::crosses || crossing_.contains(&key) ||
           (design_.targets[key.parent].keyed() && design_.targets[id].placement == Placement::reference);
  }

  bool is_replaced(TableId id, const ForeignKey& key) const {
    const Fit fit = design_.fit(id, key);
    return !is_given_up(id, key) &&
           (fit == Fit::widens ||
            (fit == Fit::holds && !lost_behaviour(key, widen(design_, id, key)).empty()));
  }

  void drop_foreign_keys(TableId id) {
    const Table& table = schema_[id];
    for (const ForeignKey& key : table.foreign_keys) {
      const std::string subject = "Drops foreign key " + key.name_sql + " of " + table.label;
      if (is_given_up(id, key)) {
        add(drop_foreign_key(table, key), subject + " for good: (" + column_list(table, key.columns) + ") " +
                                              (crossing_.contains(&key) ? "names" : "can name") +
                                              " rows of " + schema_[key.parent].label +
                                              " that live with another tenant, which no node can check. The "
                                              "application must keep it valid.");
      } else if (is_replaced(id, key)) {
        add(drop_foreign_key(table, key), subject + ", to add it again below with the distribution key.");
      }
    }
  }

  void widen_indexes(TableId id) {
    const Table& table = schema_[id];
    const bool null_keys = null_keys_.contains(id);
    for (size_t i = 0; i < table.indexes.size(); ++i) {
      const Index& index = table.indexes[i];
      if (!design_.blocks(id, index)) continue;
      std::string why = "Drops " + describe(index) + " of " + table.label + " and adds it again with " +
                        key_of(id) + " first. " + uniqueness_change(design_, id, index);
      if (index.kind == Index::Kind::primary && null_keys) {
        why += " It becomes a unique constraint, as some rows have a NULL key.";
      } else if (index.kind == Index::Kind::primary && fill_sources(design_, id).empty() &&
                 !all_required(table, design_.targets[id].key)) {
        why += " " + key_of(id) + " can no longer be NULL.";
      }
      add(widen_index(design_, id, index, null_keys), why);
      result_[id].indexes[i].columns = with_key(design_, id, index.columns);
    }
  }

  void restore_foreign_keys(TableId id) {
    for (const ForeignKey& key : schema_[id].foreign_keys) {
      if (!is_replaced(id, key)) continue;
      const ForeignKey widened = widen(design_, id, key);
      add(add_foreign_key(schema_, id, widened),
          "Restores " + key.name_sql + ", which each node can now check by itself." +
              lost_behaviour(key, widened) +
              (widened.on_update == Action::cascade
                   ? ""
                   : " Without ON UPDATE CASCADE, a referenced row cannot change its tenant.") +
              (null_keys_.contains(id) ? " Its check and actions are dropped for rows whose key is NULL."
                                       : ""));
      ensure_index(id, widened.columns, "Joins and cascades from " + schema_[key.parent].label + " use it.");
    }
  }

  void index_lookups(TableId id) {
    const Table& table = schema_[id];
    if (design_.declared(id) && !table.pending) return;
    if (!design_.targets[id].key.empty())
      ensure_index(id, design_.targets[id].key, "Finds one tenant's rows.");
    for (const Index& index : table.indexes) {
      if (!design_.blocks(id, index) || !index.serves_lookups || index.kind == Index::Kind::exclusion ||
          contains(index.columns, Index::kExpression)) {
        continue;
      }
      ensure_index(id, index.columns, "Keeps lookups fast that do not name the tenant yet.");
    }
  }

  void ensure_index(TableId id, const Columns& columns, std::string why) {
    if (is_indexed(result_[id], columns)) return;
    result_[id].indexes.emplace_back().columns = columns;
    add(create_index(schema_[id], columns), std::move(why));
  }

  void place_table(TableId id) {
    if (design_.declared(id)) return;
    const Target& target = design_.targets[id];
    const std::string& label = schema_[id].label;
    if (!target.keyed()) {
      add(place(design_, id),
          "Every node needs " + label + ", for " + table_list(schema_, target.needed_by) + ".");
    } else if (target.anchor == id) {
      add(place(design_, id), label + " is the root: each value of " + key_of(id) + " is a tenant.");
    } else {
      add(place(design_, id),
          "Each row of " + label + " lives with its " + schema_[target.anchor].label + ".");
    }
  }

  const Design& design_;
  const Schema& schema_;
  Schema result_;  // its indexes are those after the steps so far
  std::set<const ForeignKey*> crossing_;
  std::set<TableId> orphaned_;   // some rows lead to no tenant
  std::set<TableId> null_keys_;  // and keep a NULL key
  bool fills_ = false;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Question> questions(const Design& design) {
  std::vector<Question> asked;
  std::vector<bool> always_keyed(design.schema.size());
  for (TableId id : design.keyed) {
    const Table& table = design.schema[id];
    const std::vector<size_t> sources = fill_sources(design, id);
    const ForeignKey* last = sources.empty() ? nullptr : &table.foreign_keys[sources.back()];
    always_keyed[id] = all_required(table, design.targets[id].key) ||
                       (last && always_has_parent(table, *last) && always_keyed[last->parent]);
    if (!is_at_home(table)) continue;

    const std::string select = "SELECT FROM " + table.sql + " AS child";
    const auto own = [&](size_t position) { return key_value(design, id, position, "child", 1); };
    if (!always_keyed[id]) {
      const auto is_null = [&](size_t position) { return own(position) + " IS NULL"; };
      asked.push_back({id, std::nullopt, select + " WHERE " + for_any_key_column(design, id, is_null)});
    }
    for (size_t i = 0; i < table.foreign_keys.size(); ++i) {
      const ForeignKey& key = table.foreign_keys[i];
      const bool gives_key = design.lacks_key(id) && !sources.empty() && sources.front() == i;
      if (design.fit(id, key) != Fit::widens || gives_key) continue;
      const auto differs = [&](size_t position) {
        return own(position) + " IS DISTINCT FROM " + key_value(design, key.parent, position, "parent", 1);
      };
      asked.push_back({id, i,
                       select + " JOIN " + design.schema[key.parent].sql + " AS parent ON " +
                           join_condition(design.schema, id, key, "child", "parent") + " WHERE " +
                           for_any_key_column(design, id, differs)});
    }
  }
  return asked;
}

TenantColumns tenant_columns(const Design& design, const std::vector<Question>& answered) {
  return Planner(design, answered).tenant_columns();
}

std::vector<TableId> rekeyed_tables(const Design& design) {
  std::vector<TableId> tables;
  for (TableId id : design.keyed) {
    const auto& indexes = design.schema[id].indexes;
    if (std::any_of(indexes.begin(), indexes.end(),
                    [&](const Index& index) { return design.blocks(id, index); })) {
      tables.push_back(id);
    }
  }
  return tables;
}

std::vector<Step> plan(const Design& design, const std::vector<Question>& answered,
                       const std::vector<DependentView>& views) {
  return Planner(design, answered).run(views);
}

}  // namespace colocate::core::design
