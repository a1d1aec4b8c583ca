{
  global: nvml*;
  local: *;
};
