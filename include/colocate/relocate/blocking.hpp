// The form of a relocation that runs in the caller's transaction, with the tables locked.
#pragma once

#include "colocate/relocate/relocation.hpp"

namespace colocate::relocate {

// Waits until no job is working on the table, or with InvalidOid on any. Raises an error if this transaction
// would hold that job up.
void await_rest(Oid relid);

// Takes the locks that carry_out needs. What was read before them may be out of date.
void lock_for(const Relocation& relocation);

// Copies, verifies, deletes and switches.
void carry_out(const Relocation& relocation);

}  // namespace colocate::relocate
