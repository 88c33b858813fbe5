#include "colocate/executor/session_functions.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/sizes.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

bool is_here(Place place) {
  return place == Place::home ? catalog::this_node() == kHomeNode : !remote::serving();
}

bool needs_binding_of(Oid function) {
  if (const std::optional<SessionRule> rule = session_rule(function)) return !is_here(rule->place);
  // A node that serves another measures only its own part of a table.
  return is_size_function(function) && !remote::serving();
}

bool needs_binding(const Node* node) {
  if (pg::is<NextValueExpr>(node)) return needs_binding_of(kNextIdentity);
  const auto* call = pg::try_cast<FuncExpr>(node);
  return call && needs_binding_of(call->funcid);
}

// Every statement pays for this walk, and most of its nodes are plain columns and values.
bool contains_unbound_call(const void* tree) {
  return pg::walk(tree, [](Node* node, int) {
    const auto* output = pg::try_cast<TargetEntry>(node);
    const Node* value = output ? pg::as_node(output->expr) : node;
    if (pg::is<Var>(value) || pg::is<Const>(value) || pg::is<Param>(value)) return pg::Step::skip;
    return needs_binding(node) ? pg::Step::stop : pg::Step::descend;
  });
}

Const* oid_constant(Oid type, Oid value) {
  return makeConst(type, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(value), false, true);
}

Node* stand_in(const char* name, Oid function, List* arguments, Oid type, Oid collation) {
  return pg::as_node(makeFuncExpr(pg::extension_function(name), type,
                                  lcons(oid_constant(REGPROCOID, function), arguments), collation, InvalidOid,
                                  COERCE_EXPLICIT_CALL));
}

Node* stand_in_for_identity(const NextValueExpr* identity, const char* name, List* more_arguments) {
  Node* next =
      stand_in(name, kNextIdentity, lcons(oid_constant(REGCLASSOID, identity->seqid), more_arguments),
               INT8OID, InvalidOid);
  return coerce_to_target_type(nullptr, next, INT8OID, identity->typeId, -1, COERCION_ASSIGNMENT,
                               COERCE_IMPLICIT_CAST, -1);
}

// The sequence of a call that gives its next value, if that is a constant.
Oid sequence_of(const Node* node) {
  if (const auto* identity = pg::try_cast<NextValueExpr>(node)) return identity->seqid;
  const auto* call = pg::try_cast<FuncExpr>(node);
  const auto* name = call && call->funcid == F_NEXTVAL ? pg::try_cast<Const>(linitial(call->args)) : nullptr;
  return name && !name->constisnull ? DatumGetObjectId(name->constvalue) : InvalidOid;
}

template <class Tree>
Tree* bind(Tree* tree) {
  if (catalog::nodes().size() == 1 || !contains_unbound_call(tree)) return tree;
  return pg::mutate(tree, [](Node* node, int) -> Node* {
    if (!needs_binding(node)) return nullptr;
    if (const auto* identity = pg::try_cast<NextValueExpr>(node)) {
      return stand_in_for_identity(identity, "call_in_session", NIL);
    }
    const auto* call = pg::node_cast<FuncExpr>(node);
    List* arguments = list_copy(bind(call->args));
    if (const Oid whole_size = whole_size_function(call->funcid); OidIsValid(whole_size)) {
      return pg::as_node(
          makeFuncExpr(whole_size, INT8OID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    }
    return stand_in("call_in_session", call->funcid, arguments, call->funcresulttype, call->funccollid);
  });
}

// Each node keeps its own copy, with its own transaction ids.
bool writes_metadata(const Query* query) {
  return query->resultRelation > 0 &&
         get_rel_namespace(pg::target_of(query)) == get_namespace_oid("colocate", true);
}

bool names_unbound_function(const char* word) { return pg::any_function_named(word, needs_binding_of); }

}  // namespace

Query* bind_session_functions(Query* query) {
  Query* bound = bind(query);
  return bound != query && writes_metadata(query) ? query : bound;
}

Expr* bind_session_functions(Expr* expression) { return bind(expression); }

bool is_serial(const Expr* value) {
  const Oid sequence = sequence_of(strip_implicit_coercions(pg::as_node(value)));
  return OidIsValid(sequence) && get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
         catalog::table(sequence).kind != catalog::TableKind::session;
}

Expr* draw_many_at_once(const Expr* serial, const Expr* calls) {
  return pg::mutate(serial, [&](Node* node, int) -> Node* {
    if (!OidIsValid(sequence_of(node))) return nullptr;
    List* count = pg::list_of(pg::copy(calls));
    if (const auto* identity = pg::try_cast<NextValueExpr>(node))
      return stand_in_for_identity(identity, "next_of_many", count);
    return stand_in("next_of_many", F_NEXTVAL, lcons(oid_constant(REGCLASSOID, sequence_of(node)), count),
                    INT8OID, InvalidOid);
  });
}

bool must_not_inline(Oid function) {
  if (function < FirstNormalObjectId || !catalog::active() || catalog::nodes().size() == 1) return false;
  if (pg::language_of(function) != pg::Language::sql) return false;
  const auto source = pg::source_of(function);
  return source && (source->tree ? contains_unbound_call(stringToNode(source->tree))
                                 : pg::any_word(source->text, names_unbound_function));
}

}  // namespace colocate::executor
