#include "colocate/executor/explain.hpp"

#include "colocate/executor/fragment_run.hpp"
#include "colocate/executor/node_call.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"

namespace colocate::executor {
namespace {

const ExplainStmt* explaining = nullptr;

ExplainRequest request_of(const ExplainStmt* statement) {
  ExplainRequest request{.wanted = true, .costs = true};
  for (auto* option : pg::each<DefElem>(statement->options)) {
    const std::string_view name = option->defname;
    if (name == "costs") request.costs = defGetBoolean(option);
    if (name == "verbose") request.verbose = defGetBoolean(option);
    if (name != "format") continue;
    const std::string_view format = defGetString(option);
    request.format = format == "json"   ? EXPLAIN_FORMAT_JSON
                     : format == "yaml" ? EXPLAIN_FORMAT_YAML
                     : format == "xml"  ? EXPLAIN_FORMAT_XML
                                        : EXPLAIN_FORMAT_TEXT;
  }
  return request;
}

FragmentReport* empty_report(const Fragment& fragment, const ExplainRequest& request) {
  auto* report = pg::make<FragmentReport>(request);
  for (const auto* input : pg::each<Input>(fragment.inputs)) {
    report->inputs.push_back({input, input->producer ? empty_report(*input->producer, request) : nullptr});
  }
  return report;
}

void ask_for_plans(FragmentReport& report, const Fragment& fragment, const List* expressions,
                   const std::optional<Arguments>& arguments, const EState* executor) {
  const Targets& targets = *fragment.targets;
  const catalog::Group& group = catalog::group(targets.group);
  const auto known = arguments ? resolve(targets, group, arguments->values)
                               : resolve_early(targets, group, expressions, executor->es_param_list_info);
  const std::span<const NodeId> nodes = known ? *known : group.nodes;
  report.nodes.assign(nodes.begin(), nodes.end());
  report.nodes_depend_on_keys = !known;
  for (InputReport& input : report.inputs) {
    report.nodes_depend_on_keys |= report.nodes.size() > 1 && input.input->drives &&
                                   input.input->key != NIL && input.input->strategy != Strategy::repartition;
    if (input.producer)
      ask_for_plans(*input.producer, *input.input->producer, expressions, arguments, executor);
  }

  FragmentRequest request{fragment, group, executor->es_sourceText, arguments, report.request};
  if (const auto narrowed =
          arguments ? narrow(targets, group, arguments->values, report.nodes) : pg::Vector<Values>();
      !narrowed.empty()) {
    request.arguments->values = narrowed.front();
  }
  request.fans_out = report.nodes.size() > 1;
  NodeCall node(report.nodes.front());
  node.call = remote::start(node.node, kRunFragment, remote::Access::read, node.encode(request));
  while (const std::optional<Frame> summary = node.next()) {
    report.set_plan(node.node, summary->bytes.substr(sizeof(RunSummary)));
  }
}

bool is_text(const ExplainState* out) { return out->format == EXPLAIN_FORMAT_TEXT; }

// In text, a heading with `body` indented under it. Elsewhere, an element whose first property is the
// heading.
template <class Heading, class Body>
void section(const char* element, ExplainState* out, Heading&& heading, Body&& body) {
  ExplainOpenGroup(element, nullptr, true, out);
  heading();
  out->indent += is_text(out) ? 1 : 0;
  body();
  out->indent -= is_text(out) ? 1 : 0;
  ExplainCloseGroup(element, nullptr, true, out);
}

// Text and XML end each line; JSON and YAML leave that to whatever comes next.
void append_indented(std::span<const char> text, ExplainState* out) {
  bool at_line_start = is_text(out) || out->format == EXPLAIN_FORMAT_XML;
  for (const char c : text) {
    if (at_line_start) appendStringInfoSpaces(out->str, 2 * out->indent);
    appendStringInfoChar(out->str, c);
    at_line_start = c == '\n';
  }
}

void explain_nodes(const FragmentReport& report, ExplainState* out) {
  List* names = NIL;
  for (const NodeId node : report.nodes) names = lappend(names, const_cast<char*>(pg::to_text(node)));
  ExplainPropertyList(report.nodes_depend_on_keys ? "Possible Nodes" : "Nodes", names, out);
}

void explain_node_plans(const FragmentReport& report, ExplainState* out) {
  ExplainOpenGroup("Node Plans", "Node Plans", false, out);
  for (const auto& plan : report.plans) {
    const auto heading = [&] {
      if (!is_text(out)) return ExplainPropertyInteger("Node", nullptr, plan.first, out);
      appendStringInfoSpaces(out->str, 2 * out->indent);
      appendStringInfo(out->str, "Plan on Node %d:\n", plan.first);
    };
    section("Node Plan", out, heading, [&] { append_indented(plan.second, out); });
  }
  ExplainCloseGroup("Node Plans", "Node Plans", false, out);
}

void explain_fragment(const FragmentReport& report, ExplainState* out);

void explain_exchange(const InputReport& report, bool ran, ExplainState* out) {
  constexpr std::array kStrategies{"lookup", "broadcast", "repartition"};
  const Input& input = *report.input;
  const auto heading = [&] {
    ExplainPropertyText(is_text(out) ? "Exchange" : "Strategy",
                        kStrategies.at(static_cast<size_t>(input.strategy)), out);
  };
  section("Exchange", out, heading, [&] {
    ExplainPropertyText("Input", input.name, out);
    if (input.tables && *input.tables) ExplainPropertyText("Tables", input.tables, out);
    if (input.key_names && *input.key_names) ExplainPropertyText("Key", input.key_names, out);
    if (out->costs) ExplainPropertyFloat("Estimated Bytes", nullptr, input.estimated_bytes, 0, out);
    if (ran) {
      ExplainPropertyUInteger("Rows Moved", nullptr, report.rows, out);
      ExplainPropertyUInteger("Bytes Moved", nullptr, report.bytes, out);
      if (out->timing)
        ExplainPropertyFloat("Time", "ms", static_cast<double>(report.microseconds) / 1000, 3, out);
    }
    if (report.producer == nullptr) return ExplainPropertyText("Source", "coordinator", out);
    explain_nodes(*report.producer, out);
    explain_fragment(*report.producer, out);
  });
}

void explain_fragment(const FragmentReport& report, ExplainState* out) {
  explain_node_plans(report, out);
  pg::Vector<const InputReport*> exchanges;
  for (const InputReport& input : report.inputs) {
    if (input.input->strategy != Strategy::route_rows) exchanges.push_back(&input);
  }
  if (exchanges.empty()) return;
  ExplainOpenGroup("Exchanges", "Exchanges", false, out);
  for (const InputReport* exchange : exchanges) explain_exchange(*exchange, !report.request.only, out);
  ExplainCloseGroup("Exchanges", "Exchanges", false, out);
}

}  // namespace

FragmentReport* FragmentReport::for_analysis(const Fragment& fragment, int instrument) {
  if (explaining == nullptr) return nullptr;
  ExplainRequest request = request_of(explaining);
  request.instrument = instrument;
  return empty_report(fragment, request);
}

FragmentReport* FragmentReport::for_plan(const Fragment& fragment, const List* expressions,
                                         const std::optional<Arguments>& arguments, const EState* executor,
                                         const ExplainState* out) {
  FragmentReport* report = empty_report(
      fragment,
      {.wanted = true, .only = true, .costs = out->costs, .verbose = out->verbose, .format = out->format});
  ask_for_plans(*report, fragment, expressions, arguments, executor);
  return report;
}

InputReport& FragmentReport::of(const Input& input) {
  return *std::find_if(inputs.begin(), inputs.end(), [&](const InputReport& r) { return r.input == &input; });
}

void FragmentReport::set_plan(NodeId node, std::string_view text) {
  auto place = std::find_if(plans.begin(), plans.end(), [&](const auto& plan) { return plan.first >= node; });
  if (place == plans.end() || place->first != node) {
    place = plans.emplace(place, node, pg::Vector<char>(plans.get_allocator()));
  }
  place->second.assign(text.begin(), text.end());
}

void with_explain_options(const ExplainStmt* statement, const std::function<void()>& work) {
  const ExplainStmt* outer = std::exchange(explaining, statement);
  pg::with_cleanup(work, [&] { explaining = outer; });
}

std::string_view describe_plan(QueryDesc* query, const ExplainRequest& request) {
  ExplainState* out = NewExplainState();
  out->format = request.format;
  out->costs = request.costs;
  out->verbose = request.verbose;
  out->analyze = !request.only;
  out->timing = (request.instrument & INSTRUMENT_TIMER) != 0;
  out->buffers = (request.instrument & INSTRUMENT_BUFFERS) != 0;
  out->wal = (request.instrument & INSTRUMENT_WAL) != 0;
  out->grouping_stack = lappend_int(NIL, 1);  // a group that has a member already
  ExplainPrintPlan(out, query);
  if (out->analyze && is_text(out)) ExplainPrintTriggers(out, query);
  return {out->str->data, static_cast<size_t>(out->str->len)};
}

void explain_scan(const Scan& scan, const FragmentReport& report, ExplainState* out) {
  explain_nodes(report, out);
  if (scan.order != NIL && report.nodes.size() > 1) ExplainPropertyBool("Sorted Merge", true, out);
  explain_fragment(report, out);
}

}  // namespace colocate::executor
