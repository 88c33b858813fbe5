// The files in which a producer leaves an exchange's rows, for the consumers to pull.
#pragma once

#include "colocate/executor/protocol.hpp"
#include "colocate/executor/row_blocks.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::executor {

// Names one exchange among those of a coordinator and of the nodes that it relays for.
using ExchangeId = uint64;

ExchangeId new_exchange_id();

// A temporary file. It goes when its exchange is released, or else with the (sub)transaction that made it.
class ExchangeFile {
 public:
  explicit ExchangeFile(ExchangeId exchange);

  void write(std::string_view frames);

  // What a consumer needs to read the file. Nobody can without it.
  std::string_view ticket() const;

 private:
  File file_;
  off_t size_ = 0;
  Digest secret_;
};

// Reads the files of `tickets`, those of other nodes all at once, and calls `consume(frames)` on each chunk.
void pull_files(std::span<const std::string_view> tickets,
                const std::function<void(std::string_view)>& consume);

// Asks `node` to delete the files of an exchange.
remote::Call* release_exchange(NodeId node, ExchangeId exchange);

}  // namespace colocate::executor
