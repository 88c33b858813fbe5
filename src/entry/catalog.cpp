#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_catalog() {}

}  // namespace colocate::entry
