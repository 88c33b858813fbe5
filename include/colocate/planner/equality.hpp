// Equalities that say something about tokens: values that are equal under them hash alike.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/query.hpp"

namespace colocate::planner {

struct Equality {
  Expr* left;  // both without casts that keep the value
  Expr* right;
};

// Strips the casts that change neither a value nor its hash: relabelling, and those between integer types.
Expr* strip_casts(const void* expression);

// Whether values that this operator and collation call equal have one hash as `column`.
bool keeps_hash(Oid operator_id, Oid collation, const catalog::KeyColumn& column);
bool keeps_hash(Oid collation, const catalog::KeyColumn& column);

// The operands, if `conjunct` is such an equality, free of volatile functions and sublinks.
std::optional<Equality> as_equality(const Node* conjunct, const catalog::KeyColumn& column);

// The way that the expression's type is hashed by default, if it can be.
std::optional<catalog::KeyColumn> hashing_of(const Expr* expression);

// A way to hash the operands of `conjunct`, if it is an equality that has one.
std::optional<catalog::KeyColumn> hashing_for(const Node* conjunct);

// `left = right` in the column's hash family, or null if that has no operator for their types.
Node* make_equality(const Expr* left, const Expr* right, const catalog::KeyColumn& column);

// The type in which the column's hash family takes the expression, or InvalidOid.
Oid hashed_type(const Expr* expression, const catalog::KeyColumn& column);

bool hash_alike(const catalog::KeyColumn& a, const catalog::KeyColumn& b);

}  // namespace colocate::planner
