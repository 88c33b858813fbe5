#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_writes() {}

}  // namespace colocate::entry
