// Text and CSV for the client are formatted by the nodes, all at once. Anything else is COPY of a query.
#include "colocate/catalog/cache.hpp"
#include "colocate/executor/copy.hpp"
#include "colocate/executor/moving_tables.hpp"
#include "colocate/executor/own_rows.hpp"
#include "colocate/executor/protocol.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/pg/copy.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/txn/statement.hpp"

extern "C" {
#include "libpq/libpq.h"
#include "parser/parser.h"
#include "utils/rls.h"
}

namespace colocate::executor {
namespace {

constexpr char kCopyOutResponse = 'H';
constexpr char kCopyData = 'd';
constexpr char kCopyDone = 'c';

RangeVar* name_of(Relation table) {
  return makeRangeVar(get_namespace_name(RelationGetNamespace(table)),
                      pstrdup(RelationGetRelationName(table)), -1);
}

RawStmt* select_columns(Relation table, const List* columns) {
  auto* select = pg::make_node<SelectStmt>();
  for (const int column : pg::each<int>(columns)) {
    auto* name = makeNode(ColumnRef);
    name->fields =
        pg::list_of(makeString(get_attname(RelationGetRelid(table), static_cast<AttrNumber>(column), false)));
    name->location = -1;
    auto* target = makeNode(ResTarget);
    target->val = pg::as_node(name);
    target->location = -1;
    select->targetList = lappend(select->targetList, target);
  }
  RangeVar* from = name_of(table);
  from->inh = false;
  select->fromClause = pg::list_of(from);
  auto* statement = pg::make_node<RawStmt>();
  statement->stmt = pg::as_node(select);
  statement->stmt_location = -1;
  return statement;
}

// Turns what COPY TO STDOUT would tell its client into the replies to a request.
struct Diversion {
  remote::Request& request;
  const PQcommMethods* connection;
  remote::Writer lines;

