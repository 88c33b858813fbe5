// Which utility statements concern other nodes.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/pg/utility.hpp"

namespace colocate::ddl {

// Whether this session has made any temporary object.
bool has_temporary_schema();

// DDL, TRUNCATE, LOCK and maintenance. Cheap.
bool may_concern_cluster(Node* statement);

// Whether the statement is only about what stays where it is made: temporary objects, other databases,
// tablespaces, publications, subscriptions and large objects.
bool is_local(const pg::Utility& utility);

// The list of objects of a statement that takes several, or null.
List** items_of(Node* statement);

// The positions of the local ones among them.
pg::Vector<int> local_items(Node* statement);

// Keeps only the items at these positions, or only the others.
void keep_items(Node* statement, std::span<const int> positions, bool keep);

// The existing tables whose definition or storage the statement changes, looked up without a lock.
List* tables_changed_by(Node* statement);

// The CREATE TABLE AS that this statement runs, itself or under EXPLAIN ANALYZE; or null.
CreateTableAsStmt* table_creating_query(Node* statement);

}  // namespace colocate::ddl
