// Tests the simulated driver's assumptions against whichever driver the library path finds.
//
//   assumptions [--list | [--fault-kernels] NAME...]
//
// Prints "held", "broken" or "untested", the name, the statement and any notes, with tabs between.
// With --list it tests nothing, and prints the names and statements. Only with --fault-kernels does
// it test those that make a kernel fault.
// The exit status is 1 if any is broken. The cards must be otherwise idle; no setting is changed.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <map>

#include "hardware/assumptions/assume.h"

namespace {

constexpr unsigned kTimeoutSeconds = 60;

bool faults_allowed;

struct Assumption {
  const char* statement;
  void (*test)();
};

std::map<std::string, Assumption>& Assumptions() {
  static std::map<std::string, Assumption> assumptions;
  return assumptions;
}

// Reads until every process of the test has gone, so that none is left on a card for the next.
std::string ReadNotes(int fd) {
  std::string notes;
  for (char byte; read(fd, &byte, 1) == 1;) {
    if (byte == '\n') notes += "; ";
    else notes += byte == '\t' ? ' ' : byte;
  }
  close(fd);
  return notes;
}

// Returns false if the assumption is broken.
bool Test(const std::string& name, const Assumption& assumption) {
  int notes_pipe[2];
  OK(pipe(notes_pipe));
  pid_t pid = fork();
  REQUIRE(pid >= 0);
  if (pid == 0) {
    dup2(notes_pipe[1], STDERR_FILENO);
    alarm(kTimeoutSeconds);
    assumption.test();
    StopIfBroken();
    exit(0);
  }
  close(notes_pipe[1]);
  std::string notes = ReadNotes(notes_pipe[0]);
  int status;
  waitpid(pid, &status, 0);
  if (WIFSIGNALED(status)) notes += WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status));
  bool skipped = WIFEXITED(status) && WEXITSTATUS(status) == kSkipped;
  notes.erase(notes.find_last_not_of("; ") + 1);
  printf("%s\t%s\t%s\t%s\n", status == 0 ? "held" : skipped ? "untested" : "broken", name.c_str(), assumption.statement,
         notes.c_str());
  fflush(stdout);
  return status == 0 || skipped;
}

}  // namespace

bool AddAssumption(const char* name, const char* statement, void (*test)()) {
  return Assumptions().insert({name, {statement, test}}).second;
}

void Note(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
}

void Skip(const char* reason) {
  Note("%s", reason);
  StopIfBroken();
  exit(kSkipped);
}

void NeedFaultsAllowed() {
  if (!faults_allowed) Skip("it logs an Xid, so it needs --fault-kernels");
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "--list") == 0) {
    for (const auto& [name, assumption] : Assumptions()) printf("%s\t%s\n", name.c_str(), assumption.statement);
    return 0;
  }
  faults_allowed = argc > 1 && strcmp(argv[1], "--fault-kernels") == 0;
  if (faults_allowed) argc--, argv++;
  for (int i = 1; i < argc; i++) {
    if (Assumptions().count(argv[i])) continue;
    Note("assumptions: none is named %s", argv[i]);
    return 2;
  }
  bool held = true;
  for (const auto& [name, assumption] : Assumptions()) {
    if (argc == 1 || std::count(argv + 1, argv + argc, name)) held &= Test(name, assumption);
  }
  return held ? 0 : 1;
}
