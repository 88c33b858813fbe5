// A tree travels as nodeToString's text, cut at each OID that may differ between nodes, with the object's
// name in the gap. The values of its constants follow the text. PostgreSQL's reader trusts its input, so the
// pieces of the text end with a hash.
#include "colocate/remote/portable_tree.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/remote/rows.hpp"

extern "C" {
#include "catalog/pg_opclass.h"
#include "catalog/pg_opfamily.h"
}

namespace colocate::remote {
namespace {

struct OidFields {
  Oid catalog;
  std::string_view names;  // each between spaces
};

// Every field of a Query tree that holds an OID or a list of them, in PostgreSQL 15 to 18.
constexpr OidFields kOidFields[] = {
    {TypeRelationId,
     " aggargtypes aggtranstype aggtype array_typeid casetype coalescetype colTypes coltypes consttype"
     " ctecoltypes cycle_mark_type element_typeid firstColType funccoltypes funcresulttype minmaxtype msftype"
     " opresulttype paramtype refcontainertype refelemtype refrestype resulttype row_typeid type typeId typid"
     " vartype wintype "},
    {CollationRelationId,
     " aggcollid array_collid casecollid coalescecollid colCollations colcollations collOid collation"
     " constcollid ctecolcollations cycle_mark_collation firstColCollation funccolcollations funccollid"
     " inRangeColl infercollid inputcollid inputcollids minmaxcollid msfcollid opcollid paramcollid refcollid"
     " resultcollid varcollid wincollid "},
    {ProcedureRelationId,
     " aggfnoid endInRangeFunc funcid hashfuncid negfuncid opfuncid startInRangeFunc tsmhandler winfnoid "},
    {OperatorRelationId, " cycle_mark_neop eqop opno opnos sortop "},
    {RelationRelationId, " relid seqid "},
    {ConstraintRelationId, " constraint constraintDeps "},
    {OperatorClassRelationId, " inferopclass "},
    {OperatorFamilyRelationId, " opfamilies "},
    {AuthIdRelationId, " checkAsUser "},
};

Oid catalog_of_field(std::string_view field) {
  for (const auto& [catalog, names] : kOidFields) {
    for (size_t at = names.find(field); at != std::string_view::npos; at = names.find(field, at + 1)) {
      if (names[at - 1] == ' ' && names[at + field.size()] == ' ') return catalog;
    }
  }
  return InvalidOid;
}

// Splits off the next token, as PostgreSQL's reader would; empty at the end.
std::string_view next_token(std::string_view& text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\t'; };
  const auto is_bracket = [](char c) { return c == '(' || c == ')' || c == '{' || c == '}'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  size_t length = 0;
  while (length < text.size() && !is_space(text[length]) && !is_bracket(text[length])) {
    length += text[length] == '\\' ? 2 : 1;
  }
  const std::string_view token = text.substr(0, std::max<size_t>(length, 1));
  text.remove_prefix(token.size());
  return token;
}

// Calls `visit(field, token)` for each positive number in the text.
template <class Visit>
void for_each_number(std::string_view text, Visit&& visit) {
  std::string_view field;
  bool at_value = false;  // a value may start with a colon too
  for (std::string_view token = next_token(text); !token.empty(); token = next_token(text)) {
    at_value = !at_value && token.front() == ':';
    if (at_value) {
      field = token.substr(1);
    } else if (token.front() >= '1' && token.front() <= '9') {
      visit(field, token);
    }
  }
}

// The relation whose column numbers a tree may use when it mentions this object.
Oid relation_behind(Oid catalog, Oid object) {
  if (catalog == TypeRelationId) return get_typ_typrelid(object);
  return catalog == RelationRelationId ? object : InvalidOid;
}

uint32 column_fingerprint(Oid relation) {
  uint32 fingerprint = 0;
  for (AttrNumber number = 1; relation != InvalidOid; ++number) {
    HeapTuple tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(relation), Int16GetDatum(number));
    if (tuple == nullptr) break;
    const auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
    if (!column->attisdropped) {
      fingerprint +=
          hash_combine(string_hash(NameStr(column->attname), NAMEDATALEN), number * column->attlen);
      fingerprint = hash_combine(fingerprint, number);
    }
    ReleaseSysCache(tuple);
  }
  return fingerprint;
}

// Locking first waits out a schema change that has committed on the sender but not yet here.
Oid get_locked_relation(Reader& in) {
  const Reader start = in;
  Oid locked = InvalidOid;
  for (Oid found = get_object(in, RelationRelationId); found != locked;
       found = get_object(in, RelationRelationId)) {
    LockRelationOid(found, AccessShareLock);
    locked = found;
    in = start;
  }
  return locked;
}

Oid get_checked_object(Reader& in, Oid catalog) {
  const Oid object = catalog == RelationRelationId ? get_locked_relation(in) : get_object(in, catalog);
  const Oid relation = relation_behind(catalog, object);
  if (in.get<uint32>() != column_fingerprint(relation)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the columns of \"%s\" differ between nodes", get_rel_name(relation)),
            errdetail("Every node must have the same columns in the same positions, dropped ones included."),
            errhint("Remove the node that differs and add it again."));
  }
  return object;
}

