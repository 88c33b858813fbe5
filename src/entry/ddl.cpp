#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_ddl() {}

}  // namespace colocate::entry
