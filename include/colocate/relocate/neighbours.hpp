// What foreign keys mean for a change of placement. Tables that they tie to a table move with it, and one
// whose neighbours cannot follow yet is left pending.
#pragma once

#include "colocate/relocate/relocation.hpp"

namespace colocate::relocate {

// Adds the tables that move along with the one that `relocation` names, and checks the keys of all.
Relocation with_neighbours(Relocation relocation);

// With `cascade`, all the tables within reach of foreign keys come to the home node too.
Relocation plan_undistribute(Oid relid, bool cascade);

// Raises an error if DDL since the planning has added a key or foreign key that rules the relocation out.
void check_still_possible(const Relocation& relocation);

// Tells the user about the tables that `relocation` leaves pending.
void report_pending(const Relocation& relocation);

}  // namespace colocate::relocate
