// A DDL statement on its way to another node, which parses the text and runs it as the same user.
#pragma once

#include "colocate/ddl/first_values.hpp"
#include "colocate/ddl/sequences.hpp"
#include "colocate/pg/subtransaction.hpp"
#include "colocate/pg/utility.hpp"
#include "colocate/remote/fan_out.hpp"

namespace colocate::ddl {

struct Command {
  const char* sql;
  pg::Vector<int> local_items;  // positions, in the statement's list of objects, that are not for other nodes
  pg::Vector<FirstValue> first_values;
  pg::Vector<Lease> leases;

  remote::Writer encode() const;
  static Command decode(remote::Reader& in);

  // The statement, without its local items.
  RawStmt* parse() const;
};

// The hook below ours, through which commands from other nodes run.
inline ProcessUtility_hook_type next_utility_hook = nullptr;

// Every node but the home node.
std::span<const NodeId> workers();

// Every node but this one.
pg::Vector<NodeId> other_nodes();

// With Access::detached the statement runs outside any transaction block, as VACUUM must.
pg::Vector<remote::Call*> start_on(std::span<const NodeId> nodes, remote::Access access,
                                   const Command& command);
void apply_on(std::span<const NodeId> nodes, remote::Access access, const Command& command);

// Runs `work` as this node's part of DDL that another node drives: nothing in it is sent on, no event trigger
// fires, no notice is repeated, and sequences end up exhausted.
void as_follower(const std::function<void()>& work);
bool following();
void note_followed_change(Oid relation);

// The value at that position of the followed command's first_values.
NullableDatum followed_first_value(int position, Oid type);

// True once, for the statement that is this node's part of a command outside a transaction.
bool take_own_part();

// Runs one statement inside as_follower.
void follow(RawStmt* statement, const char* source);
void follow(const char* script);

// Runs a statement that PostgreSQL has started from within another one, inside as_follower.
void follow_nested(const pg::Utility& utility);

}  // namespace colocate::ddl
