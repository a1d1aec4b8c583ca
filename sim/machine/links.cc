#include "sim/machine/links.h"

#include "sim/machine/cards.h"

namespace sim {
namespace {

constexpr char kSource[] = "GPUCI_SIM_LINKS";

Path ParsePath(const std::string& label) {
  int path = 0;
  for (const char* name : {"PIX", "PXB", "PHB", "NODE", "SYS"}) {
    if (label == name) return static_cast<Path>(path);
    path++;
  }
  Fatal(std::string(kSource) + ": unknown link \"" + label + "\"");
}

// Parses "PHB", "NV2", "NVS12" or "NV2/PIX".
Link ParseLink(const std::string& label, const Card& card, const Card& peer) {
  Link link;
  link.path = card.numa == peer.numa ? Path::kNODE : Path::kSYS;
  for (const std::string& part : Split(label, "/")) {
    if (StartsWith(part, "NV")) {
      link.switched = StartsWith(part, "NVS");
      link.nvlinks = ParseCount(part.substr(link.switched ? 3 : 2), kSource);
    } else if (&card != &peer) {
      link.path = ParsePath(part);
    }
  }
  return link;
}

// Parses one label for every pair, or a whole matrix.
std::vector<Link> ParseLinks(const std::string& text) {
  std::vector<std::string> labels = Split(text, "; \t\n");
  size_t count = Cards().size();
  if (labels.size() != 1 && labels.size() != count * count) {
    Fatal(std::string(kSource) + ": want one label or " + std::to_string(count * count));
  }
  std::vector<Link> links;
  for (const Card& card : Cards()) {
    for (const Card& peer : Cards()) {
      links.push_back(ParseLink(labels[links.size() % labels.size()], card, peer));
    }
  }
  return links;
}

const std::vector<Link>& Links() {
  static const auto* links = new std::vector<Link>(ParseLinks(Env(kSource, "PHB")));
  return *links;
}

}  // namespace

void CheckLinks() {
  if (!Env(kSource).empty()) Links();
}

const Link& LinkBetween(int card, int peer) { return Links()[card * Cards().size() + peer]; }

}  // namespace sim
