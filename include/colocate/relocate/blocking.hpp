// The form of a relocation that runs in the caller's transaction, with the tables locked.
#pragma once

#include "colocate/relocate/relocation.hpp"

namespace colocate::relocate {

// Waits until no job is working on the table, or with InvalidOid on any. Raises an error if this transaction
// would hold that job up.
void await_rest(Oid relid);

// What readers do while rows are copied. Writers always wait, and from the switch on so does everybody.
enum class Readers : uint8 { wait, go_on };

// Takes the locks that carry_out needs. What was read before them may be out of date.
void lock_for(const Relocation& relocation, Readers readers = Readers::wait);

// Copies, verifies, deletes and switches. Returns false if readers that go on leave it no gap for the switch:
// the caller must then roll it back, with its locks.
bool carry_out(const Relocation& relocation, Readers readers = Readers::wait);

}  // namespace colocate::relocate
