#include "colocate/ddl/column_layout.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/definitions.hpp"
#include "colocate/ddl/seed.hpp"
#include "colocate/pg/names.hpp"

extern "C" {
#include "parser/parse_type.h"
}

namespace colocate::ddl {
namespace {

constexpr char kMouldName[] = "column_mould";
constexpr char kMould[] = "colocate.column_mould";

char* placeholder(AttrNumber column) { return psprintf("colocate dropped %d", column); }

const char* storage_name(char storage) {
  switch (storage) {
    case TYPSTORAGE_PLAIN: return "PLAIN";
    case TYPSTORAGE_MAIN: return "MAIN";
    case TYPSTORAGE_EXTERNAL: return "EXTERNAL";
    default: return "EXTENDED";
  }
}

// Parents must agree on a column's storage.
char inherited_storage(const List* parents, const FormData_pg_attribute& column) {
  for (Oid parent : pg::each<Oid>(parents)) {
    if (HeapTuple row = SearchSysCacheCopyAttName(parent, NameStr(column.attname))) {
      return reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row))->attstorage;
    }
  }
  return column.attstorage;
}

const char* generation_clause(Relation table, const FormData_pg_attribute& column) {
  if (column.attgenerated == '\0') return "";
  const char* expression =
      ask(kHomeNode,
          "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = $1::oid AND adnum = $2::int",
          {pg::to_text(RelationGetRelid(table)), pg::to_text(column.attnum)});
  return psprintf(" GENERATED ALWAYS AS (%s) %s", expression,
                  column.attgenerated == ATTRIBUTE_GENERATED_STORED ? "STORED" : "VIRTUAL");
}

const char* mould_sql(Relation table) {
  const List* parents = table->rd_rel->relispartition ? NIL : catalog::parents_of(RelationGetRelid(table));
  if (parents == NIL) return "";
  pg::Vector<const char*> columns;
  pg::Vector<const char*> storage;
  for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(table), i);
    if (column.attisdropped) {
      columns.push_back(psprintf("%s boolean", quote_identifier(placeholder(column.attnum))));
      continue;
    }
    columns.push_back(psprintf("%s%s", column_definition(column), generation_clause(table, column)));
    storage.push_back(psprintf("ALTER TABLE %s ALTER %s SET STORAGE %s;", kMould,
                               quote_identifier(NameStr(column.attname)),
                               storage_name(inherited_storage(parents, column))));
  }
  return psprintf("CREATE TABLE %s (%s); %s", kMould, pg::join(columns, ", ", std::identity{}),
                  pg::join(storage, "", std::identity{}));
}

void inherit_from_mould(CreateStmt* create) {
  create->inhRelations =
      lcons(makeRangeVar(pstrdup("colocate"), pstrdup(kMouldName), -1), create->inhRelations);
  // The mould brings the generation expressions, and PostgreSQL 15 refuses them a second time.
  for (Node* element : pg::each<Node>(create->tableElts)) {
    auto* column = pg::try_cast<ColumnDef>(element);
    if (column == nullptr) continue;
    List* kept = NIL;
    for (Constraint* constraint : pg::each<Constraint>(column->constraints)) {
      if (constraint->contype != CONSTR_GENERATED) kept = lappend(kept, constraint);
    }
    column->constraints = kept;
  }
}

// The type's attributes as columns, with the options and constraints that a typed table declares.
List* columns_of_type(const TypeName* type, const List* elements) {
  TupleDesc attributes = lookup_rowtype_tupdesc_copy(typenameTypeId(nullptr, type), -1);
  List* columns = NIL;
  for (int i = 0; i < attributes->natts; ++i) {
    const FormData_pg_attribute& attribute = *TupleDescAttr(attributes, i);
    if (attribute.attisdropped) continue;
    ColumnDef* column = makeColumnDef(NameStr(attribute.attname), attribute.atttypid, attribute.atttypmod,
                                      attribute.attcollation);
    for (Node* element : pg::each<Node>(elements)) {
      const auto* options = pg::try_cast<ColumnDef>(element);
      if (options && strcmp(options->colname, column->colname) == 0)
        column->constraints = options->constraints;
    }
    columns = lappend(columns, column);
  }
  for (Node* element : pg::each<Node>(elements)) {
    if (!pg::is<ColumnDef>(element)) columns = lappend(columns, element);
  }
  return columns;
}

