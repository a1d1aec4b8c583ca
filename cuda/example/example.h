// What the example programs share, on top of the CUDA driver API.
#pragma once

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MIB ((size_t)1 << 20)
#define MILLISECOND INT64_C(1000000)

// Ends the program with status 1 and the error's name unless the call succeeds.
#define CHECK(call) check_result(call, #call)
void check_result(CUresult result, const char* call);

// The number of visible cards.
int card_count(void);

// Makes a card's primary context current, creating it on first use.
void use_card(int ordinal);

// Destroys every context that use_card created.
void release_cards(void);

// Finds a kernel of example.cu, for the current card.
CUfunction kernel_named(const char* name);

// Launches a kernel of example.cu on the current card, with a thread for each of the items.
void launch(const char* kernel, size_t items, void** parameters);

// Runs that much work on the current card. It takes longer beside other busy processes.
void keep_busy(int64_t nanoseconds);

// Waits without using the card.
void hold(int64_t nanoseconds);

#ifdef __cplusplus
}
#endif
