// Finding the pages that have changed, from the write-ahead log. This works at any wal_level and needs no
// replication slot: when the log has been recycled, the caller looks at every page instead.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::pg {

// A position in the log, after everything written so far, up to which the log can be read.
XLogRecPtr mark_log();

using BlockList = Vector<BlockNumber>;

// Appends to `blocks[i]` the blocks of `tables[i]` that the log touches between two marks, in any order and
// with repeats. Returns false, perhaps part way, if that stretch is no longer there.
bool find_changed_blocks(XLogRecPtr from, XLogRecPtr to, std::span<const Relation> tables,
                         std::span<BlockList* const> blocks);

}  // namespace colocate::pg
