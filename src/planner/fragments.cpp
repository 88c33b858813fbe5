#include "colocate/planner/fragments.hpp"

#include "colocate/executor/aggregates.hpp"
#include "colocate/executor/trigger_order.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nulling.hpp"
#include "colocate/pg/permissions.hpp"
#include "colocate/planner/equality.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/subqueries.hpp"
#include "colocate/planner/unsupported.hpp"

namespace colocate::planner {
namespace {

using executor::Fragment;
using executor::Input;
using executor::KeyValue;

constexpr double kUnknownRows = 1000;

struct Columns {
  List* names = NIL;
  List* types = NIL;
  List* typmods = NIL;
  List* collations = NIL;

  explicit Columns(const Query* query) {
    for (auto* column : pg::each<TargetEntry>(pg::outputs_of(query))) {
      Node* expression = pg::as_node(column->expr);
      names = lappend(names, makeString(pstrdup(column->resname ? column->resname : "?column?")));
      types = lappend_oid(types, exprType(expression));
      typmods = lappend_int(typmods, exprTypmod(expression));
      collations = lappend_oid(collations, exprCollation(expression));
    }
  }
};

KeyValue* key_value(const catalog::KeyColumn& column, Oid type, int position, bool is_array) {
  KeyValue* value = KeyValue::create();
  value->column = column;
  value->type = type;
  value->position = position;
  value->is_array = is_array;
  return value;
}

const char* tables_in(const Query* query) {
  pg::Vector<std::string_view> names;
  pg::for_each<RangeTblEntry>(query, [&](const RangeTblEntry* entry) {
    const char* name = entry->rtekind == RTE_CTE ? entry->ctename : nullptr;
    if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW)
      name = pg::visible_name(entry->relid);
    if (name != nullptr && std::find(names.begin(), names.end(), name) == names.end())
      names.emplace_back(name);
  });
  return names.empty() ? "values" : pg::join(names, ", ", [](std::string_view name) { return name.data(); });
}

// Such a MERGE inserts on one node, which must run it even if it owns none of the keys that can match.
bool names_its_node(const Query* query) {
  return pg::any_of<FuncExpr>(query->mergeActionList, [](const FuncExpr* call) {
    return call->funcid == pg::extension_function("runs_on");
  });
}

// An INSERT of one row runs on its owner alone. What else it reads is there too, or is brought there.
Pins owner_of_row(const Query* insert) {
  const Placement target = placement_of(insert, insert->resultRelation);
  Pins owner{target.group, {Pin{}}, target.key};
  for (const catalog::KeyColumn& column : target.key)
    owner.pins[0].push_back({inserted_expression(insert, column.attnum), false});
  return owner;
}

// The entries that every row of the item needs a row of.
Relids required_entries(const Node* item) {
  if (const auto* join = pg::try_cast<JoinExpr>(item)) {
    if (join->jointype == JOIN_FULL) return nullptr;
    return bms_union(required_entries(join->larg),
                     join->jointype == JOIN_INNER ? required_entries(join->rarg) : nullptr);
  }
  if (const auto* reference = pg::try_cast<RangeTblRef>(item)) return bms_make_singleton(reference->rtindex);
  Relids all = nullptr;
  for (auto* child : pg::each<Node>(pg::node_cast<FromExpr>(item)->fromlist)) {
    all = bms_join(all, required_entries(child));
  }
  return all;
}

// (SELECT colocate.collect(every column) FROM source), where `source` stood `depth` levels below.
Node* collected(Query* source, int depth) {
  IncrementVarSublevelsUp(pg::as_node(source), 2 - depth, 1);
  // Merged into the aggregate's query, its row locks would be refused.
  if (source->limitOffset == nullptr && !source->setOperations)
    source->limitOffset = pg::as_node(pg::bigint_constant(0));
  Query* collector = pg::empty_select();
  pg::select_all_from(collector, source, "rows");
  List* columns = get_tlist_exprs(std::exchange(collector->targetList, NIL), false);
  pg::add_output(collector, executor::collecting_aggregate(columns), "collect");
  collector->hasAggs = true;
  return pg::make_sublink(EXPR_SUBLINK, collector);
}

// One scan: a fragment, the fragments that produce its inputs, and the arguments that they all share.
class ScanBuilder {
 public:
  explicit ScanBuilder(Sizes& sizes) : sizes_(sizes) {}

