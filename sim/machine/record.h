// The driver's own account of who held what: the state folder's file "record", one JSON object a
// line. It is kept only in a folder that somebody chose, since nobody clears the default one.
#pragma once

#include <cstdint>

#include "sim/machine/table.h"

namespace sim {

// Appends an event of the slot's context. The caller holds the TableLock, so the order of the
// lines is the order of the events.
void Record(const char* event, const Slot& slot, uint64_t bytes, uint64_t card_used);

}  // namespace sim
