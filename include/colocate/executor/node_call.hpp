// The coordinator's end of one node's run of a fragment.
#pragma once

#include "colocate/executor/arguments.hpp"
#include "colocate/executor/producer.hpp"
#include "colocate/remote/spool.hpp"

namespace colocate::executor {

// What a request says, but for its frames.
struct FragmentRequest {
  const Fragment& fragment;
  const catalog::Group& group;
  const char* source_text;
  std::optional<Arguments> arguments;
  ExplainRequest explain;
  bool fans_out = false;
  const Partitioning* partitioning = nullptr;
  bool more_input = false;
  Hold hold{};
  Oid opener = GetUserId();  // whose privileges count
};

class NodeCall {
 public:
  explicit NodeCall(NodeId target) : node(target) {}

  // The bytes for starting `call`, with the input frames so far.
  std::string_view encode(const FragmentRequest& request);

  // The next reply, valid until the next; none at the end.
  std::optional<Frame> next();

  bool answered() const { return answered_; }

  NodeId node;
  remote::Call* call = nullptr;  // null before the start and after the end
  FrameWriter input;
  remote::Spool* early_rows = nullptr;  // chunks that came while the nodes took turns
  bool has_driving_rows = false;
  bool skipped = false;

 private:
  uint64* unconfirmed_ = nullptr;  // the mark of the definition that this call asks the node to remember
  uint64 mark_ = 0;
  bool answered_ = false;
};

}  // namespace colocate::executor
