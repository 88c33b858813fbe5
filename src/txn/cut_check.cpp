#include "colocate/txn/cut_check.hpp"

#include "colocate/pg/server.hpp"
#include "colocate/txn/in_doubt.hpp"

namespace colocate::txn {
namespace {

// Asking another node for the horizon is a round trip, and pays once this share of checks would fail without.
constexpr double kWorthAsking = 0.2;
constexpr double kWeightOfLatest = 1.0 / 16;

double share_meeting_commits = 0;

}  // namespace

Observation::Observation(const Horizon& horizon) : horizon_(horizon.newest) {
  if (horizon_ == 0) return;
  await_all_parts(horizon.in_flight);
  if (has_leftovers()) horizon_ = 0;
}

Witness Observation::end() const {
  const int64 quiet_us = quiet_for();
  return {quiet_us, std::max(quiet_us, horizon_ == 0 ? 0 : nothing_applied_after(horizon_))};
}

CutCheck::CutCheck(bool is_retry) : started_at_(pg::steady_clock()) {
  if (gate_is_here() || is_retry || share_meeting_commits > kWorthAsking) horizon_ = read_horizon();
  share_meeting_commits *= 1 - kWeightOfLatest;
}

bool CutCheck::accepts(const Witness& witness, int64 age_us) {
  // The margin is for clocks that run at different speeds.
  const int64 taken_within = pg::steady_clock() - age_us - started_at_ + age_us / 1000;
  if (witness.quiet_us <= taken_within && !std::exchange(met_commit_, true))
    share_meeting_commits += kWeightOfLatest;
  return witness.undisturbed_us > taken_within;
}

}  // namespace colocate::txn
