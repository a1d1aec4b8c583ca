// workload is a CUDA driver API program that does what its arguments say, step by step. It stands
// in for a GPU test in gpuci's own tests and benchmarks, on the simulated driver or a real one.
#include <ctype.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/workload/workload.h"

extern char** environ;

struct unit {
  const char* name;
  double scale;
};

void refuse(const char* problem, const char* text) {
  fprintf(stderr, "workload: %s: %s\n", problem, text);
  exit(2);
}

static int64_t parse_with(const struct unit* units, const char* text, const char* problem) {
  char* end;
  double number = strtod(text, &end);
  for (; isdigit((unsigned char)*text) && units->name; units++) {
    if (strcmp(end, units->name) == 0 && number * units->scale < 0x1p62) return number * units->scale;
  }
  refuse(problem, text);
}

int parse_count(const char* text) {
  size_t digits = strspn(text, "0123456789");
  if (digits == 0 || digits > 9 || text[digits]) refuse("not a whole number", text);
  return atoi(text);
}

size_t parse_size(const char* text) {
  static const struct unit units[] = {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {0}};
  return parse_with(units, text, "not a size such as 512MiB");
}

int64_t parse_duration(const char* text) {
  static const struct unit units[] = {{"ms", 1e6}, {"s", 1e9}, {0}};
  return parse_with(units, text, "not a duration such as 20ms");
}

static const struct step* const step_lists[] = {gpu_steps, host_steps, NULL};

static void print_usage(void) {
  puts("usage: workload STEP...\n");
  for (const struct step* const* list = step_lists; *list; list++) {
    for (const struct step* step = *list; step->usage; step++) printf("  %-18s %s\n", step->usage, step->help);
  }
  printf("  %-18s %s\n", "[ STEP... ]", "run the steps in a child process, and go on at once");
}

static void run_step(const char* word) {
  size_t length = strcspn(word, "=");
  for (const struct step* const* list = step_lists; *list; list++) {
    for (const struct step* step = *list; step->usage; step++) {
      // The comparison takes in the "=", or the end of a step that has no value.
      if (strncmp(step->usage, word, length + 1) != 0) continue;
      step->run(word[length] ? word + length + 1 : NULL);
      return;
    }
  }
  refuse("unknown step", word);
}

// Starts a child on the steps after the "[" at open, and returns the place of its "]".
static char** spawn(char** open, char* program) {
  char** close = open;
  for (int depth = 1; depth > 0; depth += !strcmp(*close, "[") - !strcmp(*close, "]")) {
    if (!*++close) refuse("no match", "[");
  }
  *open = program;
  *close = NULL;
  pid_t child;
  int error = posix_spawn(&child, "/proc/self/exe", NULL, NULL, open, environ);
  if (error) refuse("cannot start a child", strerror(error));
  return close;
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc == 2 && strcmp(argv[1], "--help") == 0) {
    print_usage();
    return 0;
  }
  for (char** word = argv + 1; *word; word++) {
    if (strcmp(*word, "[") == 0) word = spawn(word, argv[0]);
    else run_step(*word);
  }
  return 0;
}
