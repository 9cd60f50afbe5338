// A stack for each thread of a block, and the switch from one to another. One file of a library
// includes this.
#pragma once

#include <stddef.h>
#include <sys/mman.h>

// Saves the registers that a call preserves, and resumes the stack `to`. ucontext would add two
// system calls.
extern "C" void switch_fiber(void** from, void* to);
asm(R"(
    .text
    .hidden switch_fiber
switch_fiber:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
)");

namespace {

constexpr int MOST_THREADS = 1024, SAVED_REGISTERS = 6;
constexpr size_t STACK = 256 * 1024, PAGE = 4096;

char* stacks;

bool map_stacks() {
    void* memory = mmap(nullptr, MOST_THREADS * STACK, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return false;
    stacks = static_cast<char*>(memory);
    for (int i = 0; i < MOST_THREADS; ++i) mprotect(stacks + i * STACK, PAGE, PROT_NONE);
    return true;
}

// A stack that calls `start` when it is resumed. That must never return.
void* new_fiber(int thread, void (*start)()) {
    // Staggered, so that the tops of the stacks do not all share a cache set.
    void** top = reinterpret_cast<void**>(stacks + (thread + 1) * STACK - thread % 64 * 320) - 2;
    *top = reinterpret_cast<void*>(start);
    return top - SAVED_REGISTERS;
}

}  // namespace
