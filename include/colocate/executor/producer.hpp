// The sending half of an exchange: a node splits its fragment's rows among the consumer's targets.
#pragma once

#include "colocate/executor/exchange_files.hpp"
#include "colocate/executor/routing.hpp"

namespace colocate::executor {

// colocate.max_intermediate_result_size, in kB; -1 for no limit.
inline int max_intermediate_result_size = 1024 * 1024;

// Fails if an input, made of the rows of `tables`, has outgrown the limit.
void check_intermediate_size(uint64 bytes, const char* tables);

struct Partitioning {
  ExchangeId exchange;
  uint32 input;         // its position among the consumer's
  uint32 inline_bytes;  // a result up to this size goes through the coordinator, and needs no file
  const char* tables;
  RowRouter router;

  void put(remote::Writer& out) const;
  static Partitioning get(remote::Reader& in);
};

// The subject of a share that is for every target.
inline constexpr uint32 kEveryTarget = (1 << 24) - 1;

class Producer {
 public:
  Producer(const Partitioning& partitioning, TupleDesc columns);

  void add(TupleTableSlot* row);

  // Replies with a share for each target that has rows: the rows themselves, or a ticket for their file.
  RunSummary finish(remote::Request& request);

 private:
  struct Share {
    FrameWriter frames;
    std::optional<ExchangeFile> file;
  };

  void spill(Share& share) const;

  const Partitioning& partitioning_;
  remote::RowCodec codec_;
  pg::Vector<Share> shares_;
  RunSummary total_{};
};

}  // namespace colocate::executor
