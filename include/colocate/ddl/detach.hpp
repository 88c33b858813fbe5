// The foreign keys that refer to a partition which is being detached.
//
// PostgreSQL checks them with the partition half detached, which is safe only while no command ends. A query
// over several nodes may end one. So those checks are made beforehand, and PostgreSQL's own see one node's
// rows.
#pragma once

#include "colocate/executor/own_rows.hpp"

namespace colocate::ddl {

// Which of a statement's queries see only the rows of the node that runs it.
executor::OwnRows own_rows_in(const Node* statement);

// On the home node, before the statement: raises PostgreSQL's error if a home-node table refers to the
// partition.
void check_detachment(Oid parent, const PartitionCmd* detachment);

}  // namespace colocate::ddl
