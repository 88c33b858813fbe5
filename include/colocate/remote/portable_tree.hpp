// Query trees between nodes. Objects travel by name, since OIDs differ; column numbers do not differ.
#pragma once

#include "colocate/remote/message.hpp"

namespace colocate::remote {

// A Query, an expression or a List of them. Reading needs no privilege and runs no user code. It takes a
// share lock on the tables named, and loses the token locations.
void put_tree(Writer& out, const void* tree);
Node* get_tree(Reader& in);

// One catalog object, such as (RelationRelationId, relid). An OID that names nothing stays as it is.
void put_object(Writer& out, Oid catalog, Oid object);
Oid get_object(Reader& in, Oid catalog);

}  // namespace colocate::remote
