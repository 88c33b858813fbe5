#include "colocate/planner/row_addresses.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/query.hpp"

extern "C" {
#include "catalog/pg_operator.h"
}

namespace colocate::planner {
namespace {

constexpr int kOffsetBits = std::bit_width(static_cast<unsigned>(MaxHeapTuplesPerPage));
constexpr NodeId kLastNode = (1 << (16 - kOffsetBits)) - 1;

List* addresses_in(const Query* query) {
  List* found = NIL;
  pg::for_each<Query>(query, [&](const Query* level) {
    pg::for_each<Var>(level, [&](Var* var, int depth) {
      if (var->varattno == SelfItemPointerAttributeNumber && static_cast<int>(var->varlevelsup) == depth &&
          catalog::table(pg::entry_at(level, var->varno)->relid).kind == catalog::TableKind::distributed) {
        found = lappend(found, var);
      }
    });
  });
  return found;
}

Node* converted(Node* value) {
  const Oid type = exprType(value);
  Const* node =
      makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(catalog::this_node()), false, true);
  return pg::as_node(makeFuncExpr(pg::extension_function(type == TIDOID ? "convert_ctid" : "convert_ctids"),
                                  type, pg::list_of(value, pg::as_node(node)), InvalidOid, InvalidOid,
                                  COERCE_EXPLICIT_CALL));
}

List** operands_of_equality(Node* node) {
  if (auto* one = pg::try_cast<OpExpr>(node); one && one->opno == TIDEqualOperator) return &one->args;
  auto* any = pg::try_cast<ScalarArrayOpExpr>(node);
  return any && any->opno == TIDEqualOperator ? &any->args : nullptr;
}

// An equality converts its other side instead, so that a TID scan can still find the row.
Node* convert_all(const Node* tree, List* addresses) {
  return pg::mutate(tree, [addresses](Node* node, int) -> Node* {
    if (list_member_ptr(addresses, node)) return converted(pg::copy(node));
    List** operands = operands_of_equality(node);
    for (int side = 0; operands != nullptr && side < 2; ++side) {
      if (!list_member_ptr(addresses, list_nth(*operands, side))) continue;
      Node* equality = pg::copy(node);
      *pg::slot_at(*operands_of_equality(equality), 1 - side) =
          converted(convert_all(pg::nth<Node>(*operands, 1 - side), addresses));
      return equality;
    }
    return nullptr;
  });
}

}  // namespace

ItemPointerData convert_address(ItemPointerData address, NodeId node) {
  address.ip_posid ^= static_cast<OffsetNumber>(static_cast<uint32>(node) << kOffsetBits);
  return address;
}

Datum convert_addresses(Datum array, NodeId node) {
  ArrayType* copy = DatumGetArrayTypePCopy(array);
  const size_t count = (ARR_SIZE(copy) - ARR_DATA_OFFSET(copy)) / sizeof(ItemPointerData);
  for (ItemPointerData& address : std::span(reinterpret_cast<ItemPointerData*>(ARR_DATA_PTR(copy)), count)) {
    address = convert_address(address, node);
  }
  return PointerGetDatum(copy);
}

Query* with_cluster_addresses(Query* query) {
  const auto is_address = [](const Var* var) { return var->varattno == SelfItemPointerAttributeNumber; };
  List* addresses = pg::any_of<Var>(query, is_address) ? addresses_in(query) : NIL;
  if (addresses == NIL) return query;
  if (catalog::this_node() > kLastNode) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("the rows of node %d have no ctid", catalog::this_node()),
            errdetail("A ctid has room for node numbers up to %d.", kLastNode),
            errhint("Use the primary key."));
  }
  return pg::node_cast<Query>(convert_all(pg::as_node(query), addresses));
}

}  // namespace colocate::planner
