#include "colocate/executor/fragment_cache.hpp"

#include "colocate/executor/user_code.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/walk.hpp"

namespace colocate::executor {
namespace {

constexpr size_t kMaxFragments = 256;

struct DigestHash {
  size_t operator()(const Digest& digest) const { return digest[1]; }
};
using Fragments = pg::HashMap<Digest, CachedFragment*, DigestHash>;

uint64 uses = 0;

// The plan cache does not watch every kind of object that a tree names, and a name may come to mean another.
uint64 catalog_version = 0;

Fragments& fragments() {
  static Fragments* const cache = [] {
    for (const int catalog : {TYPEOID, ENUMOID, PROCOID, COLLOID, AUTHOID, TSCONFIGOID, TSDICTOID, CLAOID}) {
      CacheRegisterSyscacheCallback(
          catalog, [](Datum, int, uint32) { ++catalog_version; }, 0);
    }
    return pg::in_context(CacheMemoryContext, [] { return pg::make<Fragments>(); });
  }();
  return *cache;
}

struct Slot {
  Digest digest;
  std::string_view bytes;
};

std::array<Slot, kDefinitionSlots> slots;

double rows_in(QueryEnvironment* inputs, const RangeTblEntry* entry) {
  const EphemeralNamedRelationMetadata input = get_visible_ENR_metadata(inputs, entry->enrname);
  if (input == nullptr) elog(ERROR, "a fragment lacks its input \"%s\"", entry->enrname);
  return input->enrtuples;
}

}  // namespace

Definition get_definition(const RequestHeader& header, remote::Reader& request) {
  Slot& slot = slots[slot_of(header.digest)];
  const std::string_view bytes = header.has_definition ? request.get_bytes() : slot.bytes;
  if (!header.has_definition && slot.digest != header.digest) remote::Reader::malformed();
  if (header.remember) {
    const Slot old = std::exchange(slot, {header.digest, pg::copy_bytes(bytes, TopMemoryContext)});
    if (!old.bytes.empty()) pfree(const_cast<char*>(old.bytes.data()));
  }
  remote::Reader in(bytes);
  return {.portable = in.get_bytes(), .source_text = in.get_text()};
}

CachedFragment* CachedFragment::load(const RequestHeader& header, const Definition& definition) {
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate fragment");
  const uint64 version = catalog_version;
  const Query* query = unseal(definition.portable);
  CachedFragment* self = pg::in_context(memory, [&] {
    auto* loaded = pg::make<CachedFragment>();
    loaded->definition_ = {pg::copy_bytes(definition.portable), pstrdup(definition.source_text)};
    loaded->query_ = pg::copy(query);
    pg::for_each<RangeTblEntry>(loaded->query_, [&](RangeTblEntry* entry) {
      if (entry->rtekind != RTE_NAMEDTUPLESTORE) return;
      entry->relkind = kInputRelkind;
      loaded->input_entries_ = lappend(loaded->input_entries_, entry);
    });
    return loaded;
  });
  self->plan_options_ = pg::kPlanOwnRows | CURSOR_OPT_PARALLEL_OK | (header.fans_out ? pg::kPlanFanOut : 0);
  self->sees_own_writes_ = self->writes() && calls_volatile_table_user(query);
  self->digest_ = header.digest;
  self->memory_ = memory;
  self->catalog_version_ = version;

  if (fragments().size() >= kMaxFragments) evict_oldest();
  fragments()[header.digest] = self;
  MemoryContextSetParent(memory, CacheMemoryContext);
  return self;
}

void CachedFragment::evict_oldest() {
  std::min_element(fragments().begin(), fragments().end(), [](const auto& a, const auto& b) {
    return a.second->last_use_ < b.second->last_use_;
  })->second->retire();
}

CachedFragment* CachedFragment::acquire(const RequestHeader& header, const Definition& definition) {
  const auto found = fragments().find(header.digest);
  CachedFragment* self = found == fragments().end() ? nullptr : found->second;
  if (self != nullptr && self->catalog_version_ != catalog_version) std::exchange(self, nullptr)->retire();
  if (self == nullptr) self = load(header, definition);
  self->last_use_ = ++uses;
  pg::on_reset(CurrentMemoryContext, [self] { self->release(); });
  ++self->users_;
  return self;
}

void CachedFragment::retire() {
  if (std::exchange(retired_, true)) return;
  fragments().erase(digest_);
  release();
}

void CachedFragment::release() {
  if (--users_ == 0) MemoryContextDelete(memory_);
}

std::optional<EphemeralNamedRelationMetadataData> CachedFragment::describe_input(const char* name) const {
  for (const auto* entry : pg::each<RangeTblEntry>(input_entries_)) {
    if (strcmp(entry->enrname, name) != 0) continue;
    TupleDesc columns = CreateTemplateTupleDesc(list_length(entry->coltypes));
    for (int i = 0; i < columns->natts; ++i) {
      const auto number = static_cast<AttrNumber>(i + 1);
      TupleDescInitEntry(columns, number, strVal(list_nth(entry->eref->colnames, i)),
                         list_nth_oid(entry->coltypes, i), list_nth_int(entry->coltypmods, i), 0);
      TupleDescInitEntryCollation(columns, number, list_nth_oid(entry->colcollations, i));
    }
    return EphemeralNamedRelationMetadataData{.name = pstrdup(name),
                                              .tupdesc = columns,
                                              .enrtype = ENR_NAMED_TUPLESTORE,
                                              .enrtuples = entry->enrtuples};
  }
  return std::nullopt;
}

// Whether each input is within a factor of two of what the plans assume. A few rows make no difference.
bool CachedFragment::suits(QueryEnvironment* inputs) const {
  constexpr double kFewRows = 50;
  for (const auto* entry : pg::each<RangeTblEntry>(input_entries_)) {
    const auto [fewer, more] = std::minmax({entry->enrtuples, rows_in(inputs, entry)});
    if (more > 2 * fewer + kFewRows) return false;
  }
  return true;
}

PlannedStmt* CachedFragment::plan(ParamListInfo parameters, QueryEnvironment* inputs) {
  if (plans_ == nullptr) {
    for (auto* entry : pg::each<RangeTblEntry>(input_entries_)) entry->enrtuples = rows_in(inputs, entry);
    plans_ = pg::CachedQuery::create(memory_, query_, definition_.source_text, plan_options_);
  }
  PlannedStmt* plan = suits(inputs) ? plans_->plan(parameters, CurrentMemoryContext) : nullptr;
  if (plan != nullptr && catalog_version_ == catalog_version) return plan;
  retire();
  return nullptr;
}

}  // namespace colocate::executor
