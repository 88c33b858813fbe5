#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_relocation() {}

}  // namespace colocate::entry
