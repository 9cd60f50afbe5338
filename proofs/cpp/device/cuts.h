// Indices that go wrong. One that loses bits is a fault only if an address then depends on it: the
// last step of a loop often moves a pointer that is never used again.
#pragma once

#include "memory.h"

namespace {

constexpr int MOST_HARMLESS = 16;

int64_t doubted, harmless[MOST_HARMLESS];  // source locations, for the running block
int harmless_count;
uint32_t nudge;
bool is_harmful;

// It ends the block. Later launches still run, as their indices may be wrong for the same sizes.
[[noreturn]] void wrong_index(const char *how) {
    report_thread();
    report(how, nullptr);
    abandon_block();
}

uint32_t cut(uint32_t value) {
    const int64_t site = kernspec_top[-1];
    if (is_trial) return site == doubted ? value ^ nudge : value;
    for (int at = 0; at < harmless_count; at++) {
        if (harmless[at] == site) return value;
    }
    if (is_harmful) wrong_index("narrowing");
    doubted = site;
    abandon_block();
}

uint64_t trail_with(uint32_t change, int64_t steps) {
    is_trial = true, nudge = change, trail = 0, steps_left = steps;
    run_block();
    is_trial = false;
    return trail;
}

// At a cut the block starts again, after a trial with that value and one with another.
bool run_block_judging_cuts(int64_t steps) {
    for (harmless_count = is_harmful = 0;;) {
        doubted = 0, steps_left = steps;
        const bool ended = run_block();
        if (!doubted || harmless_count == MOST_HARMLESS) return ended;
        is_harmful = trail_with(0, steps) != trail_with(kernspec::NUDGE, steps);
        if (!is_harmful) harmless[harmless_count++] = doubted;
        touch_count[0] = touch_count[1] = 0;
    }
}

}
