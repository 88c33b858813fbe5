// Typed access to PostgreSQL's nodes and lists.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

template <class T>
inline constexpr NodeTag tag_of = T_Invalid;

// Lets the casts below know a node type. Use it inside this namespace for a type that is not listed here.
#define COLOCATE_NODE(Type) \
  template <>               \
  inline constexpr NodeTag tag_of<Type> = T_##Type

COLOCATE_NODE(Agg);
COLOCATE_NODE(Aggref);
COLOCATE_NODE(ArrayCoerceExpr);
COLOCATE_NODE(ArrayExpr);
COLOCATE_NODE(BoolExpr);
COLOCATE_NODE(CaseExpr);
COLOCATE_NODE(CaseTestExpr);
COLOCATE_NODE(CoalesceExpr);
COLOCATE_NODE(CoerceToDomain);
COLOCATE_NODE(CoerceViaIO);
COLOCATE_NODE(CollateExpr);
COLOCATE_NODE(CommonTableExpr);
COLOCATE_NODE(Const);
COLOCATE_NODE(CurrentOfExpr);
COLOCATE_NODE(CustomPath);
COLOCATE_NODE(CustomScan);
COLOCATE_NODE(CustomScanState);
COLOCATE_NODE(ExtensibleNode);
COLOCATE_NODE(FieldSelect);
COLOCATE_NODE(FieldStore);
COLOCATE_NODE(FromExpr);
COLOCATE_NODE(FuncExpr);
COLOCATE_NODE(GroupingFunc);
COLOCATE_NODE(JoinExpr);
COLOCATE_NODE(List);
COLOCATE_NODE(MergeAction);
COLOCATE_NODE(ModifyTable);
COLOCATE_NODE(ModifyTableState);
COLOCATE_NODE(NextValueExpr);
COLOCATE_NODE(NullTest);
COLOCATE_NODE(OnConflictExpr);
COLOCATE_NODE(OpExpr);
COLOCATE_NODE(Param);
COLOCATE_NODE(PlaceHolderVar);
COLOCATE_NODE(PlannedStmt);
COLOCATE_NODE(Query);
COLOCATE_NODE(RangeTblEntry);
COLOCATE_NODE(RangeTblFunction);
COLOCATE_NODE(RangeTblRef);
COLOCATE_NODE(RangeVar);
COLOCATE_NODE(RawStmt);
COLOCATE_NODE(RelabelType);
COLOCATE_NODE(RestrictInfo);
COLOCATE_NODE(RowExpr);
COLOCATE_NODE(RowMarkClause);
COLOCATE_NODE(SQLValueFunction);
COLOCATE_NODE(ScalarArrayOpExpr);
COLOCATE_NODE(SelectStmt);
COLOCATE_NODE(SetOperationStmt);
COLOCATE_NODE(SortGroupClause);
COLOCATE_NODE(SubLink);
COLOCATE_NODE(SubPlan);
COLOCATE_NODE(SubscriptingRef);
COLOCATE_NODE(TargetEntry);
COLOCATE_NODE(Var);
COLOCATE_NODE(WindowClause);
COLOCATE_NODE(WindowFunc);
COLOCATE_NODE(WithCheckOption);

template <class T>
bool is(const void* node) {
  static_assert(tag_of<T> != T_Invalid, "declare the type with COLOCATE_NODE");
  return node != nullptr && nodeTag(node) == tag_of<T>;
}

// The node as a T, or null if it is something else.
template <class T>
T* try_cast(const void* node) {
  return is<T>(node) ? static_cast<T*>(const_cast<void*>(node)) : nullptr;
}

// The node as a T; anything else is an internal error.
template <class T>
T* node_cast(const void* node) {
  if (!is<T>(node)) elog(ERROR, "unexpected node type %d", node ? static_cast<int>(nodeTag(node)) : 0);
  return static_cast<T*>(const_cast<void*>(node));
}

inline Node* as_node(const void* node) { return static_cast<Node*>(const_cast<void*>(node)); }
inline Expr* as_expr(const void* node) { return static_cast<Expr*>(const_cast<void*>(node)); }

template <class T>
T* make_node() {
  static_assert(tag_of<T> != T_Invalid, "declare the type with COLOCATE_NODE");
  auto* node = static_cast<T*>(palloc0(sizeof(T)));
  as_node(node)->type = tag_of<T>;
  return node;
}

// A deep copy.
template <class T>
T* copy(const T* node) {
  return static_cast<T*>(copyObjectImpl(node));
}

// A copy that shares its children with the original.
template <class T>
T* shallow_copy(const T* node) {
  return static_cast<T*>(memcpy(palloc(sizeof(T)), node, sizeof(T)));
}

// Range-for over a List: `each<Var>` gives Var pointers, `each<int>` and `each<Oid>` give values. As with
// foreach, the body may append to the list.
template <class T>
class each {
 public:
  explicit each(const List* list) : list_(list) {}

  struct Iterator {
    const List* list;
    int index;

    auto operator*() const {
      if constexpr (std::is_same_v<T, int>) {
        return list_nth_int(list, index);
      } else if constexpr (std::is_same_v<T, Oid>) {
        return list_nth_oid(list, index);
      } else {
        return static_cast<T*>(list_nth(list, index));
      }
    }
    void operator++() { ++index; }
    bool operator!=(std::nullptr_t) const { return index < list_length(list); }
  };

  Iterator begin() const { return {list_, 0}; }
  std::nullptr_t end() const { return nullptr; }

 private:
  const List* list_;
};

template <class T>
T* nth(const List* list, int index) {
  return static_cast<T*>(list_nth(list, index));
}

// The place of a list's item, for replacing it.
inline Node** slot_at(List* list, int index) {
  return reinterpret_cast<Node**>(&list_nth_cell(list, index)->ptr_value);
}

// list_make1 and its kin use compound literals, which C++ lacks.
template <class... Items>
List* list_of(Items*... items) {
  List* list = NIL;
  ((list = lappend(list, const_cast<std::remove_const_t<Items>*>(items))), ...);
  return list;
}

}  // namespace colocate::pg