  List* arguments = NIL;

  // `depth` counts the levels between `query` and the scan's own.
  Fragment* build(Query* query, GroupId group, int depth, bool per_row = false) {
    check_stack_depth();
    const Restrictions before(query);
    for (const Restrictions::Leaf& leaf : before.leaves()) {
      if (leaf.placement.site == Site::coordinator) move_leaf(sizes_, leaf);
    }
    cut_moves(query);
    Fragment* fragment = Fragment::create();
    std::optional<Pins> pins;
    if (per_row && catalog::group(group).nodes.size() > 1) {
      pins = owner_of_row(query);
    } else if (!names_its_node(query)) {
      pins = Restrictions(query).pins();
    }
    fragment->targets = targets_for(group, pins);
    fragment->inputs = take_inputs(query, depth);
    pg::remove_view_entries(query);
    fragment->query = with_arguments(query);
    if (casts_oids(fragment->query)) refuse_oid_cast();
    fragment->query->canSetTag = true;
    narrow_lists(fragment);
    pg::ready_for_planning(fragment->query);
    executor::seal(fragment);
    return fragment;
  }

 private:
  int argument(const void* expression) {
    const int next = list_length(arguments);
    if (const auto* param = pg::try_cast<Param>(expression)) {
      const int known = by_parameter_.try_emplace(param->paramid, next).first->second;
      if (known != next) return known;
    } else if (pg::is<Var>(expression)) {
      for (int i = 0; i < next; ++i) {
        if (equal(list_nth(arguments, i), expression)) return i;
      }
    }
    arguments = lappend(arguments, pg::as_node(expression));
    return next;
  }

  executor::Targets* targets_for(GroupId group, const std::optional<Pins>& pins) {
    auto* targets = executor::Targets::create();
    targets->group = group;
    for (const Pin& pin : pins && pins->few() ? pins->pins : pg::Vector<Pin>{}) {
      List* values = NIL;
      for (size_t i = 0; i < pin.size(); ++i) {
        const Oid type = exprType(pg::as_node(pin[i].expression));
        values = lappend(values, key_value(pins->key[i], pin[i].is_array ? get_base_element_type(type) : type,
                                           argument(pin[i].expression), pin[i].is_array));
      }
      targets->pins = lappend(targets->pins, values);
    }
    return targets;
  }

  // A list that is only ever compared with the key of the fragment's one table can be cut per node.
  static void narrow_lists(const Fragment* fragment) {
    List* pins = fragment->targets->pins;
    if (list_length(pins) != 1 || list_length(pg::nth<List>(pins, 0)) != 1) return;
    auto* list = pg::nth<KeyValue>(pg::nth<List>(pins, 0), 0);
    const auto is_list = [list](const Param* param) {
      return param != nullptr && param->paramkind == PARAM_EXTERN && param->paramid == list->position + 1;
    };
    int uses = 0;
    pg::for_each<Param>(fragment->query, [&](const Param* param) { uses += is_list(param) ? 1 : 0; });
    if (!list->is_array || uses != 1 || fragment->inputs != NIL) return;
    const Restrictions restrictions(fragment->query);
    for (const Restrictions::Leaf& leaf : restrictions.leaves()) {
      for (auto* conjunct : pg::each<Node>(leaf.level->conjuncts[leaf.index])) {
        const auto* any = pg::try_cast<ScalarArrayOpExpr>(conjunct);
        const auto* column =
            any && any->useOr ? pg::try_cast<Var>(strip_casts(linitial(any->args))) : nullptr;
        list->narrow = list->narrow ||
                       (column && leaf.placement.key.size() == 1 && column->varlevelsup == 0 &&
                        column->varno == leaf.index && column->varattno == leaf.placement.key[0].attnum &&
                        is_list(pg::try_cast<Param>(lsecond(any->args))));
      }
    }
  }

