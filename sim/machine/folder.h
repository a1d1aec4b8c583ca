// The folder that makes processes share one simulated machine: GPUCI_SIM_STATE.
#pragma once

#include <fcntl.h>

#include <string>

namespace sim {

std::string StatePath(const char* name);

// Whether the folder was chosen, rather than being the machine-wide default.
bool StateIsPrivate();

// Opens a file of the folder, first creating either so that every user can write to it.
int OpenShared(const char* name, int flags);

// Maps an open file of the folder for all processes to share, first growing it with zeros to that size.
void* MapShared(int fd, size_t size);

}  // namespace sim
