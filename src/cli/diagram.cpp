#include "colocate/cli/diagram.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <sstream>

namespace colocate::cli {
namespace {

constexpr int kBoxWidth = 128;
constexpr int kBoxHeight = 28;
constexpr int kCellWidth = kBoxWidth + 12;
constexpr int kLevelHeight = 66;
constexpr int kWrapHeight = 40;  // between the rows of one level
constexpr int kTitleHeight = 38;
constexpr int kPadding = 12;
constexpr int kGap = 20;
constexpr int kMaxColumns = 8;
constexpr int kWidth = kMaxColumns * kCellWidth + kPadding;
constexpr size_t kLabelCharacters = 17;
constexpr int kTitleCharacterWidth = 8;

struct Point {
  int x = 0;
  int y = 0;
};

struct Panel {
  std::vector<size_t> tables;
  Point at;
  int width = 0;
  int height = 0;
};

// Keeps the end, where names that share a schema or a prefix differ.
std::string shorten(const std::string& name, size_t characters) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < name.size(); ++i) {
    if ((name[i] & 0xC0) != 0x80) starts.push_back(i);
  }
  return starts.size() <= characters ? name : "…" + name.substr(starts[starts.size() - characters + 1]);
}

class Layout {
 public:
  Layout(const std::vector<DiagramTable>& tables, const std::vector<DiagramLink>& links)
      : boxes(tables.size()), parents_(tables.size()), levels_(tables.size(), -1) {
    std::map<std::string, size_t> by_title;
    for (size_t id = 0; id < tables.size(); ++id) {
      const auto [entry, is_new] = by_title.emplace(tables[id].panel, panels.size());
      if (is_new) panels.emplace_back();
      panels[entry->second].tables.push_back(id);
    }
    for (const DiagramLink& link : links) {
      if (link.child != link.parent && tables[link.child].panel == tables[link.parent].panel) {
        parents_[link.child].push_back(link.parent);
      }
    }
    Point next;
    for (Panel& panel : panels) {
      arrange(panel, static_cast<int>(tables[panel.tables.front()].panel.size()) * kTitleCharacterWidth);
      if (next.x > 0 && next.x + panel.width > kWidth) next = {0, height + 2 * kGap};
      panel.at = next;
      for (size_t id : panel.tables) boxes[id] = {boxes[id].x + next.x, boxes[id].y + next.y};
      next.x += panel.width + kGap;
      height = std::max(height, next.y + panel.height);
    }
  }

  std::vector<Panel> panels;
  std::vector<Point> boxes;  // the middle of each top edge
  int height = 0;

 private:
  int level_of(size_t id) {
    if (levels_[id] >= 0) return levels_[id];
    levels_[id] = 0;  // ends a cycle
    int level = 0;
    for (size_t parent : parents_[id]) level = std::max(level, level_of(parent) + 1);
    return levels_[id] = level;
  }

  int mean_parent_x(size_t id) const {
    const auto add = [&](int sum, size_t parent) { return sum + boxes[parent].x; };
    const auto& parents = parents_[id];
    return std::accumulate(parents.begin(), parents.end(), 0, add) /
           std::max(1, static_cast<int>(parents.size()));
  }

  void arrange(Panel& panel, int title_width) {
    std::map<int, std::vector<size_t>> levels;
    int columns = 1;
    for (size_t id : panel.tables) {
      auto& level = levels[level_of(id)];
      level.push_back(id);
      columns = std::clamp(static_cast<int>(level.size()), columns, kMaxColumns);
    }
    panel.width = std::min(kWidth, std::max(columns * kCellWidth, title_width) + kPadding);
    int y = kTitleHeight;
    for (auto& [number, level] : levels) {
      std::stable_sort(level.begin(), level.end(),
                       [&](size_t a, size_t b) { return mean_parent_x(a) < mean_parent_x(b); });
      // Filled by columns, so that siblings stay under their parent when a level wraps.
      const int count = static_cast<int>(level.size());
      const int rows = (count + columns - 1) / columns;
      const int left = (panel.width - ((count + rows - 1) / rows - 1) * kCellWidth) / 2;
      for (int i = 0; i < count; ++i)
        boxes[level[i]] = {left + i / rows * kCellWidth, y + i % rows * kWrapHeight};
      y += (rows - 1) * kWrapHeight + kLevelHeight;
    }
    panel.height = y - kLevelHeight + kBoxHeight + kPadding;
  }

