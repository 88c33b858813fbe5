#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_planner() {}

}  // namespace colocate::entry
