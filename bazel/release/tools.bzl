"""What a release holds."""

# Each tool's label, and its path in an archive.
TOOLS = {"//tools/" + tool: "bin/gpuci-" + tool for tool in ["bench", "profiler", "ruler", "runner", "topology", "wrapper"]}
