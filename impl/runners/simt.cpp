// Runs a launch on one CPU thread, with a fiber for each GPU thread.
//
// A lane runs until its next collective, and a warp until its next block barrier, before any other
// gets a turn. That is the worst order for a kernel that lacks a barrier, and shared memory starts
// as NaNs, so such a kernel gives wrong results every time.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "fibers.h"
#include "platform/simt.h"

SimtThread simt;

struct SimtLaunch {
    void (*kernel)(const void*);
    const void* arguments;
    char* const* static_shared;  // its start and end
    unsigned char* dynamic_shared;  // followed by bytes of 0xFF, up to a guard page
    int dynamic_size, warp_size, backwards;
    int blocks[3], threads[3];
};

namespace {

constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};

// Where a thread waits: a source line for a block barrier, or one of these.
constexpr int ENDED = 0;
constexpr int in_collective(int kind) { return -1 - kind; }

struct Fiber {
    void* stack;
    int place;
    int x, y, z;
};

const SimtLaunch* launch;
Fiber fibers[MOST_THREADS];
int running, first_of_warp, lanes, turn;
void* scheduler;
pthread_t owner;
struct sigaction earlier_actions[NSIG];
char failure[256];
alignas(64) char slots[2][64 * SIMT_LARGEST_EXCHANGE];
alignas(64) char signal_stack[64 * 1024];

void resume(void** from, int thread) {
    running = thread;
    const Fiber& fiber = fibers[thread];
    simt.thread[0] = fiber.x, simt.thread[1] = fiber.y, simt.thread[2] = fiber.z;
    simt.lane = thread - first_of_warp;
    switch_fiber(from, fiber.stack);
}

void wait_at(int place) {
    Fiber& fiber = fibers[running];
    fiber.place = place;
    const int next = simt.lane + (launch->backwards ? -1 : 1);
    if (0 <= next && next < lanes) resume(&fiber.stack, first_of_warp + next);
    else switch_fiber(&fiber.stack, scheduler);
}

void start_thread() {
    launch->kernel(launch->arguments);
    wait_at(ENDED);
}

const char* describe(int place, char (&text)[48]) {
    if (place <= ENDED) return place == ENDED ? "has ended" : "is in a warp collective";
    snprintf(text, sizeof text, "is at the barrier on line %d", place);
    return text;
}

bool wait_together(int first, int count, int step) {
    for (int other = first + step; other < first + count; other += step) {
        if (fibers[other].place == fibers[first].place) continue;
        char one[48], two[48];
        snprintf(failure, sizeof failure, "threads diverge: thread %d %s, but thread %d %s", first,
                 describe(fibers[first].place, one), other, describe(fibers[other].place, two));
        return false;
    }
    return true;
}

bool run_warp(int first, int threads) {
    first_of_warp = first;
    lanes = threads - first < launch->warp_size ? threads - first : launch->warp_size;
    do {
        turn ^= 1;
        resume(&scheduler, launch->backwards ? first + lanes - 1 : first);
        if (*failure || !wait_together(first, lanes, 1)) return false;
    } while (fibers[first].place < ENDED);
    return true;
}

bool run_block() {
    memset(launch->static_shared[0], 0xFF, launch->static_shared[1] - launch->static_shared[0]);
    memset(launch->dynamic_shared, 0xFF, launch->dynamic_size);
    const int* size = launch->threads;
    const int threads = size[0] * size[1] * size[2], warps = (threads - 1) / launch->warp_size + 1;
    for (int i = 0; i < threads; ++i) {
        fibers[i] = {new_fiber(i, start_thread), ENDED, i % size[0], i / size[0] % size[1], i / size[0] / size[1]};
    }
    do {
        for (int i = 0; i < warps; ++i) {
            if (!run_warp((launch->backwards ? warps - 1 - i : i) * launch->warp_size, threads)) return false;
        }
        if (!wait_together(0, threads, launch->warp_size)) return false;
    } while (fibers[0].place != ENDED);
    // Its alignment leaves a gap between dynamic shared memory and the guard page.
    for (const unsigned char* byte = launch->dynamic_shared + launch->dynamic_size; size_t(byte) % PAGE; ++byte) {
        if (*byte != 0xFF) strcpy(failure, "writes past the end of its dynamic shared memory");
    }
    return !*failure;
}

void run_grid() {
    const int* size = launch->blocks;
    const long blocks = long(size[0]) * size[1] * size[2];
    for (long step = 0; step < blocks; ++step) {
        const long i = launch->backwards ? blocks - 1 - step : step;
        simt.block[0] = i % size[0], simt.block[1] = i / size[0] % size[1], simt.block[2] = i / size[0] / size[1];
        if (!run_block()) return;
    }
}

void on_signal(int number, siginfo_t* info, void*) {
    if (!pthread_equal(pthread_self(), owner)) {
        sigaction(number, &earlier_actions[number], nullptr);  // not ours: it faults again there
        return;
    }
    if (number == SIGILL) simt_fail("makes a misaligned access, or indexes past the end of an array");
    if (number == SIGFPE) simt_fail("divides by zero");
    char text[64];
    snprintf(text, sizeof text, "touches memory that is not its own, at %p", info->si_addr);
    simt_fail(text);
}

}  // namespace

void simt_sync_block(int line) { wait_at(line); }
void* simt_exchange_slots() { return slots[turn]; }

void simt_sync_warp(int kind) {
    if (lanes < launch->warp_size) simt_fail("calls a collective in a warp that is not whole");
    wait_at(in_collective(kind));
}

void simt_fail(const char* message) {
    snprintf(failure, sizeof failure, "thread %d %s", running, message);
    void* abandoned;
    switch_fiber(&abandoned, scheduler);
    __builtin_unreachable();
}

// Gives null, or what went wrong in the block that `simt` then names. One launch runs at a time.
extern "C" const char* simt_launch(const SimtLaunch* given) {
    if (!stacks && !map_stacks()) return "there is no memory for the threads' stacks";
    launch = given, owner = pthread_self(), *failure = 0;
    memcpy(simt.threads, given->threads, sizeof simt.threads);
    memcpy(simt.blocks, given->blocks, sizeof simt.blocks);
    simt.dynamic_shared = given->dynamic_shared;

    stack_t ours = {signal_stack, 0, sizeof signal_stack}, earlier_stack;
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // the handler never returns
    sigaltstack(&ours, &earlier_stack);
    for (int number : SIGNALS) sigaction(number, &action, &earlier_actions[number]);
    run_grid();
    for (int number : SIGNALS) sigaction(number, &earlier_actions[number], nullptr);
    sigaltstack(&earlier_stack, nullptr);
    return *failure ? failure : nullptr;
}
