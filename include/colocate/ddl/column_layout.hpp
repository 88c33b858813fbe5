// Column numbers must be the same on every node, but pg_dump leaves out dropped columns and puts inherited
// ones first.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/pg/utility.hpp"
#include "colocate/remote/message.hpp"

namespace colocate::ddl {

class ColumnLayouts {
 public:
  // On the home node: describes the tables and composite types that pg_dump might renumber.
  static void put(remote::Writer& out);

  explicit ColumnLayouts(remote::Reader& in);

  // Runs a statement of the dump. If it creates one of those, the columns get the home node's numbers.
  void follow(RawStmt* statement, const char* source) const;

 private:
  struct Layout {
    const char* schema;
    const char* name;
    const char* mould;  // SQL for a stand-in first parent that has all the columns in order, or empty
    pg::Vector<AttrNumber> dropped;
  };

  const Layout* find(const RangeVar* name) const;

  pg::Vector<Layout> layouts_;
};

}  // namespace colocate::ddl
