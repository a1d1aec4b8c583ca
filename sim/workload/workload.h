// The steps of the workload program, and the parsing of their values.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct step {
  const char* usage;  // NAME, or NAME=VALUE.
  void (*run)(const char* value);
  const char* help;
};

// Each list ends with an empty step.
extern const struct step gpu_steps[], host_steps[];

// Each ends the program with status 2 on bad input.
_Noreturn void refuse(const char* problem, const char* text);
int parse_count(const char* text);
size_t parse_size(const char* text);
int64_t parse_duration(const char* text);
