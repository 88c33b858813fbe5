#include "colocate/pg/changed_blocks.hpp"

extern "C" {
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "access/xlogreader.h"
#include "access/xlogutils.h"
#include "catalog/pg_control.h"
}

namespace colocate::pg {
namespace {

#if PG_VERSION_NUM >= 160000
using File = RelFileLocator;
const File& file_of(Relation table) { return table->rd_locator; }
#else
using File = RelFileNode;
const File& file_of(Relation table) { return table->rd_node; }
#endif

std::string_view bytes_of(const File& file) { return {reinterpret_cast<const char*>(&file), sizeof(File)}; }

bool is_recycled(XLogRecPtr position) { return position / wal_segment_size <= XLogGetLastRemovedSegno(); }

// The reader keeps a file open, which an error must not leak.
XLogReaderState* open_reader(MemoryContext owner) {
  XLogReaderRoutine routine{read_local_xlog_page_no_wait, wal_segment_open, wal_segment_close};
  XLogReaderState* reader = in_context(owner, [&] {
    return XLogReaderAllocate(wal_segment_size, nullptr, &routine, make<ReadLocalXLogPageNoWaitPrivate>());
  });
  if (reader == nullptr) throw std::bad_alloc();
  on_reset(owner, [reader] {
    if (reader->seg.ws_file != -1) wal_segment_close(reader);
  });
  return reader;
}

}  // namespace

XLogRecPtr mark_log() {
  char nothing = 0;
  XLogBeginInsert();
  XLogRegisterData(&nothing, sizeof(nothing));
  const XLogRecPtr end = XLogInsert(RM_XLOG_ID, XLOG_NOOP);
  XLogFlush(end);
  return end;
}

bool find_changed_blocks(XLogRecPtr from, XLogRecPtr to, std::span<const Relation> tables,
                         std::span<BlockList* const> blocks) {
  if (is_recycled(from)) return false;
  HashMap<std::string_view, BlockList*> lists;
  for (size_t i = 0; i < tables.size(); ++i) lists.emplace(bytes_of(file_of(tables[i])), blocks[i]);

  MemoryContext context = new_context(CurrentMemoryContext, "colocate log reader");
  XLogReaderState* reader = open_reader(context);
  XLogBeginRead(reader, from);
  char* problem = nullptr;
  while (reader->EndRecPtr < to && !is_recycled(reader->EndRecPtr) && XLogReadRecord(reader, &problem)) {
    CHECK_FOR_INTERRUPTS();
    if (XLogRecGetRmid(reader) != RM_HEAP_ID && XLogRecGetRmid(reader) != RM_HEAP2_ID) continue;
    for (int id = 0; id <= XLogRecMaxBlockId(reader); ++id) {
      File file;
      ForkNumber fork;
      BlockNumber block;
      if (!XLogRecGetBlockTagExtended(reader, id, &file, &fork, &block, nullptr) || fork != MAIN_FORKNUM)
        continue;
      const auto found = lists.find(bytes_of(file));
      if (found != lists.end() && (found->second->empty() || found->second->back() != block)) {
        found->second->push_back(block);
      }
    }
  }
  const bool complete = reader->EndRecPtr >= to;
  MemoryContextDelete(context);
  return complete;
}

}  // namespace colocate::pg
