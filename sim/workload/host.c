// The steps that do not use the GPU.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cuda/example/example.h"
#include "sim/workload/workload.h"

static const int64_t kPoll = 2 * MILLISECOND;

static int open_or_refuse(const char* path, int flags) {
  int fd = open(path, flags | O_CLOEXEC, 0666);
  if (fd < 0) refuse(strerror(errno), path);
  return fd;
}

// Reads byte by byte, to leave later lines for other steps and processes.
static void read_line(int fd) {
  for (char byte = 0; byte != '\n' && read(fd, &byte, 1) == 1;) {
  }
}

static void hold_for(const char* duration) { hold(parse_duration(duration)); }

static void forever(const char*) {
  for (;;) pause();
}

static void wait_stdin(const char*) { read_line(STDIN_FILENO); }

static void wait_path(const char* path) {
  struct stat file;
  while (stat(path, &file) != 0) hold(kPoll);
  if (!S_ISFIFO(file.st_mode)) return;
  int fd = open_or_refuse(path, O_RDONLY);
  read_line(fd);
  close(fd);
}

static void touch(const char* path) { close(open_or_refuse(path, O_WRONLY | O_CREAT)); }

// Each arrival adds a byte to the file.
static void meet(const char* value) {
  const char* colon = strchr(value, ':');
  if (!colon) refuse("not N:PATH", value);
  char* number = strndup(value, colon - value);
  int count = parse_count(number), fd = open_or_refuse(colon + 1, O_WRONLY | O_CREAT | O_APPEND);
  free(number);
  if (write(fd, "+", 1) != 1) refuse(strerror(errno), colon + 1);
  while (lseek(fd, 0, SEEK_END) < count) hold(kPoll);
  close(fd);
}

static void print(const char* text) { puts(text); }

static void warn(const char* text) { fprintf(stderr, "%s\n", text); }

static void print_variable(const char* name) { printf("%s=%s\n", name, getenv(name) ? getenv(name) : ""); }

static void print_pid(const char*) { printf("%d\n", getpid()); }

static void compute(const char* duration) {
  for (clock_t end = clock() + parse_duration(duration) / (1000 * MILLISECOND / CLOCKS_PER_SEC); clock() < end;) {
  }
}

static void host_memory(const char* size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  if (mmap(NULL, parse_size(size), PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) refuse(strerror(errno), size);
}

static void join(const char*) {
  for (int status; wait(&status) > 0;) {
    if (status != 0) exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
  }
}

static void detach(const char*) { setsid(); }

static void ignore(const char* number) { signal(parse_count(number), SIG_IGN); }

static void die(const char* number) { raise(parse_count(number)); }

static void finish(const char* status) { exit(parse_count(status)); }

const struct step host_steps[] = {
    {"hold=DURATION", hold_for, "sleep"},
    {"forever", forever, "sleep until killed"},
    {"wait", wait_stdin, "wait for a line on standard input, or its end"},
    {"wait=PATH", wait_path, "wait for the file to exist and, if it is a FIFO, for a line from it"},
    {"touch=PATH", touch, "create the file"},
    {"meet=N:PATH", meet, "wait until N processes have reached this step with the same file"},
    {"print=TEXT", print, "print a line"},
    {"warn=TEXT", warn, "print a line on standard error"},
    {"env=NAME", print_variable, "print NAME=VALUE"},
    {"pid", print_pid, "print the process ID"},
    {"cpu=DURATION", compute, "use that much CPU time"},
    {"host=SIZE", host_memory, "take that much host memory"},
    {"join", join, "wait for the children, and fail if one does"},
    {"detach", detach, "leave the process group"},
    {"ignore=SIGNAL", ignore, "ignore the signal with that number"},
    {"raise=SIGNAL", die, "send this process the signal with that number"},
    {"exit=N", finish, "exit, without freeing anything"},
    {0},
};
