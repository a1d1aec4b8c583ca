// The launch limits of every simulated card, which are those of compute capability 8.0.
#pragma once

namespace sim {

constexpr unsigned kThreadsPerBlock = 1024, kBlockDepth = 64;
constexpr unsigned kGridWidth = 0x7fffffff, kGridHeight = 65535;
constexpr unsigned kThreadsPerMultiprocessor = 2048, kBlocksPerMultiprocessor = 32;
constexpr unsigned kSharedBytesPerBlock = 48 << 10;
constexpr unsigned kWarp = 32;

}  // namespace sim
