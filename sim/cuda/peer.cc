// Peer access, which is one-way and belongs to a pair of contexts.
#include "sim/cuda/driver.h"
#include "sim/machine/links.h"

using namespace sim;

namespace {

// Unless an NVSwitch joins them.
constexpr size_t kMostPeers = 8;

bool CanAccess(const Card& card, const Card& peer) {
  return card.index != peer.index && !Faults().FindPair("no-peer", card.index, peer.index);
}

bool Refuses(const Context& context, const Card& peer) {
  int card = context.card->index;
  return Faults().FindPair("refuse-peer", card, peer.index) ||
         (context.peers.size() >= kMostPeers && !LinkBetween(card, peer.index).switched);
}

}  // namespace

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return OnDevice(__func__, device, can, [&](const Card& card) {
    if (static_cast<size_t>(peer) >= TheDriver().devices.size()) return CUDA_ERROR_INVALID_DEVICE;
    *can = CanAccess(card, *TheDriver().devices[peer]);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return InContext(__func__, flags == 0, [&](Context& context) {
    const Context* peer = FindContext(handle);
    if (!peer || peer == &context) return CUDA_ERROR_INVALID_CONTEXT;
    if (context.peers.count(peer)) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    if (!CanAccess(*context.card, *peer->card)) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (Refuses(context, *peer->card)) return CUDA_ERROR_TOO_MANY_PEERS;
    context.peers.insert(peer);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext handle) {
  return InContext(__func__, true, [&](Context& context) {
    const Context* peer = FindContext(handle);
    if (!peer) return CUDA_ERROR_INVALID_CONTEXT;
    return context.peers.erase(peer) ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
  });
}
