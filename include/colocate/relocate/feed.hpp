// Copying rows to their new holders while the tables are being written.
//
// The copy goes in rounds, each of which takes a snapshot on every sender and brings the receivers to exactly
// that state: it removes the row versions that only the previous snapshot saw, then adds those that only the
// new one sees. The first round reads every page, and later ones those that the write-ahead log names.
#pragma once

#include "colocate/relocate/sender.hpp"

namespace colocate::relocate {

struct FeedProgress {
  int64 rows = 0;  // added and removed in the last slice
  int64 bytes = 0;
  int64 pages_read = 0;  // in this round
  int64 pages = 0;
  bool finished() const { return pages_read == pages; }
};

// The job's side. It lasts no longer than the transaction, and must be closed before that commits.
class Feed {
 public:
  // Receivers take batches only while the tables are marked with `attempt`.
  Feed(std::span<const Transfer> transfers, int64 attempt);

  void start_round();

  // Lets each sender work until it has sent about `byte_limit` bytes, or read a few thousand pages.
  FeedProgress advance(int64 byte_limit);

  // For each transfer, the rows that the receivers have when a round is finished.
  const pg::Vector<Traffic>& traffic() const { return traffic_; }

  void close();

 private:
  pg::Vector<NodeId> senders_;
  pg::Vector<Traffic> traffic_;
};

}  // namespace colocate::relocate
