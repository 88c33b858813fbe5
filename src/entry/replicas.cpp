// The server's part in a failover by hand.
#include <fcntl.h>

#include <csignal>

#include "colocate/pg/boundary.hpp"

extern "C" {
#include "access/xlog.h"
#include "storage/fd.h"
}

namespace colocate::entry {

COLOCATE_FUNCTION(step_down) {
  if (!superuser()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("only a superuser can stop the server"));
  }
  PreventCommandDuringRecovery("step_down()");
  const int file = OpenTransientFile(STANDBY_SIGNAL_FILE, O_WRONLY | O_CREAT);
  if (file < 0) {
    ereport(ERROR, errcode_for_file_access(),
            errmsg("could not create file \"%s\": %m", STANDBY_SIGNAL_FILE));
  }
  CloseTransientFile(file);
  fsync_fname(STANDBY_SIGNAL_FILE, false);
  fsync_fname(".", true);
  if (kill(PostmasterPid, SIGINT) != 0) ereport(ERROR, errmsg("could not stop the server: %m"));
  PG_RETURN_VOID();
}

}  // namespace colocate::entry
