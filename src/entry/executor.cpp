#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_executor() {}

}  // namespace colocate::entry
