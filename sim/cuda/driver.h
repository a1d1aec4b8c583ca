// One process's state in the simulated libcuda, and the checks that every call starts with.
#pragma once

#include <cuda.h>

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "sim/machine/cards.h"
#include "sim/machine/faults.h"

namespace sim {

struct Context;
struct Slot;
struct Stream;
struct Event;
struct Module;

// The objects behind one kind of handle. A handle that was never given out, or has been destroyed,
// finds nothing.
template <typename Object>
class Handles {
 public:
  template <typename Handle>
  void Add(const Context& owner, std::shared_ptr<Object> object, Handle* handle) {
    *handle = reinterpret_cast<Handle>(last_ += 16);
    objects_[*handle] = {&owner, std::move(object)};
  }
  std::shared_ptr<Object> Find(const void* handle) const {
    auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second.object;
  }
  bool Remove(const void* handle) { return objects_.erase(handle); }

  // Returns how many objects the owner had.
  size_t RemoveAllOf(const Context* owner) {
    size_t before = objects_.size();
    for (auto i = objects_.begin(); i != objects_.end();) {
      i = i->second.owner == owner ? objects_.erase(i) : std::next(i);
    }
    return before - objects_.size();
  }

 private:
  struct Entry {
    const Context* owner;
    std::shared_ptr<Object> object;
  };
  uintptr_t last_ = 0x1000;
  std::map<const void*, Entry> objects_;
};

struct Context {
  CUdevice device;
  const Card* card;
  Slot* slot = nullptr;  // Null once destroyed, and for a primary context that nobody retains.
  int retained = 0;
  bool primary = false;
  std::set<const Context*> peers;                // Whose memory it may reach.
  std::vector<std::shared_ptr<Stream>> streams;  // The first is the default stream.
};

// Guarded by driver_mutex, apart from devices, which cuInit sets once.
struct Driver {
  std::vector<const Card*> devices;  // By CUDA's ordinal.
  std::vector<std::unique_ptr<Context>> contexts;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Module> modules;
  CUresult sticky_error = CUDA_SUCCESS;  // Set by a failed kernel. Every later call returns it.
};

extern std::mutex driver_mutex;
Driver& TheDriver();

// Returns null for a handle that is no live context.
Context* FindContext(CUcontext handle);

// The calling thread's contexts, the current one last.
std::vector<Context*>& ContextStack();

// Fails before cuInit and in a forked child, then applies the call's faults.
CUresult Enter(const char* call, int card = kAnyCard);

// Runs body under the driver's lock.
template <typename Body>
CUresult Locked(const char* call, Body body) {
  if (CUresult error = Enter(call)) return error;
  std::lock_guard<std::mutex> lock(driver_mutex);
  return body();
}

// Runs body under the driver's lock, on the card with that ordinal.
template <typename Body>
CUresult OnDevice(const char* call, CUdevice device, bool valid, Body body) {
  const auto& devices = TheDriver().devices;
  const Card* card = static_cast<size_t>(device) < devices.size() ? devices[device] : nullptr;
  if (CUresult error = Enter(call, card ? card->index : kAnyCard)) return error;
  if (!valid) return CUDA_ERROR_INVALID_VALUE;
  if (!card) return CUDA_ERROR_INVALID_DEVICE;
  std::lock_guard<std::mutex> lock(driver_mutex);
  return body(*card);
}

// Runs body under the driver's lock, on the calling thread's current context.
template <typename Body>
CUresult InContext(const char* call, bool valid, Body body) {
  Context* context = ContextStack().empty() ? nullptr : ContextStack().back();
  if (CUresult error = Enter(call, context ? context->card->index : kAnyCard)) return error;
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  std::lock_guard<std::mutex> lock(driver_mutex);
  if (!context->slot) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  if (TheDriver().sticky_error) return TheDriver().sticky_error;
  return valid ? body(*context) : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace sim
