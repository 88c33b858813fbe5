// A Model Context Protocol server: one JSON-RPC message a line, on standard input and output.
#include <algorithm>
#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "colocate/cli/advice.hpp"

namespace colocate::cli {
namespace {

using Json = nlohmann::json;

constexpr std::array kProtocolVersions{"2025-06-18", "2025-03-26", "2024-11-05"};

struct ProtocolError {
  enum Code {
    parse = -32700,
    invalid_request = -32600,
    no_method = -32601,
    invalid_parameters = -32602
  } code;
  const char* message;
};

struct Tool {
  const char* name;
  const char* description;
  std::string (*run)(Advisor& advisor, const std::string& root);
};

constexpr std::array kTools{
    Tool{
        "design_check",
        "Lists what stops this PostgreSQL schema from being colocated by one distribution key, as JSON. Each "
        "finding has a severity, a fix and the SQL for it. Changes nothing.",
        [](Advisor& advisor, const std::string& root) { return to_json(advisor.design_findings(root)); }},
    Tool{"plan_distribution",
         "Returns the SQL script that adds key columns, rewrites keys and distributes the tables, with the "
         "reason for each step. Does not run it.",
         [](Advisor& advisor, const std::string& root) { return advisor.script(root); }},
};

Json initialize(const Json& parameters) {
  const Json asked = parameters.value("protocolVersion", Json());
  const bool known =
      std::find(kProtocolVersions.begin(), kProtocolVersions.end(), asked) != kProtocolVersions.end();
  return {{"protocolVersion", known ? asked : Json(kProtocolVersions.front())},
          {"capabilities", {{"tools", Json::object()}}},
          {"serverInfo", {{"name", "colocate"}, {"version", COLOCATE_VERSION}}}};
}

Json list_tools() {
  const Json root{{"type", "string"}, {"description", root_option(nullptr).help}};
  Json tools = Json::array();
  for (const Tool& tool : kTools) {
    tools.push_back({{"name", tool.name},
                     {"description", tool.description},
                     {"inputSchema", {{"type", "object"}, {"properties", {{"root", root}}}}},
                     {"annotations", {{"readOnlyHint", true}}}});
  }
  return {{"tools", tools}};
}

Json failure(const Json& id, const ProtocolError& error) {
  return {{"jsonrpc", "2.0"}, {"id", id}, {"error", {{"code", error.code}, {"message", error.message}}}};
}

class Mcp : public Command {
 public:
  std::vector<Option> options() override { return target_.options(); }

  int run() override {
    for (std::string line; std::getline(std::cin, line);) {
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      const Json message = Json::parse(line, nullptr, false);
      const Json response = message.is_array() && !message.empty() ? answer_batch(message) : answer(message);
      if (!response.empty())
        std::cout << response.dump(-1, ' ', false, Json::error_handler_t::replace) << std::endl;
    }
    return 0;
  }

 private:
  Json answer_batch(const Json& messages) {
    Json responses;
    for (const Json& message : messages) {
      if (Json response = answer(message); !response.is_null()) responses.push_back(std::move(response));
    }
    return responses;
  }

  // Null for a notification.
  Json answer(const Json& message) {
    if (message.is_discarded()) return failure(nullptr, {ProtocolError::parse, "Parse error"});
    const Json id = message.is_object() ? message.value("id", Json()) : Json();
    if (!message.contains("method") || !message["method"].is_string()) {
      return failure(id, {ProtocolError::invalid_request, "Invalid request"});
    }
    if (!message.contains("id")) return nullptr;
    try {
      const Json parameters = message.value("params", Json());
      const Json result = dispatch(message["method"], parameters.is_null() ? Json::object() : parameters);
      return {{"jsonrpc", "2.0"}, {"id", id}, {"result", result}};
    } catch (const ProtocolError& error) {
      return failure(id, error);
    } catch (const Json::exception&) {
      return failure(id, {ProtocolError::invalid_parameters, "Invalid params"});
    }
  }

  Json dispatch(const std::string& method, const Json& parameters) {
    if (method == "initialize") return initialize(parameters);
    if (method == "ping") return Json::object();
    if (method == "tools/list") return list_tools();
    if (method == "tools/call") return call_tool(parameters);
    throw ProtocolError{ProtocolError::no_method, "Method not found"};
  }

  // Each call connects anew, so the server outlives a restart of the database.
  Json call_tool(const Json& parameters) {
    const std::string name = parameters.at("name");
    const auto* tool =
        std::find_if(kTools.begin(), kTools.end(), [&](const Tool& each) { return name == each.name; });
    if (tool == kTools.end()) throw ProtocolError{ProtocolError::invalid_parameters, "Unknown tool"};
    const Json arguments = parameters.value("arguments", Json());
    const Json given = arguments.is_null() ? Json() : arguments.value("root", Json());
    const std::string root = given.is_null() ? "" : given.get<std::string>();

    const auto result = [](const std::string& text, bool failed) {
      return Json{{"content", Json::array({{{"type", "text"}, {"text", text}}})}, {"isError", failed}};
    };
    try {
      Advisor advisor(target_);
      return result(tool->run(advisor, root), false);
    } catch (const std::exception& error) {
      return result(error.what(), true);
    }
  }

  DatabaseOption target_;
};

const Registration<Mcp> registration("mcp", "Serve the check and the plan over the Model Context Protocol");

}  // namespace
}  // namespace colocate::cli
