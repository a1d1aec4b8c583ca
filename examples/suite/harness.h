// The little that the example tests need of a test framework.
#pragma once

#include "cuda/example/example.h"

// Fails the test unless the condition holds.
#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
void expect(int holds, const char* condition, const char* file, int line);

// Returns N from the argument NAME=N, or the fallback.
size_t option(char** argv, const char* name, size_t fallback);

// Skips the test unless there are that many cards, each with that much memory in all. A test that
// needs one card and finds none fails.
void require_cards(int count, size_t bytes);

// Waits for host_ms=N milliseconds. It stands for what fills most of a real GPU test's time:
// imports, compilation, loading data and checking results.
void host_work(char** argv);

CUdeviceptr allocate(size_t bytes);

// Runs y = a * x + y on the current card over n floats at each address, and checks the result.
void check_saxpy(CUdeviceptr y, CUdeviceptr x, size_t n);
