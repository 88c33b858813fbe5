#include "colocate/relocate/job_meter.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/txn/injection.hpp"

namespace colocate::relocate {
namespace {

constexpr int kPublishEveryMilliseconds = 250;
constexpr int64 kLargestSlice = int64{16} << 20U;

}  // namespace

JobMeter::JobMeter(const Job& job)
    : id_(job.id), bytes_per_second_(job.bytes_per_second), weight_(DatumGetFloat8(job.weights[job.step])) {
  for (const Datum weight : job.weights.first(job.step)) earlier_steps_ += DatumGetFloat8(weight);
}

void JobMeter::enter(const char* phase, double from, double to) {
  phase_ = phase;
  from_ = from;
  to_ = to;
  publish(0);
  txn::injection_point(phase);
  advanced_at_ = GetCurrentTimestamp();
}

void JobMeter::advance(double done, int64 bytes, int64 rows_copied) {
  unpublished_rows_ += rows_copied;
  if (rows_copied > 0) unpublished_bytes_ += bytes;
  const int64 rate = bytes_per_second_;
  const TimestampTz due = rate == 0 ? 0 : TimestampTzPlusMilliseconds(advanced_at_, bytes * 1000 / rate);
  for (;;) {
    if (TimestampDifferenceExceeds(published_at_, GetCurrentTimestamp(), kPublishEveryMilliseconds))
      publish(done);
    const long early = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), due);
    if (early == 0 || rate != bytes_per_second_) break;
    sleep_for(std::min<long>(early, kPublishEveryMilliseconds));
  }
  advanced_at_ = GetCurrentTimestamp();
}

int64 JobMeter::slice_bytes() const {
  return bytes_per_second_ == 0 ? kLargestSlice : std::clamp<int64>(bytes_per_second_ / 8, 1, kLargestSlice);
}

void JobMeter::publish(double done) {
  const double progress = earlier_steps_ + weight_ * (from_ + (to_ - from_) * std::min(done, 1.0));
  update_job(id_, remote::Access::detached,
             "phase = $2::text, progress = ($3::text::float8[])[1], "
             "rows_copied = rows_copied + ($3::text::float8[])[2], bytes_copied = bytes_copied + "
             "($3::text::float8[])[3]",
             phase_,
             psprintf("{%f,%s,%s}", progress, pg::to_text(std::exchange(unpublished_rows_, 0)),
                      pg::to_text(std::exchange(unpublished_bytes_, 0))));
  bytes_per_second_ = read_job(id_).bytes_per_second;
  published_at_ = GetCurrentTimestamp();
}

}  // namespace colocate::relocate