  List* take_inputs(Query* query, int depth) {
    Relids required =
        query->commandType == CMD_MERGE ? nullptr : required_entries(pg::as_node(query->jointree));
    List* inputs = NIL;
    pg::for_each<RangeTblEntry>(query, [&](RangeTblEntry* entry, int below) {
      const Move* move = move_of(entry);
      if (move == nullptr) return;
      if (is_correlated(entry->subquery)) refuse_correlated_sample();
      const Columns columns(entry->subquery);
      Input* input = describe(*move, entry->subquery, columns);
      for (int i = -1; move->placed && (i = bms_next_member(required, i)) >= 0;) {
        input->drives = input->drives || pg::entry_at(query, i) == entry;
      }
      if (move->source == Site::nodes) {
        input->producer = build(entry->subquery, move->source_group, depth + below + 1);
      } else {
        input->spool = argument(collected(entry->subquery, depth + below + 1));
      }
      inputs = lappend(inputs, input);

      Alias* names = entry->eref;
      *entry = *pg::unused_entry();
      entry->rtekind = RTE_NAMEDTUPLESTORE;
      entry->eref = makeAlias(names->aliasname, columns.names);
      entry->enrname = pstrdup(input->name);
      entry->enrtuples = move->rows > 0 ? move->rows : kUnknownInputRows;
      entry->coltypes = columns.types;
      entry->coltypmods = columns.typmods;
      entry->colcollations = columns.collations;
    });
    return inputs;
  }

  Input* describe(const Move& move, const Query* source, const Columns& columns) {
    Input* input = Input::create();
    input->name = psprintf("input%d", ++inputs_);
    input->strategy = move.strategy;
    input->tables = tables_in(source);
    input->estimated_bytes = move.bytes;
    const std::span key(move.key.data(), move.key_width);
    for (const catalog::KeyColumn& column : key) {
      const int position = column.attnum - 1;
      input->key =
          lappend(input->key, key_value(column, list_nth_oid(columns.types, position), position, false));
    }
    if (key.empty()) return input;
    input->key_names = pg::join(key, ", ", [&](const catalog::KeyColumn& column) {
      return strVal(list_nth(columns.names, column.attnum - 1));
    });
    return input;
  }

  // Replaces the statement's parameters, the columns of outer queries, and the values that only the
  // coordinator can compute, by the scan's arguments.
  Query* with_arguments(const Query* query) {
    List* local = node_local_oids(query);
    return pg::mutate(query, [&](Node* node, int depth) -> Node* {
      const auto* param = pg::try_cast<Param>(node);
      const auto* var = pg::try_cast<Var>(node);
      if (!(param && param->paramkind == PARAM_EXTERN) &&
          !(var && static_cast<int>(var->varlevelsup) > depth) &&
          (!is_coordinator_value(node) || list_member_ptr(local, node))) {
        return nullptr;
      }
      Node* value = pg::copy(node);
      IncrementVarSublevelsUp(value, -depth, 1);
      return pg::as_node(pg::parameter_like(value, PARAM_EXTERN, argument(value) + 1));
    });
  }

  static constexpr double kUnknownInputRows = 10;

  Sizes& sizes_;
  pg::HashMap<int, int> by_parameter_;
  int inputs_ = 0;
};

class Assembler {
 public:
  Assembler(Sizes& sizes, const Query* root) : sizes_(sizes) {
    rechecks_ = pg::any_of<Query>(root, [](const Query* level) {
      return level->rowMarks != NIL ||
             (level->resultRelation != 0 && placement_of(level, level->resultRelation).site != Site::nodes);
    });
  }

  pg::Vector<PlannedScan> scans;

