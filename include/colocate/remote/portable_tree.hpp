// Query trees between nodes. Objects travel by name, since OIDs differ; column numbers do not differ.
#pragma once

#include "colocate/remote/message.hpp"

namespace colocate::remote {

void put_tree(Writer& out, const void* tree);
Node* get_tree(Reader& in);

// One catalog object, such as (RelationRelationId, relid).
void put_object(Writer& out, Oid catalog, Oid object);
Oid get_object(Reader& in, Oid catalog);

}  // namespace colocate::remote
