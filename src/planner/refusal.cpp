#include "colocate/planner/refusal.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/planner/column_classes.hpp"
#include "colocate/planner/equality.hpp"
#include "colocate/planner/settings.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

using Leaf = Restrictions::Leaf;
using Level = Restrictions::Level;

// One entry of a query, seen as an input of its joins.
struct Input {
  bool distributed = false;
  pg::Vector<const Leaf*> unbounded;

  bool bounded() const { return distributed && unbounded.empty(); }
};

struct Clash {
  const Leaf* first;
  const Leaf* second;
};

// Whether the conjunct equates the key column with something that is computed once, such as a subquery.
bool gives_one_value(const Node* conjunct, int index, const catalog::KeyColumn& key) {
  const auto* equality = pg::try_cast<OpExpr>(conjunct);
  if (equality == nullptr || !keeps_hash(equality->opno, equality->inputcollid, key)) return false;
  const auto is_key = [&](int side) {
    const auto* var = pg::try_cast<Var>(strip_casts(list_nth(equality->args, side)));
    return var && var->varlevelsup == 0 && var->varno == index && var->varattno == key.attnum &&
           !is_correlated(list_nth(equality->args, 1 - side));
  };
  return (is_key(0) || is_key(1)) && !contain_volatile_functions(pg::as_node(conjunct));
}

bool has_one_key(const Leaf& leaf) {
  for (const catalog::KeyColumn& column : leaf.placement.key) {
    bool found = false;
    for (auto* conjunct : pg::each<Node>(leaf.level->conjuncts[leaf.index])) {
      found = found || gives_one_value(conjunct, leaf.index, column);
    }
    if (!found) return false;
  }
  return true;
}

class Rule {
 public:
  Rule(Query* query, bool bounds_count)
      : restrictions_(query), classes_(restrictions_), bounds_count_(bounds_count) {
    examine(restrictions_.root());
  }

  std::optional<Clash> clash;

  const ColumnClasses& classes() const { return classes_; }

 private:
  // Returns the query as an input of its parent.
  Input examine(const Level* level) {
    check_stack_depth();
    pg::Vector<Input>& inputs = inputs_[level];
    inputs.resize(level->conjuncts.size());
    for (const Leaf& leaf : restrictions_.leaves()) {
      if (leaf.level != level || leaf.placement.key.empty()) continue;
      inputs[leaf.index].distributed = true;
      const bool bounded = bounds_count_ && (restrictions_.pins(leaf) || has_one_key(leaf));
      if (!bounded) inputs[leaf.index].unbounded.push_back(&leaf);
    }
    // A correlated subquery is judged against the inputs around it, once those are known.
    for (const bool correlated : {false, true}) {
      for (const Level* child : level->children) {
        if (is_correlated(child->query) != correlated) continue;
        Input result = examine(child);
        if (child->index_in_parent != 0) inputs[child->index_in_parent] = std::move(result);
      }
      spread_bounds(level);
    }
    return join_inputs(level);
  }

  // Calls `visit(input)` for the inputs, of this query or one around it, that the tree refers to.
  template <class Visit>
  void for_each_input(const Level* level, const void* tree, Visit&& visit) {
    pg::for_each<Var>(tree, [&](const Var* var, int depth) {
      const Level* owner = static_cast<int>(var->varlevelsup) >= depth ? level : nullptr;
      for (int up = static_cast<int>(var->varlevelsup) - depth; up > 0; --up) owner = owner->parent;
      if (owner != nullptr) visit(inputs_.at(owner)[var->varno], owner == level);
    });
  }

  void spread_bounds(const Level* level) {
    List* conjuncts = conditions_of(level->query);
    for (bool spread = bounds_count_; std::exchange(spread, false);) {
      for (auto* conjunct : pg::each<Node>(conjuncts)) {
        const auto* operation = pg::try_cast<OpExpr>(conjunct);
        if (operation == nullptr || list_length(operation->args) != 2 || !is_equality(operation)) continue;
        for (const int side : {0, 1}) {
          bool any = false;
          bool all = true;
          for_each_input(level, list_nth(operation->args, side), [&](const Input& input, bool) {
            any = any || input.bounded();
            all = all && input.bounded();
          });
          if (!any || !all) continue;
          for_each_input(level, list_nth(operation->args, 1 - side), [&](Input& input, bool own) {
            if (!own || input.unbounded.empty()) return;
            input.unbounded.clear();
            spread = true;
          });
        }
      }
    }
  }