uint32 hash_with(uint32 hash, std::string_view piece) {
  return hash_combine(
      hash, hash_bytes(reinterpret_cast<const unsigned char*>(piece.data()), static_cast<int>(piece.size())));
}

void put_text_with_names(Writer& out, std::string_view text) {
  pg::Vector<std::pair<Oid, Oid>> named;
  Writer piece;
  uint32 hash = 0;
  const char* copied = text.data();
  const auto cut_out = [&](std::string_view token) {
    piece.append({copied, token.data()});
    copied = token.data() + token.size();
  };
  const auto end_piece = [&](std::string_view token, Oid catalog) {
    cut_out(token);
    out.put_bytes(piece.view());
    hash = hash_with(hash, piece.view());
    out.put(catalog);
    piece.clear();
  };
  for_each_number(text, [&](std::string_view field, std::string_view token) {
    if (field == "location") {
      // The reader ignores it. Left out, it cannot tell apart two statements of one shape.
      cut_out(token);
      return piece.append("-1");
    }
    const auto object = static_cast<Oid>(strtoul(token.data(), nullptr, 10));
    const Oid catalog = object < FirstUnpinnedObjectId ? InvalidOid : catalog_of_field(field);
    if (catalog == InvalidOid) return;
    end_piece(token, catalog);
    const auto known = std::find(named.begin(), named.end(), std::pair(catalog, object));
    out.put(static_cast<uint32>(known - named.begin()));
    if (known != named.end()) return;
    named.emplace_back(catalog, object);
    put_object(out, catalog, object);
    out.put(column_fingerprint(relation_behind(catalog, object)));
  });
  end_piece(text.substr(text.size()), InvalidOid);
  out.put(hash);
}

char* get_text_with_oids(Reader& in) {
  pg::Vector<Oid> named;
  StringInfo text = makeStringInfo();
  for (uint32 hash = 0;;) {
    const std::string_view piece = in.get_bytes();
    hash = hash_with(hash, piece);
    appendBinaryStringInfo(text, piece.data(), static_cast<int>(piece.size()));
    const Oid catalog = in.get<Oid>();
    if (catalog == InvalidOid && in.get<uint32>() != hash) Reader::malformed();
    if (catalog == InvalidOid) return text->data;
    const auto index = in.get<uint32>();
    if (index > named.size()) Reader::malformed();
    if (index == named.size()) named.push_back(get_checked_object(in, catalog));
    appendStringInfo(text, "%u", named[index]);
  }
}

}  // namespace

void put_tree(Writer& out, const void* tree) {
  Node* bare = pg::copy(pg::as_node(tree));
  Writer values;
  pg::for_each<Const>(bare, [&](Const* constant) {
    put_value(values, constant->consttype, {constant->constvalue, constant->constisnull});
    constant->constisnull = true;
  });
  // Only the client's row description uses a column's origin, which may be a temporary table.
  pg::for_each<TargetEntry>(bare, [](TargetEntry* entry) { entry->resorigtbl = InvalidOid; });
  put_text_with_names(out, nodeToString(bare));
  out.append(values.view());
}

Node* get_tree(Reader& in) {
  Node* tree = pg::as_node(stringToNode(get_text_with_oids(in)));
  pg::for_each<Const>(tree, [&](Const* constant) {
    const NullableDatum value = get_value(in, constant->consttype);
    constant->constvalue = value.value;
    constant->constisnull = value.isnull;
  });
  return tree;
}

}  // namespace colocate::remote
