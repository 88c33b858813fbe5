// The script that takes a filled schema to its design.
#pragma once

#include <map>

#include "colocate/core/design.hpp"

namespace colocate::core::design {

// Something about the rows that the script depends on and the schema does not tell.
struct Question {
  TableId table;
  // Whether this foreign key links rows of different tenants. With none: whether some row has no tenant.
  std::optional<size_t> foreign_key;
  std::string sql;  // returns a row if so
  bool answer = false;
};

std::vector<Question> questions(const Design& design);

using ColumnId = std::pair<TableId, size_t>;

// Ids and the foreign keys to them. Where two columns map to the same id, rows that are equal in them will
// have the same distribution key.
using TenantColumns = std::map<ColumnId, ColumnId>;

TenantColumns tenant_columns(const Design& design, const std::vector<Question>& answered);

// A view that relies on an id alone, and the statement that gives the same rows without doing so.
struct DependentView {
  std::string label;
  std::string sql;
  bool joins = false;
  bool groups = false;
};

// The tables in which the script replaces a unique key.
std::vector<TableId> rekeyed_tables(const Design& design);

struct Step {
  std::string sql;
  std::string why;
};

// One transaction; empty if there is nothing to do.
std::vector<Step> plan(const Design& design, const std::vector<Question>& answered,
                       const std::vector<DependentView>& views);

}  // namespace colocate::core::design