  static bool is_equality(const OpExpr* operation) {
    const Oid type = exprType(pg::nth<Node>(operation->args, 0));
    return op_hashjoinable(operation->opno, type) || op_mergejoinable(operation->opno, type);
  }

  Input join_inputs(const Level* level) {
    const Query* query = level->query;
    Input all;
    for (size_t index = 1; index < inputs_.at(level).size(); ++index) {
      const Input& input = inputs_.at(level)[index];
      if (query->commandType == CMD_INSERT && static_cast<int>(index) == query->resultRelation) continue;
      if (query->setOperations == nullptr) compare(all, input);
      all.distributed = all.distributed || input.distributed;
      all.unbounded.insert(all.unbounded.end(), input.unbounded.begin(), input.unbounded.end());
    }
    bool correlated = false;
    for_each_input(level, query, [&](const Input& input, bool own) {
      if (own) return;
      correlated = true;
      compare(input, all);
    });
    const auto* limit = pg::try_cast<Const>(strip_implicit_coercions(query->limitCount));
    const bool few_rows = (query->limitCount != nullptr && !(limit && limit->constisnull)) ||
                          (query->hasAggs && query->groupClause == NIL);
    if (few_rows && !correlated && bounds_count_) all.unbounded.clear();
    return all;
  }

  // Keeps the pair that explains the refusal best: one that the query joins directly.
  void compare(const Input& a, const Input& b) {
    for (const Leaf* first : a.unbounded) {
      for (const Leaf* second : b.unbounded) {
        if (classes_.colocated(*first, *second)) continue;
        const auto joined = [&](const Clash& pair) {
          return !classes_.equated(*pair.first, *pair.second).empty();
        };
        if (!clash || (!joined(*clash) && joined({first, second}))) clash = Clash{first, second};
      }
    }
  }

  Restrictions restrictions_;
  ColumnClasses classes_;
  bool bounds_count_;
  pg::HashMap<const Level*, pg::Vector<Input>> inputs_;
};

const char* quoted_column(const Leaf& leaf, AttrNumber column) {
  return psprintf("\"%s\"", get_attname(leaf.entry()->relid, column, false));
}

const char* quoted_key(const Leaf& leaf) {
  return pg::join(leaf.placement.key, ", ",
                  [&](const catalog::KeyColumn& column) { return quoted_column(leaf, column.attnum); });
}

bool is_in_primary_key(const Leaf& leaf, AttrNumber column) {
  return pg::any_of<Var>(pg::primary_key_of(leaf.level->query, leaf.index),
                         [column](const Var* part) { return part->varattno == column; });
}

[[noreturn]] void refuse(const ColumnClasses& classes, const Leaf& first, const Leaf& second) {
  const char* first_name = get_rel_name(first.entry()->relid);
  const char* second_name = get_rel_name(second.entry()->relid);
  const auto pairs = classes.equated(first, second);
  const char* columns = pg::join(pairs, " and ", [&](const std::pair<AttrNumber, AttrNumber>& pair) {
    const char* left = quoted_column(first, pair.first);
    const char* right = quoted_column(second, pair.second);
    return strcmp(left, right) == 0 ? left : psprintf("%s = %s", left, right);
  });
  const char* reason =
      pairs.empty() ? "the join does not equate those keys" : psprintf("they are joined on %s", columns);
  const bool first_is_looked_up = std::any_of(pairs.begin(), pairs.end(), [&](const auto& pair) {
    return is_in_primary_key(first, pair.first) && !is_in_primary_key(second, pair.second);
  });
  const char* fix = psprintf("Make \"%s\" a reference table", first_is_looked_up ? first_name : second_name);
  if (classes.equate_keys(first, second)) {
    reason = "they are in different colocation groups";
    fix = psprintf("Colocate them with update_distributed_table_colocation(%s, %s)",
                   quote_literal_cstr(pg::visible_name(second.entry()->relid)),
                   quote_literal_cstr(pg::visible_name(first.entry()->relid)));
  }
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("the query contains a join that requires repartitioning"),
          errdetail("\"%s\" is distributed by %s and \"%s\" by %s, but %s.", first_name, quoted_key(first),
                    second_name, quoted_key(second), reason),
          errhint("%s, or set colocate.enable_repartition_joins to on.", fix));
  pg_unreachable();
}

}  // namespace

void refuse_repartitioning(Query* query) {
  if (enable_repartition_joins || citus_enable_repartition_joins) return;
  const Rule rule(query, true);
  if (rule.clash) refuse(rule.classes(), *rule.clash->first, *rule.clash->second);
}

bool joins_across_nodes(Query* query) { return Rule(query, false).clash.has_value(); }

}  // namespace colocate::planner
