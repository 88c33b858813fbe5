#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_advisor() {}

}  // namespace colocate::entry