  std::vector<std::vector<size_t>> parents_;  // in the same panel
  std::vector<int> levels_;
};

std::ostream& operator<<(std::ostream& out, Point point) { return out << point.x << ',' << point.y << ' '; }

// Leaves and enters by the edges that face each other; on one row, it hangs below both boxes.
void draw_curve(std::ostream& out, Point from, Point to) {
  if (std::abs(from.x - to.x) < kBoxWidth / 2 && std::abs(from.y - to.y) > kLevelHeight) {
    // Around the boxes in between, which would hide a straight line.
    from = {from.x + kBoxWidth / 2, from.y + kBoxHeight / 2};
    to = {to.x + kBoxWidth / 2, to.y + kBoxHeight / 2};
    const int side = std::max(from.x, to.x) + kPadding;
    out << 'M' << from << 'C' << Point{side, from.y} << Point{side, to.y} << to;
    return;
  }
  const int from_side = from.y > to.y ? -1 : 1;
  const int to_side = to.y > from.y ? -1 : 1;
  const int bend = std::max(24, std::abs(std::abs(from.y - to.y) - kBoxHeight) / 2);
  if (from.x == to.x && from.y == to.y) {
    from.x += kBoxWidth / 4;
    to.x += kBoxWidth / 4 + 20;
  }
  if (from_side > 0) from.y += kBoxHeight;
  if (to_side > 0) to.y += kBoxHeight;
  out << 'M' << from << 'C' << Point{from.x, from.y + from_side * bend} << Point{to.x, to.y + to_side * bend}
      << to;
}

}  // namespace

std::string draw_diagram(const std::vector<DiagramTable>& tables, const std::vector<DiagramLink>& links) {
  const Layout layout(tables, links);
  std::ostringstream out;
  out << "<svg role='img' aria-label='Tables and their links' viewBox='-1 -1 " << kWidth + 2 << ' '
      << layout.height + kGap << (links.size() > 60 ? "' class='dense'>\n" : "'>\n");
  for (const Panel& panel : layout.panels) {
    const DiagramTable& first = tables[panel.tables.front()];
    out << "<g class='panel " << first.style << "'><rect rx='8' x='" << panel.at.x << "' y='" << panel.at.y
        << "' width='" << panel.width << "' height='" << panel.height << "'/><text x='"
        << panel.at.x + kPadding << "' y='" << panel.at.y + 22 << "'>" << escape_html(first.panel)
        << "</text></g>\n";
  }
  for (const DiagramLink& link : links) {
    out << "<path class='link " << (link.colocated ? "colocated" : "crossing") << "' data-child='"
        << link.child << "' data-parent='" << link.parent << "' d='";
    draw_curve(out, layout.boxes[link.child], layout.boxes[link.parent]);
    out << "'><title>"
        << escape_html(tables[link.child].name + " (" + link.columns + ") → " + tables[link.parent].name)
        << "</title></path>\n";
  }
  for (size_t id = 0; id < tables.size(); ++id) {
    const DiagramTable& table = tables[id];
    out << "<g class='table " << table.style << "' data-id='" << id << "' transform='translate("
        << layout.boxes[id] << ")'><title>" << escape_html(table.name) << "</title><rect rx='5' x='"
        << -kBoxWidth / 2 << "' width='" << kBoxWidth << "' height='" << kBoxHeight << "'/><text y='18'>"
        << escape_html(shorten(table.name, kLabelCharacters)) << "</text>";
    if (!table.severity.empty()) {
      out << "<circle r='5' cx='" << kBoxWidth / 2 - 2 << "' cy='2' class='" << escape_html(table.severity)
          << "'/>";
    }
    out << "</g>\n";
  }
  out << "</svg>\n";
  return out.str();
}

std::string escape_html(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

}  // namespace colocate::cli
