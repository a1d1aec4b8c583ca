// How the cards are wired together, as GPUCI_SIM_LINKS describes it.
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
