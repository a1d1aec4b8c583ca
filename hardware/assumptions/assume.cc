#include "hardware/assumptions/assume.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace {

bool broken;

}  // namespace

bool Expect(bool holds, const char* condition) {
  if (holds) return true;
  Note("expected %s", condition);
  broken = true;
  return false;
}

bool ExpectWithin(double got, double low, double high, const char* expression) {
  if (low <= got && got <= high) return true;
  if (low == high) Note("%s is %.10g, not %.10g", expression, got, low);
  else Note("%s is %.10g, not within %.10g to %.10g", expression, got, low, high);
  broken = true;
  return false;
}

void Require(bool held) {
  if (!held) exit(1);
}

void StopIfBroken() { Require(!broken); }

double Seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double Eventually(const char* what, const std::function<bool()>& condition) {
  double start = Seconds();
  while (!condition()) {
    Require(Expect(Seconds() - start < 10, what));
    usleep(1000);
  }
  return Seconds() - start;
}

Child::Child(const std::function<void()>& body) {
  int ends[2];
  OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  pid_ = fork();
  REQUIRE(pid_ >= 0);
  socket_ = ends[pid_ == 0];
  close(ends[pid_ != 0]);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  char byte;
  if (read(socket_, &byte, 1) != 1) _exit(1);
  body();
  StopIfBroken();
  exit(write(socket_, &byte, 1) == 1 && read(socket_, &byte, 1) == 1 ? 0 : 1);
}

Child::~Child() {
  if (pid_) Kill();
  close(socket_);
}

void Child::Start() { REQUIRE(send(socket_, "", 1, MSG_NOSIGNAL) == 1); }

void Child::AwaitBody() {
  char byte;
  if (read(socket_, &byte, 1) == 1) return;
  int status;
  waitpid(pid_, &status, 0);
  if (!WIFEXITED(status)) Note("the second process was killed");
  exit(WIFEXITED(status) && WEXITSTATUS(status) == kSkipped ? kSkipped : 1);
}

void Child::Exit() {
  Start();
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void Child::Kill() {
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}
