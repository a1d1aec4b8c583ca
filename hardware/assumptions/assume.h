// A small test framework for what the simulated driver assumes about the real one. Each assumption
// is tested in a process of its own, which has not yet touched the driver.
#pragma once

#include <functional>
#include <string>

// Defines an assumption. The statement is what the report shows.
#define ASSUME(name, statement)                                            \
  static void name();                                                      \
  static const bool name##_added = AddAssumption(#name, statement, name); \
  static void name()

// Each marks the assumption as broken unless it holds. The test goes on, so that one run on a real
// card shows every difference.
#define EXPECT(condition) Expect(condition, #condition)
#define EXPECT_EQ(got, want) ExpectWithin(got, want, want, #got)
#define EXPECT_WITHIN(got, low, high) ExpectWithin(got, low, high, #got)

// These two also end the test.
#define REQUIRE(condition) Require(EXPECT(condition))
#define OK(call) Require(ExpectWithin(call, 0, 0, #call))

bool AddAssumption(const char* name, const char* statement, void (*test)());
bool Expect(bool holds, const char* condition);
bool ExpectWithin(double got, double low, double high, const char* expression);
void Require(bool held);

// Ends the process if any expectation has failed in it.
void StopIfBroken();

// Adds a measured figure to the assumption's line of the report.
void Note(const char* format, ...) __attribute__((format(printf, 1, 2)));

// The exit status of an untested assumption.
constexpr int kSkipped = 77;

// Ends the assumption as untested, for lack of hardware.
[[noreturn]] void Skip(const char* reason);

// Skips unless the user gave --fault-kernels. A kernel's fault leaves an Xid in the machine's log,
// where monitoring may take it for a broken card.
void NeedFaultsAllowed();

double Seconds();

// Polls until the condition holds and returns how many seconds that took. Ten seconds is too long.
double Eventually(const char* what, const std::function<bool()>& condition);

// A second process. Make it before touching the driver: a forked child cannot use its parent's.
class Child {
 public:
  explicit Child(const std::function<void()>& body);
  ~Child();

  void Start();
  void AwaitBody();  // The child then lives on, holding what it has.
  void Run() { Start(), AwaitBody(); }

  // Each returns once the process is gone.
  void Exit();
  void Kill();

  int pid() const { return pid_; }

 private:
  int pid_, socket_;
};
