#include "colocate/core/design_columns.hpp"

#include <algorithm>

namespace colocate::core::design {
namespace {

constexpr size_t kMaxNameBytes = 63;

// Such a name means something else in each table.
bool is_generic(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  std::erase_if(name, [](char c) { return c == '_' || c == ' '; });
  return name == "id" || name == "pk" || name == "uuid" || name == "key" || name == "code" ||
         name == "name" || name == "parent" || name == "parentid";
}

std::optional<size_t> find_column(const Table& table, const std::string& name) {
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].name == name) return i;
  }
  return std::nullopt;
}

std::string with_suffix(std::string stem, const std::string& suffix) {
  size_t length = std::min(stem.size(), kMaxNameBytes - std::min(suffix.size(), kMaxNameBytes));
  while (length > 0 && length < stem.size() && (stem[length] & 0xC0) == 0x80) --length;
  stem.resize(length);
  return stem + suffix;
}

// For a name with a suffix, which cannot be a keyword.
std::string quote_suffixed(const std::string& name) {
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos &&
      name.front() > '9') {
    return name;
  }
  std::string quoted = "\"";
  for (char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// A column that identifies the table's own rows, or some other table's, is not the tenant.
bool has_other_meaning(const Table& table, size_t column) {
  const Index* primary = primary_key(table);
  return (primary && primary->columns == Columns{column}) ||
         std::any_of(table.foreign_keys.begin(), table.foreign_keys.end(),
                     [&](const ForeignKey& key) { return key.columns == Columns{column}; });
}

void rename(Column& column, const std::string& name) {
  column.name = name;
  column.sql = quote_suffixed(name);
}

}  // namespace

std::string tenant_name(const Table& table, const Column& column) {
  return is_generic(column.name) ? with_suffix(table.name, "_" + column.name) : column.name;
}

size_t find_or_add_column(Table& table, Column column, const Table& anchor, size_t anchor_key) {
  const Column& anchor_column = anchor.columns[anchor_key];
  std::vector<Column> names;
  if (!is_generic(column.name)) names.push_back(column);
  names.push_back(anchor_column);
  if (is_generic(anchor_column.name)) rename(names.back(), tenant_name(anchor, anchor_column));

  for (const Column& name : names) {
    const auto found = find_column(table, name.name);
    if (found && table.columns[*found].hash_family == column.hash_family &&
        !has_other_meaning(table, *found)) {
      return *found;
    }
  }
  for (size_t i = 0; find_column(table, names[i].name); ++i) {
    names.emplace_back();
    rename(names.back(), with_suffix(names.front().name, "_" + std::to_string(i + 2)));
  }
  const auto unused = std::find_if(names.begin(), names.end(),
                                   [&](const Column& name) { return !find_column(table, name.name); });
  column.name = unused->name;
  column.sql = unused->sql;
  column.not_null = false;
  column.added = true;
  table.columns.push_back(std::move(column));
  return table.columns.size() - 1;
}

}  // namespace colocate::core::design
