// The nodes that take part in this backend's transaction, following its savepoints and its end.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/remote/link.hpp"

namespace colocate::remote {

// The links on which the transaction is open or has a call in flight.
pg::Vector<Link*> participants();
bool has_participants();

// Whether the transaction has neither written here nor left anything on another node.
bool transaction_is_untouched();

// Starts a control call. It can be used while committing or aborting, when no catalog can be read.
LinkCall* start_control(Link& link, const Service& service, std::string_view request = {},
                        bool commits = false);

// None of these raises an error: a node that cannot follow is disconnected, which rolls it back.
void abandon_control_calls();
void release_savepoint_on_nodes();
void roll_back_savepoint_on_nodes();
void end_transaction_on_nodes(bool commit);

}  // namespace colocate::remote
