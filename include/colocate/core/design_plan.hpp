// The script that takes a filled schema to its design.
#pragma once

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

// A view that groups by a primary key alone and so stops that key from being replaced.
struct DependentView {
  std::string label;
  std::string sql;  // redefines it to group by all the columns that it uses
};

// The tables whose primary key the script replaces.
std::vector<TableId> rekeyed_tables(const Design& design);

struct Step {
  std::string sql;
  std::string why;
};

// One transaction; empty if there is nothing to do.
std::vector<Step> plan(const Design& design, const std::vector<Question>& answered,
                       const std::vector<DependentView>& views);

}  // namespace colocate::core::design
