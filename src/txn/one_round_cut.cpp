#include "colocate/txn/one_round_cut.hpp"

#include "colocate/pg/server.hpp"

namespace colocate::txn {

// It stands for the call that is made first, and then for the one that replaces it.
class OneRoundCut::Attempt final : public remote::Call {
 public:
  Attempt(OneRoundCut& cut, NodeId node, const remote::Service& service, remote::Access access,
          std::string_view request)
      : cut_(&cut),
        node_(node),
        service_(service),
        access_(access),
        request_(request.begin(), request.end()) {}
  ~Attempt() {
    if (cut_ != nullptr) std::erase(cut_->attempts_, this);
  }

  void start(const Stamp& stamp) {
    call_ = pg::in_context(memory_, [&] {
      return start_stamped(node_, stamp, service_, access_, {request_.data(), request_.size()});
    });
  }
  void detach() { cut_ = nullptr; }
  remote::Call* call() const { return call_; }

  std::optional<std::string_view> next() override { return checked()->next(); }
  bool ready() override { return checked()->ready(); }
  remote::Link* awaited_link() override { return call_->awaited_link(); }

  // Input is not kept, so it could not be sent twice.
  void send(std::string_view chunk) override { pinned()->send(chunk); }
  void end_input() override { pinned()->end_input(); }

  void abandon() override {
    if (cut_ != nullptr) std::erase(std::exchange(cut_, nullptr)->attempts_, this);
    call_->abandon();
  }

 private:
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
  const remote::Service& service_;
  const remote::Access access_;
  const pg::Vector<char> request_;
  const MemoryContext memory_ = CurrentMemoryContext;
  remote::Call* call_ = nullptr;
};

OneRoundCut::~OneRoundCut() { settle(); }

void OneRoundCut::settle() {
  settled_ = true;
  if (ticket_) abandon_cut(*std::exchange(ticket_, std::nullopt));
  for (Attempt* attempt : attempts_) attempt->detach();
}

remote::Call* OneRoundCut::start(NodeId node, Stamp stamp, const remote::Service& service,
                                 remote::Access access, std::string_view request) {
  if (started_at_ == 0) {
    if (gated_) ticket_ = enter_to_cut(kLeaseUs);
    started_at_ = pg::steady_clock();
  }
  auto* attempt = pg::make_owned<Attempt>(*this, node, service, access, request);
  attempts_.push_back(attempt);
  stamp.report_quiet = true;
  stamp.gated = gated_;
  attempt->start(stamp);
  return attempt;
}

void OneRoundCut::check() {
  pg::Vector<remote::Call*> unreported;
  for (const Attempt* attempt : attempts_) unreported.push_back(attempt->call());
  bool repeatable = true;
  while (!unreported.empty()) {
    const auto arrived = unreported.begin() + static_cast<ptrdiff_t>(remote::wait_for_any(unreported));
    const auto report = remote::Reader((*arrived)->next().value_or("")).get<QuietReport>();
    unreported.erase(arrived);
    repeatable &= report.repeatable;
    note_quiet_time(report.quiet_us);
    const int64 taken_within = pg::steady_clock() - report.age_us - started_at_;
    // The margin is for clocks that run at different speeds.
    const bool fits = gated_ ? !report.leftovers : report.quiet_us > taken_within + report.age_us / 1000;
    if (!fits) return retry(repeatable);
  }
  if (ticket_ && !leave_after_cut(*std::exchange(ticket_, std::nullopt))) return retry(repeatable);
  settle();
}

void OneRoundCut::retry(bool repeatable) {
  if (!repeatable) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent distributed commit"),
            errdetail("The query had to be run again, but a function in it may have written."),
            errhint("Declare functions that write as VOLATILE."));
  }
  give_up();
}

void OneRoundCut::give_up() {
  if (settled_) return;
  settle();
  for (const Attempt* attempt : attempts_) attempt->call()->abandon();
  const Stamp stamp = take_cut_(statement_);
  for (Attempt* attempt : attempts_) attempt->start(stamp);
}

}  // namespace colocate::txn
