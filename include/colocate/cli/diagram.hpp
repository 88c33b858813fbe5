// A schema drawn as SVG: a panel for each placement, with parents above their children.
#pragma once

#include <string>
#include <vector>

namespace colocate::cli {

struct DiagramTable {
  std::string name;
  std::string panel;     // its title; tables with one title are drawn together
  std::string style;     // the CSS class that colours the panel
  std::string severity;  // of its gravest finding, if any
};

struct DiagramLink {
  size_t child;  // indexes into the tables
  size_t parent;
  std::string columns;
  bool colocated;
};

std::string draw_diagram(const std::vector<DiagramTable>& tables, const std::vector<DiagramLink>& links);

// Text that is safe in an element or in a quoted attribute.
std::string escape_html(const std::string& text);

}  // namespace colocate::cli
