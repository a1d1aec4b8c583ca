// How the cards are wired together, as GPUCI_SIM_LINKS describes it.
//
// The value is one label for every pair, or a whole matrix with ";" between its rows:
// "X NV2 SYS; NV2 X PHB; SYS PHB X". The labels:
//
//   PIX, PXB, PHB, NODE, SYS  the PCIe path, as in nvidia-smi topo -m
//   NV2                       two NVLinks to the other card
//   NVS12                     twelve NVLinks to an NVSwitch
//   NV2/PIX                   both. Without a path, it is NODE or SYS by the cards' NUMA nodes
#pragma once

namespace sim {

// The nearest PCIe ancestor of two cards, in nvidia-smi's words.
enum class Path { kPIX, kPXB, kPHB, kNODE, kSYS };

struct Link {
  Path path = Path::kPHB;
  unsigned nvlinks = 0;
  bool switched = false;  // The NVLinks end at an NVSwitch, not at the other card.
};

// Ends the process if the setting is wrong.
void CheckLinks();

const Link& LinkBetween(int card, int peer);

}  // namespace sim
