// Users' functions that run because a value takes a domain's type, though no expression names them.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::txn {

bool is_domain_check(Oid function);

// Those of a type, and of the types that it is made of.
pg::Vector<Oid> checks_of_type(Oid type);
pg::Vector<Oid> checks_of_types_named(const char* name);

// Those of the values that an expression or a query makes.
pg::Vector<Oid> checks_of_casts(const void* tree);

// Changes whenever the answers may have.
uint64 domain_checks_version();

}  // namespace colocate::txn
