#include "colocate/txn/one_round_cut.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/server.hpp"

namespace colocate::txn {

// It stands for the call that is made first, and then for each one that replaces it.
class OneRoundCut::Attempt final : public remote::Call {
 public:
  Attempt(OneRoundCut& cut, NodeId node, const remote::Service* service, Statement::LocalRead read,
          std::string_view request)
      : cut_(&cut), node_(node), service_(service), read_(read), request_(pg::copy_bytes(request)) {}
  ~Attempt() { leave(); }

  bool is_local() const { return read_ != nullptr; }

  void start(const Stamp& stamp, Snapshot own) {
    first_reply_.reset();
    call_ = pg::in_context(memory_, [&] {
      return is_local() ? read_(request_, own, nullptr)
                        : start_stamped(node_, stamp, *service_, remote::Access::read, request_);
    });
  }

  // This node works while the others do.
  void read_ahead() { first_reply_ = call_->next(); }

  void detach() { cut_ = nullptr; }
  remote::Call* call() const { return call_; }

  std::optional<std::string_view> next() override {
    remote::Call* call = checked();
    return first_reply_ ? std::exchange(first_reply_, std::nullopt) : call->next();
  }
  bool ready() override { return checked()->ready(); }
  remote::Link* awaited_link() override { return call_->awaited_link(); }

  // Input is not kept, so it could not be sent twice.
  void send(std::string_view chunk) override { pinned()->send(chunk); }
  void end_input() override { pinned()->end_input(); }

  void abandon() override {
    leave();
    first_reply_.reset();
    call_->abandon();
  }

 private:
  void leave() {
    if (cut_ != nullptr) std::erase(std::exchange(cut_, nullptr)->attempts_, this);
  }
  remote::Call* checked() {
    if (cut_ != nullptr) cut_->check();
    return call_;
  }
  remote::Call* pinned() {
    if (cut_ != nullptr) cut_->give_up();
    return call_;
  }

  OneRoundCut* cut_;  // null once there is nothing left to check
  const NodeId node_;
  const remote::Service* const service_;
  const Statement::LocalRead read_;
  const std::string_view request_;
  const MemoryContext memory_ = CurrentMemoryContext;
  remote::Call* call_ = nullptr;
  std::optional<std::string_view> first_reply_;
};

OneRoundCut::~OneRoundCut() {
  if (!settled_) settle();
  unpin(own_pin_);
  if (stamp_.cut != 0) release_cut(stamp_.cut, nodes_);
}

void OneRoundCut::settle() {
  settled_ = true;
  for (Attempt* attempt : attempts_) attempt->detach();
}

remote::Call* OneRoundCut::start(NodeId node, const remote::Service& service, std::string_view request) {
  return add(pg::make_owned<Attempt>(*this, node, &service, nullptr, request));
}

remote::Call* OneRoundCut::start_here(Statement::LocalRead read, std::string_view request) {
  return add(pg::make_owned<Attempt>(*this, catalog::this_node(), nullptr, read, request));
}

remote::Call* OneRoundCut::add(Attempt* attempt) {
  if (settled_) {
    attempt->detach();
    if (stamp_.cut == 0) elog(ERROR, "a statement of one round has begun another");
  } else {
    attempts_.push_back(attempt);
    if (!check_) check_.emplace(false);
  }
  begin(*attempt);
  return attempt;
}

void OneRoundCut::begin(Attempt& attempt) {
  stamp_.wants_witness = stamp_.cut == 0;
  if (stamp_.wants_witness) stamp_.horizon = check_->horizon();
  if (!attempt.is_local()) return attempt.start(stamp_, nullptr);
  if (stamp_.wants_witness) {
    if (own_pin_ == 0) own_pin_ = new_cut_id();
    own_witness_ = pin_here(own_pin_, stamp_.horizon);
    own_pinned_at_ = pg::steady_clock();
  }
  Snapshot own = pinned_snapshot(stamp_.wants_witness ? own_pin_ : stamp_.cut);
  own->curcid = stamp_.sees_before;
  attempt.start(stamp_, own);
}

bool OneRoundCut::is_cut() {
  pg::Vector<remote::Call*> unreported;
  bool repeatable = true;
  bool fits = true;
  for (Attempt* attempt : attempts_) {
    if (!attempt->is_local()) {
      unreported.push_back(attempt->call());
    } else if ((fits = check_->accepts(own_witness_, pg::steady_clock() - own_pinned_at_))) {
      attempt->read_ahead();
      repeatable = had_written_ || !TransactionIdIsValid(GetTopTransactionIdIfAny());
    }
  }
  while (fits && !unreported.empty()) {
    const auto arrived = unreported.begin() + static_cast<ptrdiff_t>(remote::wait_for_any(unreported));
    const auto report = remote::Reader((*arrived)->next().value_or("")).get<SnapshotReport>();
    unreported.erase(arrived);
    repeatable &= report.repeatable;
    fits = check_->accepts(report.witness, report.age_us);
  }
  if (!fits && !repeatable) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent distributed commit"),
            errdetail("The query had to be run again, but a function in it may have written."),
            errhint("Declare functions that write as VOLATILE."));
  }
  return fits;
}

void OneRoundCut::check() {
  for (int tries = 1; !is_cut(); ++tries) {
    if (tries == kTriesWithoutGate) {
      give_up();
      return;
    }
    for (const Attempt* attempt : attempts_) attempt->call()->abandon();
    for (const NodeId node : nodes_) remote::connection_id(node);  // waits for the abandoned calls
    check_.emplace(true);
    for (Attempt* attempt : attempts_) begin(*attempt);
  }
  settle();
}

CutId OneRoundCut::give_up() {
  if (settled_) return stamp_.cut;
  settle();
  for (const Attempt* attempt : attempts_) attempt->call()->abandon();
  stamp_.cut = take_cut(nodes_);
  for (Attempt* attempt : attempts_) begin(*attempt);
  return stamp_.cut;
}

}  // namespace colocate::txn
