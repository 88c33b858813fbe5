// The messages that run a fragment.
//
// A request is a RequestHeader, the fragment's definition if the node may lack it, a cursor's opener, the
// arguments, the names of the inputs, a Partitioning if the fragment is a producer, and then frames. Further
// frames may follow as streamed input. Each reply is one frame.
#pragma once

#include "colocate/executor/held_triggers.hpp"
#include "colocate/executor/plan.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::executor {

inline constexpr size_t kChunkBytes = size_t{64} * 1024;

// A node remembers this many definitions for its coordinator, each in the slot that its digest gives.
inline constexpr size_t kDefinitionSlots = 1024;
inline size_t slot_of(const Digest& digest) { return digest[0] % kDefinitionSlots; }

// What EXPLAIN wants to hear from a node.
struct ExplainRequest {
  bool wanted = false;
  bool only = false;  // plan, but do not run
  bool costs = false;
  bool verbose = false;
  ExplainFormat format = EXPLAIN_FORMAT_TEXT;
  int instrument = 0;
};

struct RequestHeader {
  Digest digest;
  int64 epoch;
  GroupId group;
  bool has_definition;  // the portable query and the statement's text; otherwise it is in its slot
  bool remember;        // put the definition in its slot
  bool has_opener;      // the role that opened a cursor, which another now reads
  bool has_arguments;   // only EXPLAIN may not know them
  bool fans_out;        // other nodes run the fragment at the same time
  bool produces;        // the rows are another fragment's input
  bool more_input;
  Hold hold;
  ExplainRequest explain;
};

enum class FrameKind : uint8 {
  rows,     // in a request, of the input `subject`
  file,     // a ticket for a producer's file of frames
  share,    // from a producer: frames for the consumer's target `subject`
  summary,  // a RunSummary, then the plan for EXPLAIN

};

// The bytes that follow are padded to MAXALIGN.
struct FrameHeader {
  uint32 size;
  uint32 subject : 24;
  FrameKind kind : 8;
};
static_assert(sizeof(FrameHeader) % MAXIMUM_ALIGNOF == 0);

// The last reply of a fragment that writes, produces or is explained.
struct RunSummary {
  uint64 rows;
  uint64 bytes;  // produced
};

struct Frame {
  FrameKind kind;
  uint32 subject;
  std::string_view bytes;
};

inline Frame get_frame(remote::Reader& in) {
  const auto header = in.get<FrameHeader>();
  return {header.kind, header.subject, in.take(MAXALIGN(header.size)).substr(0, header.size)};
}

// Builds a run of frames. It takes no memory until the first.
class FrameWriter {
 public:
  void add(const Frame& frame) {
    remote::Writer& out = end_rows();
    out.put(FrameHeader{static_cast<uint32>(frame.bytes.size()), frame.subject, frame.kind});
    out.append(frame.bytes);
    out.append(std::string_view("\0\0\0\0\0\0\0", MAXALIGN(out.size()) - out.size()));
  }

  // Adds frames that another FrameWriter built.
  void add_frames(std::string_view frames) { end_rows().append(frames); }

  // Returns the size of the row.
  size_t add_row(uint32 subject, remote::RowCodec& codec, TupleTableSlot* row) {
    if (open_rows_ == kNone || subject != open_subject_) {
      add({FrameKind::rows, subject, {}});
      open_rows_ = size() - sizeof(FrameHeader);
      open_subject_ = subject;
    }
    const size_t before = size();
    codec.put(*out_, row);
    return size() - before;
  }

  size_t size() const { return out_ ? out_->size() : 0; }

  // The frames so far, valid until the next is added.
  std::string_view take() {
    if (!out_) return {};
    const std::string_view frames = end_rows().view();
    out_->clear();
    return frames;
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  remote::Writer& end_rows() {
    if (!out_) pg::in_context(owner_, [&] { out_.emplace(); });
    if (open_rows_ != kNone) {
      auto* header = reinterpret_cast<FrameHeader*>(const_cast<char*>(out_->view().data()) + open_rows_);
      header->size = size() - open_rows_ - sizeof(FrameHeader);
      open_rows_ = kNone;
    }
    return *out_;
  }

  MemoryContext owner_ = CurrentMemoryContext;
  std::optional<remote::Writer> out_;
  size_t open_rows_ = kNone;  // where the frame starts that rows are being added to
  uint32 open_subject_ = 0;
};

}  // namespace colocate::executor