  void on_coordinator(Query* query) {
    check_stack_depth();
    move_stragglers(query);
    for (auto* entry : pg::each<RangeTblEntry>(query->rtable)) {
      const Move* move = move_of(entry);
      if (move == nullptr) continue;
      set_move(entry, nullptr);
      if (move->source == Site::nodes)
        entry->subquery = scan_of(entry->subquery, *move, entry->eref->aliasname);
    }
    pg::for_each_subquery(query, [this](Query* inner) { on_coordinator(inner); });
  }

 private:
  // Tables on nodes that a subquery of the coordinator still reads directly.
  void move_stragglers(Query* query) {
    Relids entries = pg::entries_under(query->jointree);
    bool found = false;
    for (int i = -1; (i = bms_next_member(entries, i)) >= 0;) {
      found = found ||
              (pg::entry_at(query, i)->rtekind == RTE_RELATION && placement_of(query, i).site == Site::nodes);
    }
    if (!found) return;
    if (const auto route = route_of(query); route && route->single()) {
      move_routed(query, route->group);
      return;
    }
    const Restrictions restrictions(query);
    for (const Restrictions::Leaf& leaf : restrictions.leaves()) {
      if (leaf.level->query == query && leaf.placement.site == Site::nodes && !move_of(leaf.entry())) {
        move_leaf(sizes_, leaf);
      }
    }
    cut_moves(query);
  }

  // SELECT * FROM colocate.fragment(...), to stand where `source` stood.
  Query* scan_of(Query* source, const Move& move, const char* name) {
    const Columns columns(source);
    ScanBuilder builder(sizes_);
    auto* scan = executor::Scan::create();
    scan->fragment = builder.build(source, move.source_group, 0, move.per_row);
    scan->order = move.order;
    scan->sets_tag = move.sets_tag;
    scan->per_row = move.per_row;
    scan->fragment->fires_in_order = move.per_row && executor::trigger_order_of(source).after;
    scans.push_back({scan, move.rows > 0 ? move.rows : kUnknownRows});

    FuncExpr* call =
        makeFuncExpr(pg::extension_function("fragment"), RECORDOID,
                     lcons(pg::bigint_constant(static_cast<int64>(scans.size()) - 1), builder.arguments),
                     InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
    call->funcretset = true;
    auto* function = pg::make_node<RangeTblFunction>();
    function->funcexpr = pg::as_node(call);
    function->funccolcount = list_length(columns.names);
    function->funccolnames = columns.names;
    function->funccoltypes = columns.types;
    function->funccoltypmods = columns.typmods;
    function->funccolcollations = columns.collations;
    auto* entry = pg::make_node<RangeTblEntry>();
    entry->rtekind = RTE_FUNCTION;
    entry->functions = pg::list_of(function);
    entry->eref = makeAlias(name, columns.names);

    Query* select = pg::empty_select();
    select->rtable = pg::list_of(entry);
    select->jointree->fromlist = pg::list_of(pg::reference_to(1));
    select->hasSubLinks = checkExprHasSubLink(pg::as_node(builder.arguments));
    for (int i = 0; i < function->funccolcount; ++i) {
      pg::add_output(select,
                     makeVar(1, static_cast<AttrNumber>(i + 1), list_nth_oid(columns.types, i),
                             list_nth_int(columns.typmods, i), list_nth_oid(columns.collations, i), 0),
                     strVal(list_nth(columns.names, i)));
    }
    // To recheck a locked row PostgreSQL reuses the rows that it was joined to, which a subquery scan can do.
    if (rechecks_) select->limitOffset = pg::as_node(pg::bigint_constant(0));
    return select;
  }

  Sizes& sizes_;
  bool rechecks_;
};

}  // namespace

pg::Vector<PlannedScan> make_fragments(Sizes& sizes, Query* query) {
  cut_moves(query);
  Assembler assembler(sizes, query);
  assembler.on_coordinator(query);
  pg::ready_for_planning(query);
  return std::move(assembler.scans);
}

}  // namespace colocate::planner
