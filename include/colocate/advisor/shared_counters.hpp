// A table of counters in shared memory that keeps the busiest keys in a fixed space.
#pragma once

#include "colocate/pg/postgres.hpp"

extern "C" {
#include "storage/spin.h"
}

namespace colocate::advisor {

struct CounterKey {
  uint64 item;
  Oid database;
  Oid user;

  bool operator==(const CounterKey&) const = default;
};

// A key lives in one bucket. A newcomer replaces the lightest key there and inherits its weight, so a key
// that gets more than 1/kWays of its bucket's updates stays. Weights halve with each period.
template <class Entry, size_t kBuckets>
class SharedCounters {
 public:
  void initialize() {
    for (Bucket& bucket : buckets_) {
      SpinLockInit(&bucket.lock);
      bucket.slots = {};
    }
  }

  // Calls `count(entry)` under a spinlock. For a new key, `describe(entry)` runs first, without it.
  template <class Describe, class Count>
  void update(const CounterKey& key, uint32 period, Describe&& describe, Count&& count) {
    const uint64 mixed = (key.item ^ (uint64{key.database} << 32 | key.user)) * 0x9E3779B97F4A7C15;
    Bucket& bucket = buckets_[(mixed >> 32) % kBuckets];
    SpinLockAcquire(&bucket.lock);
    size_t way = bucket.find(key);
    if (way == kWays) {
      SpinLockRelease(&bucket.lock);
      Entry fresh{};
      describe(fresh);
      SpinLockAcquire(&bucket.lock);
      if ((way = bucket.find(key)) == kWays) {
        way = bucket.lightest(period);
        bucket.slots[way].key = key;
        bucket.entries[way] = fresh;
      }
    }
    Slot& slot = bucket.slots[way];
    slot = {key, slot.weight_in(period) + 1, std::max(period, slot.period)};
    count(bucket.entries[way]);
    SpinLockRelease(&bucket.lock);
  }

  // Calls `visit(user, entry)` on a copy of each entry of the database.
  template <class Visit>
  void for_each(Oid database, Visit&& visit) {
    for (Bucket& bucket : buckets_) {
      for (size_t way = 0; way < kWays; ++way) {
        std::optional<Entry> entry;
        SpinLockAcquire(&bucket.lock);
        const CounterKey key = bucket.slots[way].key;
        if (key.database == database) entry = bucket.entries[way];
        SpinLockRelease(&bucket.lock);
        if (entry) visit(key.user, *entry);
      }
    }
  }

  void clear(Oid database) {
    for (Bucket& bucket : buckets_) {
      SpinLockAcquire(&bucket.lock);
      for (Slot& slot : bucket.slots) {
        if (slot.key.database == database) slot = {};
      }
      SpinLockRelease(&bucket.lock);
    }
  }

 private:
  static constexpr size_t kWays = 8;

  struct Slot {
    CounterKey key;
    uint32 weight;
    uint32 period;

    uint32 weight_in(uint32 now) const {
      return now <= period ? weight : weight >> std::min(now - period, 31U);
    }
  };

  struct Bucket {
    slock_t lock;
    std::array<Slot, kWays> slots;
    std::array<Entry, kWays> entries;

    size_t find(const CounterKey& key) const {
      size_t way = 0;
      while (way < kWays && slots[way].key != key) ++way;
      return way;
    }
    // A free slot is lighter than a key whose weight has run out.
    size_t lightest(uint32 now) const {
      const auto rank = [&](size_t way) {
        return uint64{slots[way].weight_in(now)} << 32 | slots[way].period;
      };
      size_t best = 0;
      for (size_t way = 1; way < kWays; ++way) best = rank(way) < rank(best) ? way : best;
      return best;
    }
  };

  std::array<Bucket, kBuckets> buckets_;
};

}  // namespace colocate::advisor
