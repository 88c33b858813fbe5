#include "colocate/entry/install.hpp"

namespace colocate::entry {

void install_transactions() {}

}  // namespace colocate::entry