  void flush() {
    const PQcommMethods* diverted = std::exchange(PqCommMethods, connection);
    if (lines.size() > 0) request.reply(lines.view());
    lines.clear();
    PqCommMethods = diverted;
  }
};

Diversion* diversion = nullptr;

int divert_message(char type, const char* data, size_t size) {
  if (type == kCopyOutResponse || type == kCopyDone) return 0;
  if (type != kCopyData) return diversion->connection->putmessage(type, data, size);
  diversion->lines.put_bytes({data, size});
  if (diversion->lines.size() >= kChunkBytes) diversion->flush();
  return 0;
}

List* with_option(List* options, const char* name, const char* value) {
  List* result = pg::list_of(makeDefElem(pstrdup(name), pg::as_node(makeString(pstrdup(value))), -1));
  for (auto* option : pg::each<DefElem>(options)) {
    if (strcmp(option->defname, name) != 0) result = lappend(result, option);
  }
  return result;
}

// The options travel as the statement's text, so that each version's own are understood.
void serve_copy_out(remote::Request& request) {
  Relation table = table_open(remote::get_object(request.body, RelationRelationId), AccessShareLock);
  ParseState* parse = make_parsestate(nullptr);
  parse->p_sourcetext = request.body.get_text();
  auto* command =
      castNode(CopyStmt, pg::nth<RawStmt>(raw_parser(parse->p_sourcetext, RAW_PARSE_DEFAULT), 0)->stmt);
  if (command->is_from || command->filename) remote::Reader::malformed();
  command->relation = name_of(table);
  command->options = with_option(command->options, "encoding", request.body.get_text());
  if (!request.body.get<bool>()) command->options = with_option(command->options, "header", "false");

  hold_placement(RelationGetRelid(table));
  txn::join_statement(lappend_oid(NIL, RelationGetRelid(table)));
  Diversion replies{request, PqCommMethods, {}};
  PQcommMethods methods = *PqCommMethods;
  methods.putmessage = divert_message;
  diversion = &replies;
  PqCommMethods = &methods;
  uint64 rows = 0;
  pg::with_cleanup([&] { DoCopy(parse, command, -1, 0, &rows); },
                   [&] { PqCommMethods = replies.connection; });
  replies.flush();
  table_close(table, NoLock);
}

const remote::Service kCopyOut("copy out", serve_copy_out);

uint64 forward_lines(std::string_view chunk) {
  uint64 count = 0;
  for (remote::Reader lines(chunk); !lines.empty(); ++count) {
    const std::string_view line = lines.get_bytes();
    pq_putmessage(kCopyData, line.data(), line.size());
  }
  return count;
}

void begin_output(int columns) {
  StringInfoData message;
  pq_beginmessage(&message, kCopyOutResponse);
  pq_sendbyte(&message, 0);
  pq_sendint16(&message, columns);
  for (int i = 0; i < columns; ++i) pq_sendint16(&message, 0);
  pq_endmessage(&message);
}

uint64 gather_lines(const catalog::Table& table, const char* text, const CopyFormatOptions& options,
                    int columns) {
  const std::span<const NodeId> nodes = table.group->nodes;
  check_single_node(nodes);
  txn::Statement* statement = txn::Statement::begin(
      GetActiveSnapshot(), InvalidSnapshot, {.nodes = nodes, .relations = lappend_oid(NIL, table.relid)});
  pg::Vector<remote::Call*> calls;
  for (const NodeId node : nodes) {
    remote::Writer request;
    remote::put_object(request, RelationRelationId, table.relid);
    request.put_text(text);
    request.put_text(
        pg_encoding_to_char(options.file_encoding < 0 ? pg_get_client_encoding() : options.file_encoding));
    request.put(calls.empty());
    calls.push_back(statement->start(node, kCopyOut, remote::Access::read, request.view()));
  }

  // The first node sends the header, or the error that the statement deserves.
  const auto first = calls.front()->next();
  begin_output(columns);
  uint64 lines = first ? forward_lines(*first) : 0;
  if (!first) calls.erase(calls.begin());
  while (!calls.empty()) {
    const auto call = calls.begin() + static_cast<ptrdiff_t>(remote::wait_for_any(calls));
    if (const auto chunk = (*call)->next()) {
      lines += forward_lines(*chunk);
      std::rotate(call, call + 1, calls.end());
    } else {
      calls.erase(call);
    }
  }
  pq_putemptymessage(kCopyDone);
  return options.header_line ? lines - 1 : lines;
}

}  // namespace

std::optional<uint64> copy_to(ParseState* parse, const PlannedStmt* statement, Relation table) {
  const catalog::Table& placement = catalog::table(RelationGetRelid(table));
  if (placement.kind == catalog::TableKind::session || !pg::can_copy_out(table)) return std::nullopt;
  const bool settled = !is_moving(placement.relid) && !may_hold_strays(placement.relid);
  const std::span<const NodeId> nodes = placement.group->nodes;
  if (settled && catalog::nodes().size() == 1) return std::nullopt;

  const auto* command = castNode(CopyStmt, statement->utilityStmt);
  const List* columns = CopyGetAttnums(RelationGetDescr(table), table, command->attlist);
  CopyFormatOptions options{};
  ProcessCopyOptions(parse, &options, false, command->options);
  const bool nodes_format = settled && placement.kind != catalog::TableKind::reference && !options.binary &&
                            !command->filename && whereToSendOutput == DestRemote && !remote::serving() &&
                            std::find(nodes.begin(), nodes.end(), catalog::this_node()) == nodes.end() &&
                            check_enable_rls(placement.relid, InvalidOid, false) != RLS_ENABLED;
  if (!nodes_format) return pg::copy_out(parse, select_columns(table, columns), command, command->options);

  const char* text = parse->p_sourcetext + std::max(statement->stmt_location, 0);
  if (statement->stmt_len > 0) text = pnstrdup(text, statement->stmt_len);
  MemoryContext context = pg::new_context(CurrentMemoryContext, "colocate COPY");
  const uint64 rows =
      pg::in_context(context, [&] { return gather_lines(placement, text, options, list_length(columns)); });
  MemoryContextDelete(context);
  return rows;
}

}  // namespace colocate::executor