// In a dump, the columns come before the constraints.
List* with_placeholders(List* columns, std::span<const AttrNumber> dropped) {
  for (AttrNumber column : dropped) {
    columns = list_insert_nth(columns, std::min(column - 1, list_length(columns)),
                              makeColumnDef(placeholder(column), BOOLOID, -1, InvalidOid));
  }
  return columns;
}

}  // namespace

void ColumnLayouts::put(remote::Writer& out) {
  const auto irregular =
      ask_all(kHomeNode, "SELECT relation::oid FROM colocate.column_layouts WHERE irregular");
  out.put(irregular.size());
  for (const char* relid : irregular) {
    Relation relation = relation_open(atooid(relid), AccessShareLock);
    out.put_text(get_namespace_name(RelationGetNamespace(relation)));
    out.put_text(RelationGetRelationName(relation));
    out.put_text(mould_sql(relation));
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
      if (TupleDescAttr(RelationGetDescr(relation), i)->attisdropped) out.put(static_cast<AttrNumber>(i + 1));
    }
    out.put(AttrNumber{InvalidAttrNumber});
    relation_close(relation, AccessShareLock);
  }
}

ColumnLayouts::ColumnLayouts(remote::Reader& in) {
  for (auto count = in.get<size_t>(); count > 0; --count) {
    Layout& layout = layouts_.emplace_back(Layout{in.get_text(), in.get_text(), in.get_text()});
    while (const auto column = in.get<AttrNumber>()) layout.dropped.push_back(column);
  }
}

const ColumnLayouts::Layout* ColumnLayouts::find(const RangeVar* name) const {
  const auto found = std::find_if(layouts_.begin(), layouts_.end(), [&](const Layout& layout) {
    return strcmp(layout.name, name->relname) == 0 && strcmp(layout.schema, name->schemaname) == 0;
  });
  return found == layouts_.end() ? nullptr : &*found;
}

void ColumnLayouts::follow(RawStmt* statement, const char* source) const {
  auto* type = pg::try_cast<CompositeTypeStmt>(statement->stmt);
  auto* foreign = pg::try_cast<CreateForeignTableStmt>(statement->stmt);
  CreateStmt* table = foreign ? &foreign->base : pg::try_cast<CreateStmt>(statement->stmt);
  const Layout* layout = type ? find(type->typevar) : table ? find(table->relation) : nullptr;
  if (layout == nullptr) return ddl::follow(statement, source);

  const bool moulded = *layout->mould != '\0';
  const char* name = quote_qualified_identifier(layout->schema, layout->name);
  // A typed table takes its columns from the type, so it starts as an ordinary one.
  const TypeName* row_type = table ? std::exchange(table->ofTypename, nullptr) : nullptr;
  if (row_type) table->tableElts = columns_of_type(row_type, table->tableElts);
  if (moulded) {
    ddl::follow(layout->mould);
    inherit_from_mould(table);
  } else {
    List*& columns = type ? type->coldeflist : table->tableElts;
    columns = with_placeholders(columns, layout->dropped);
  }
  ddl::follow(statement, source);

  for (AttrNumber column : layout->dropped) {
    ddl::follow(psprintf(type ? "ALTER TYPE %s DROP ATTRIBUTE %s" : "ALTER TABLE %s DROP %s",
                         moulded ? kMould : name, quote_identifier(placeholder(column))));
  }
  if (moulded) ddl::follow(psprintf("ALTER TABLE %s NO INHERIT %s; DROP TABLE %s", name, kMould, kMould));
  if (row_type) ddl::follow(psprintf("ALTER TABLE %s OF %s", name, NameListToQuotedString(row_type->names)));
}

}  // namespace colocate::ddl
