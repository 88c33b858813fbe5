#include "colocate/cli/database.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <pqxx/pqxx>

#include "colocate/cli/local_cluster.hpp"

namespace colocate::cli {
namespace {

pqxx::result execute(pqxx::nontransaction& work, const std::string& sql, const std::vector<Value>& values) {
  if (values.empty()) return work.exec(sql);
#if PQXX_VERSION_MAJOR >= 8
  pqxx::params parameters;
  for (const Value& value : values) parameters.append(value);
  return work.exec(sql, parameters);
#else
  std::vector<const char*> texts;
  texts.reserve(values.size());
  for (const Value& value : values) texts.push_back(value ? value->c_str() : nullptr);
  return work.exec_params(sql, pqxx::prepare::make_dynamic_params(texts));
#endif
}

size_t characters(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

struct Database::Connection : pqxx::connection {
  using pqxx::connection::connection;
};

Database::Database(const std::string& connection_string)
    : connection_(std::make_unique<Connection>(connection_string)) {}

Database::~Database() = default;

Result Database::query(const std::string& sql, const std::vector<Value>& parameters) {
  pqxx::nontransaction work(*connection_);
  const pqxx::result answer = execute(work, sql, parameters);
  Result result;
  for (decltype(answer.columns()) column = 0; column < answer.columns(); ++column) {
    result.columns.emplace_back(answer.column_name(column));
  }
  for (const auto& fields : answer) {
    Row& row = result.rows.emplace_back();
    for (const auto& field : fields) row.push_back(field.is_null() ? Value() : Value(field.c_str()));
  }
  return result;
}

std::string Database::quote_name(const std::string& name) { return connection_->quote_name(name); }

std::string quote_connection_value(const std::string& value) {
  std::string quoted = "'";
  for (const char c : value) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + "'";
}

Option DatabaseOption::option() {
  return {"-d,--dbname", &value_, "Database name, connection string or URI (default: the local cluster)"};
}

std::vector<Option> DatabaseOption::options(std::vector<Option> own) {
  own.insert(own.end(), {option(),
                         {"-h,--host", &host_, "Server host or socket directory"},
                         {"-p,--port", &port_, "Server port"},
                         {"-U,--username", &user_, "User name"}});
  return own;
}

std::string DatabaseOption::connection_string() const {
  // libpq falls back on its variables for whatever a string or URI leaves out.
  for (const auto& [variable, value] : {std::pair{"PGHOST", host_}, {"PGPORT", port_}, {"PGUSER", user_}}) {
    if (!value.empty()) setenv(variable, value.c_str(), 1);
  }
  const bool is_uri = value_.starts_with("postgres://") || value_.starts_with("postgresql://");
  if (is_uri || value_.find('=') != std::string::npos) return value_;

  const auto variables = {"PGHOST", "PGHOSTADDR", "PGPORT", "PGSERVICE", "PGDATABASE"};
  const LocalCluster local(default_cluster_directory());
  if (std::none_of(variables.begin(), variables.end(), std::getenv) && local.exists()) {
    return local.nodes().front().connection_string(value_.empty() ? "postgres" : value_) +
           (user_.empty() ? "" : " user=" + quote_connection_value(user_));
  }
  return value_.empty() ? "" : "dbname=" + quote_connection_value(value_);
}

void print_table(const Result& result) {
  std::vector<Row> lines = {Row(result.columns.begin(), result.columns.end())};
  lines.insert(lines.end(), result.rows.begin(), result.rows.end());
  std::vector<size_t> widths(result.columns.size());
  for (const Row& line : lines) {
    for (size_t i = 0; i < line.size(); ++i)
      widths[i] = std::max(widths[i], characters(line[i].value_or("")));
  }
  for (const Row& line : lines) {
    std::string text;
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string cell = line[i].value_or("");
      text += cell + std::string(widths[i] - characters(cell) + 2, ' ');
    }
    std::cout << text.substr(0, text.find_last_not_of(' ') + 1) << '\n';
  }
}

}  // namespace colocate::cli
