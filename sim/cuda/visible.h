// Which cards CUDA shows a process, and in what order.
#pragma once

#include <cuda.h>

#include <vector>

#include "sim/machine/cards.h"

namespace sim {

// Applies CUDA_DEVICE_ORDER and CUDA_VISIBLE_DEVICES. The error is the one that cuInit returns.
CUresult VisibleCards(std::vector<const Card*>& visible);

}  // namespace sim
