#include "colocate/planner/equality.hpp"

#include "colocate/catalog/token.hpp"

namespace colocate::planner {
namespace {

bool is_integer_cast(Oid function) {
  switch (function) {
    case F_INT2_INT4:
    case F_INT2_INT8:
    case F_INT4_INT2:
    case F_INT4_INT8:
    case F_INT8_INT2:
    case F_INT8_INT4: return true;
    default: return false;
  }
}

bool is_integer_widening(Oid function) {
  return function == F_INT4_INT2 || function == F_INT8_INT2 || function == F_INT8_INT4;
}

bool is_deterministic(Oid collation) {
  return collation == InvalidOid || get_collation_isdeterministic(collation);
}

// Relabelling may change the hash family, as from citext to text: then the label stays.
Expr* strip_within_family(const Expr* expression, const catalog::KeyColumn& column) {
  Expr* stripped = strip_casts(expression);
  return hashed_type(stripped, column) != InvalidOid ? stripped : const_cast<Expr*>(expression);
}

}  // namespace

Expr* strip_casts(const void* expression) {
  for (;;) {
    const auto* call = pg::try_cast<FuncExpr>(expression);
    if (const auto* relabel = pg::try_cast<RelabelType>(expression)) {
      expression = relabel->arg;
    } else if (const auto* collate = pg::try_cast<CollateExpr>(expression)) {
      expression = collate->arg;
    } else if (call != nullptr && is_integer_cast(call->funcid) &&
               (is_integer_widening(call->funcid) || pg::is<Var>(linitial(call->args)))) {
      expression = linitial(call->args);
    } else {
      return pg::as_expr(expression);
    }
  }
}

bool keeps_hash(Oid collation, const catalog::KeyColumn& column) {
  return collation == column.collation || is_deterministic(collation);
}

bool keeps_hash(Oid operator_id, Oid collation, const catalog::KeyColumn& column) {
  return op_in_opfamily(operator_id, column.hash_family) && keeps_hash(collation, column);
}

std::optional<Equality> as_equality(const Node* conjunct, const catalog::KeyColumn& column) {
  const auto* operation = pg::try_cast<OpExpr>(conjunct);
  if (operation == nullptr || list_length(operation->args) != 2 ||
      !keeps_hash(operation->opno, operation->inputcollid, column) ||
      checkExprHasSubLink(pg::as_node(conjunct)) || contain_volatile_functions(pg::as_node(conjunct))) {
    return std::nullopt;
  }
  return Equality{strip_within_family(pg::nth<Expr>(operation->args, 0), column),
                  strip_within_family(pg::nth<Expr>(operation->args, 1), column)};
}

std::optional<catalog::KeyColumn> hashing_of(const Expr* expression) {
  const Oid type = exprType(pg::as_node(expression));
  const Oid family = get_typtype(type) == TYPTYPE_PSEUDO ? InvalidOid : catalog::key_hash_family(type);
  if (family == InvalidOid) return std::nullopt;
  const Oid collation = exprCollation(pg::as_node(expression));
  return catalog::KeyColumn{0, type, family, is_deterministic(collation) ? InvalidOid : collation};
}

std::optional<catalog::KeyColumn> hashing_for(const Node* conjunct) {
  const auto* operation = pg::try_cast<OpExpr>(conjunct);
  if (operation == nullptr || list_length(operation->args) != 2) return std::nullopt;
  auto column = hashing_of(pg::nth<Expr>(operation->args, 0));
  if (!column) return std::nullopt;
  column->collation = is_deterministic(operation->inputcollid) ? InvalidOid : operation->inputcollid;
  const auto equality = as_equality(conjunct, *column);
  if (!equality || hashed_type(equality->left, *column) == InvalidOid ||
      hashed_type(equality->right, *column) == InvalidOid) {
    return std::nullopt;
  }
  return column;
}

Node* make_equality(const Expr* left, const Expr* right, const catalog::KeyColumn& column) {
  Oid left_type = getBaseType(exprType(pg::as_node(left)));
  Oid right_type = getBaseType(exprType(pg::as_node(right)));
  Oid equals = get_opfamily_member(column.hash_family, left_type, right_type, 1);
  if (equals == InvalidOid) equals = lookup_type_cache(left_type, TYPECACHE_EQ_OPR)->eq_opr;
  if (equals == InvalidOid || !op_in_opfamily(equals, column.hash_family)) return nullptr;

  op_input_types(equals, &left_type, &right_type);
  if (!IsBinaryCoercible(exprType(pg::as_node(right)), right_type)) return nullptr;
  Oid collation = column.collation;
  if (collation == InvalidOid && exprCollation(pg::as_node(left)) != InvalidOid) {
    collation = exprCollation(pg::as_node(left));
    if (!is_deterministic(collation)) return nullptr;
  }
  auto* equality =
      make_opclause(equals, BOOLOID, false, pg::copy(left), pg::copy(right), InvalidOid, collation);
  set_opfuncid(pg::node_cast<OpExpr>(equality));
  return pg::as_node(equality);
}

Oid hashed_type(const Expr* expression, const catalog::KeyColumn& column) {
  const Oid type = exprType(pg::as_node(expression));
  return catalog::ColumnHasher::find(column, type) != nullptr ? type : InvalidOid;
}

bool hash_alike(const catalog::KeyColumn& a, const catalog::KeyColumn& b) {
  return a.hash_family == b.hash_family && a.collation == b.collation;
}

}  // namespace colocate::planner
