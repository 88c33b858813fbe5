// A connection to one server. It hides the differences between libpqxx 6.4 and 8.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "colocate/cli/command.hpp"

namespace colocate::cli {

using Value = std::optional<std::string>;  // text form; empty for NULL
using Row = std::vector<Value>;

inline Value null_if_empty(const std::string& text) { return text.empty() ? Value() : Value(text); }

struct Result {
  std::vector<std::string> columns;
  std::vector<Row> rows;
};

class Database {
 public:
  explicit Database(const std::string& connection_string);
  ~Database();

  // Runs one statement outside any transaction block. Throws the server's error.
  Result query(const std::string& sql, const std::vector<Value>& parameters = {});
  std::string quote_name(const std::string& name);

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
};

// Quotes a value for a connection string.
std::string quote_connection_value(const std::string& value);

// libpq's usual options, for the commands that work on any cluster.
class DatabaseOption {
 public:
  Option option();  // "-d" alone
  // The command's `own` options, then "-d", "-h", "-p" and "-U".
  std::vector<Option> options(std::vector<Option> own = {});
  // Without a host or port: libpq's variables if any is set, else the cluster that `colocate up` made, if
  // any.
  std::string connection_string() const;
  bool is_given() const { return !(value_ + host_ + port_).empty(); }

 private:
  std::string value_;
  std::string host_;
  std::string port_;
  std::string user_;
};

// Prints aligned columns under a header, to standard output.
void print_table(const Result& result);

}  // namespace colocate::cli
