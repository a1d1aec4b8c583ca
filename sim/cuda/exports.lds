{
  global: cu[A-Z]*;
  local: *;
};
