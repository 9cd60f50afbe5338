// Runs one block, with a fiber for each thread. Threads that have ended count as having arrived.
#pragma once

#include "fibers.h"
#include "kernspec.h"

extern "C" {
extern int64_t *kernspec_bottom, *kernspec_top;
void kernspec_before_fault();
}

namespace {

enum Position { THREAD, BLOCK, THREADS, BLOCKS };  // as device.h numbers them
enum State { READY, SHUFFLING, VOTING, AT_BARRIER, ENDED };
constexpr int DEEPEST_CALL = 128;

struct Thread {
    void *stack;
    int64_t *top, calls[DEEPEST_CALL];  // source locations
    unsigned index[3];
    State state;
    int64_t site;  // the source location of the collective that it waits in
    int from, width;
    uint64_t offered, received;
};

Thread threads[MOST_THREADS], *running;
unsigned positions[4][3];
int warp_size;
uint32_t rounds;  // in each, the lanes of one warp run one after another up to their next collective
bool abandoned;
void *scheduler;
void (*kernel)(const int64_t *);
const int64_t *arguments;

uint64_t wait(State state, uint64_t offered = 0) {
    Thread &own = *running;
    own.state = state, own.offered = offered, own.top = kernspec_top;
    switch_fiber(&own.stack, scheduler);
    return own.received;
}

[[noreturn]] void abandon_block() {
    abandoned = true;
    wait(ENDED);
    __builtin_unreachable();
}

void start_thread() {
    kernel(arguments);
    wait(ENDED);
}

bool is_in_collective(const Thread &thread) { return thread.state == SHUFFLING || thread.state == VOTING; }

// Ends the collective that `lane` waits in, if all the others of its group wait there too.
bool release(Thread *warp, int lanes, int lane, bool regardless) {
    const Thread &own = warp[lane];
    const int first = lane / own.width * own.width;
    const int end = first + own.width < lanes ? first + own.width : lanes;
    const auto takes_part = [&, site = own.site](int at) { return is_in_collective(warp[at]) && warp[at].site == site; };
    uint64_t votes = 0, taking_part = 0;
    for (int at = first; at < end; at++) {
        if (takes_part(at)) {
            taking_part |= uint64_t(1) << at, votes |= uint64_t(warp[at].offered != 0) << at;
        } else if (is_in_collective(warp[at]) && !regardless) {
            return false;
        }
    }
    for (int at = first; at < end; at++) {
        if (Thread &each = warp[at]; taking_part >> at & 1) {
            const int from = unsigned(each.from) < 64 && taking_part >> each.from & 1 ? each.from : at;
            each.received = each.state == VOTING ? votes : warp[from].offered;
            each.state = READY;
        }
    }
    return true;
}

// Until each lane has ended or is at the barrier. Lanes that have diverged go on apart.
void run_warp(Thread *warp, int lanes) {
    for (;;) {
        rounds++;
        for (int lane = lanes; lane-- && !abandoned;) {
            if (running = warp + lane; running->state == READY) {
                kernspec_bottom = running->calls, kernspec_top = running->top;
                switch_fiber(&scheduler, running->stack);
            }
        }
        int earliest = -1;
        bool released = false;
        for (int lane = 0; lane < lanes && !abandoned; lane++) {
            if (is_in_collective(warp[lane])) {
                earliest = earliest < 0 || warp[lane].site < warp[earliest].site ? lane : earliest;
                released |= release(warp, lanes, lane, false);
            }
        }
        if (earliest < 0) return;
        if (!released) release(warp, lanes, earliest, true);
    }
}

// The last thread goes first, as it has the largest indices. False if the block is abandoned.
bool run_block() {
    const unsigned *size = positions[THREADS];
    const int count = size[0] * size[1] * size[2];
    for (int i = 0; i < count; i++) {
        Thread &each = threads[i];
        each.stack = new_fiber(i, start_thread), each.top = each.calls, each.state = READY;
        each.index[0] = i % size[0], each.index[1] = i / size[0] % size[1], each.index[2] = i / size[0] / size[1];
    }
    abandoned = false;
    for (bool waits = true; waits && !abandoned;) {
        for (int first = (count - 1) / warp_size * warp_size; first >= 0 && !abandoned; first -= warp_size) {
            run_warp(threads + first, count - first < warp_size ? count - first : warp_size);
        }
        uint64_t votes = 0;
        waits = false;
        for (int i = 0; i < count; i++) votes += threads[i].state == AT_BARRIER && threads[i].offered;
        for (int i = 0; i < count; i++) {
            if (threads[i].state == AT_BARRIER) threads[i].state = READY, threads[i].received = votes, waits = true;
        }
    }
    kernspec_top = kernspec_bottom;
    return !abandoned;
}

}

extern "C" {

unsigned kernspec_position(int which, int axis) { return (which == THREAD ? running->index : positions[which])[axis]; }
unsigned kernspec_lane() { return (running - threads) % warp_size; }
int kernspec_barrier(int vote) { return wait(AT_BARRIER, vote); }

unsigned kernspec_shuffle(unsigned word, int from, int width) {
    running->site = kernspec_top[-1], running->from = from;
    running->width = 0 < width && width < warp_size ? width : warp_size;
    return wait(SHUFFLING, word);
}

unsigned long long kernspec_ballot(int vote) {
    running->site = kernspec_top[-1], running->width = warp_size;
    return wait(VOTING, vote);
}

}
