// Follows the file `script`, which script.py writes: declares buffers, fills them, and runs launches.
// native/driver.cpp serves each run in a fresh process, and prints the reports.
#include <fcntl.h>
#include <unistd.h>

#include "cuts.h"
#include "kinds.h"

struct Entry {
    int64_t number, words;
    void (*enter)(const int64_t *);
};

extern "C" {
extern const Entry __start_kernspec_entries[] __attribute__((visibility("hidden")));
extern const Entry __stop_kernspec_entries[] __attribute__((visibility("hidden")));
extern int kernspec_reports_left;
}

namespace {

enum Command { END, BUFFER, FILL, DATA, PARTIAL, LAUNCH, OPERAND, HAND_OVER, SAVE };
constexpr int MOST_REPORTS = 400000, SECONDS_WITH_KINDS = 60;

int64_t steps_a_block, steps_a_run;
bool is_whole;

char *bytes_at(int64_t address) {
    const Buffer *buffer = buffer_at(address);
    return buffer->bytes + (address - buffer->start);
}

void fill(char *bytes, char byte, int64_t size) {
    memset(bytes, byte, size);
    if (follows_kinds) kernspec_copied(bytes, size, nullptr);
}

bool run_block_at(unsigned x, unsigned y, unsigned z) {
    positions[BLOCK][0] = x, positions[BLOCK][1] = y, positions[BLOCK][2] = z;
    const int64_t allowed = steps_a_run < steps_a_block ? steps_a_run : steps_a_block;
    const bool ended = run_block_judging_cuts(allowed);
    leave_shared_memory();
    steps_a_run -= allowed - steps_left + positions[THREADS][0] * positions[THREADS][1] * positions[THREADS][2];
    if (keeps_touches && ended) {
        report("block", nullptr);
        report_touches();
    }
    return ended;
}

// Every block of a small op. Of a large one, the last, and the last along each axis.
bool run_grid() {
    const unsigned x = positions[BLOCKS][0], y = positions[BLOCKS][1], z = positions[BLOCKS][2];
    const bool ended = run_block_at(x - 1, y - 1, z - 1);
    if (is_whole && ended) {
        for (uint64_t i = uint64_t(x) * y * z - 1; i--;) {
            if (!run_block_at(i % x, i / x % y, i / x / y)) return false;
        }
        return true;
    }
    keeps_touches = false;
    if (x > 1 && (y > 1 || z > 1)) run_block_at(0, y - 1, z - 1);
    if (y > 1 || z > 1) run_block_at(x - 1, 0, 0);
    return ended && uint64_t(x) * y * z == 1;
}

void launch(const int64_t *given) {
    const Entry *entry = __start_kernspec_entries;
    while (entry->number != given[0]) entry++;
    for (int axis = 0; axis < 3; axis++) {
        positions[BLOCKS][axis] = given[1 + axis], positions[THREADS][axis] = given[4 + axis];
    }
    dynamic_shared = given[7], kernel = entry->enter, arguments = given + 9, stray_count = misread_count = 0;
    report("launch", nullptr);
    if (entry->words != given[8]) fault("gap", "a kernel whose arguments differ in size on the two sides");
    if (!run_grid()) {
        is_whole = keeps_touches = false;
        for (int at = 0; at < entry->words; at++) {
            if (Buffer *buffer = buffer_at(arguments[at])) buffer->is_partial |= !buffer->is_operand;
        }
    }
    running = nullptr;
    if (is_trial) report("trail", nullptr, trail);
}

}

extern "C" {

void kernspec_before_fault() {
    if (running) report_thread();
}

int kernspec_divided_by_zero() { return -1; }  // a GPU goes on, and often never uses the result
void kernspec_overflowed() { if (!is_trial) wrong_index("overflow"); }
uint32_t kernspec_cut(int64_t whole) { return cut(whole); }
void kernspec_abort() { is_trial ? abandon_block() : fault("trap"); }
void kernspec_null_call() { fault("crash"); }

void kernspec_copy(void *to, const void *from, int64_t size) {
    if (!size) return;
    char *target = locate(to, size, true);
    const char *source = locate(from, size, false);
    memmove(target, source, size);
    if (follows_kinds) kernspec_copied(target, size, source);
}

void kernspec_fill(void *to, char byte, int64_t size) {
    if (size) fill(locate(to, size, true), byte, size);
}

void kernspec_copy_to_shared(uint32_t to, const void *from, int64_t size) { kernspec_copy(in_shared_memory(to), from, size); }

void kernspec_main() {
    const int file = open("script", O_RDONLY);
    const int64_t *word = (const int64_t *) mapped(lseek(file, 0, SEEK_END), file);
    kernspec_reports_left = MOST_REPORTS;
    warp_size = kernspec_input("warp_size");
    steps_a_block = kernspec_input("steps_a_block"), steps_a_run = kernspec_input("steps_a_run");
    keeps_touches = is_whole = kernspec_input("whole"), is_trial = kernspec_input("trial");
    if (!map_stacks()) fault("long");
    if (kernspec_input("kinds")) follow_kinds(), alarm(SECONDS_WITH_KINDS);
    for (; word[0] != END; word += 2 + word[1]) {
        const int64_t *given = word + 2;
        if (word[0] == BUFFER && buffer_count == MOST_BUFFERS) fault("long");
        switch (word[0]) {
        case BUFFER: buffers[buffer_count++] = {given[0], given[1], given[2], given[3], mapped(given[3] + given[2]) + given[3], bool(given[4])}; break;
        case FILL: fill(bytes_at(given[0]), given[2], given[1]); break;
        case DATA: memcpy(bytes_at(given[0]), given + 2, given[1]); break;
        case PARTIAL: buffer_at(given[0])->is_partial = true; break;
        case LAUNCH: launch(given); break;
        case OPERAND: operands[operand_count++] = {given[0], given[1], given[2]}; break;
        case HAND_OVER: if (is_whole) report("handed over", nullptr), hand_over({given[0], given[1], given[2]}); break;
        case SAVE: is_whole &= write(creat("saved", 0600), bytes_at(given[0]), given[1]) == given[1]; break;
        }
    }
    report("done", nullptr, is_whole, kernspec_input("steps_a_run") - steps_a_run);
}

}
