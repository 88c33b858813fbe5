// A placed table carries its placement in a security label, which pg_dump writes before the table's rows and
// keys. The label names no table, and a node only as a wish, so it can be restored into any cluster.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::catalog {

inline constexpr char kPlacementLabel[] = "colocate";

// Makes the labels of the tables (OIDs) on this node say what the metadata does. It ends no command.
void refresh_labels(List* tables);

}  // namespace colocate::catalog
