// Showing a running job's progress, and keeping it to its rate.
#pragma once

#include "colocate/relocate/job.hpp"

namespace colocate::relocate {

// Its updates commit by themselves, so the caller's transaction must not have written the job's row.
class JobMeter {
 public:
  explicit JobMeter(const Job& job);

  // The phase takes the step from one fraction of its work to another.
  void enter(const char* phase, double from, double to);

  // Accounts for work, `done` being the fraction of the phase. Sleeps if the job is ahead of its rate.
  void advance(double done, int64 bytes, int64 rows_copied = 0);

  // How many bytes to handle before the next advance().
  int64 slice_bytes() const;

 private:
  void publish(double done);

  int64 id_;
  int64 bytes_per_second_;
  double earlier_steps_ = 0;
  double weight_;
  const char* phase_ = "";
  double from_ = 0;
  double to_ = 0;
  int64 unpublished_rows_ = 0;
  int64 unpublished_bytes_ = 0;
  TimestampTz published_at_ = 0;
  TimestampTz advanced_at_ = GetCurrentTimestamp();
};

}  // namespace colocate::relocate
