// Device memory: buffers at the addresses that the host's replay gave them, mapped only where used.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "threads.h"

constexpr int64_t SHARED_ROOM = 1 << 20;  // far more than any device has, so that overruns are seen
extern "C" {
alignas(1024) __attribute__((visibility("hidden"))) char kernspec_shared[SHARED_ROOM];
}

namespace {

using kernspec::report;

constexpr int64_t REGION_SIZE = int64_t(1) << 52;  // as in recorder.py
constexpr int64_t NEAR_NULL = int64_t(1) << 38;  // nothing of this process lies so low
constexpr int MOST_BUFFERS = 256, MOST_TOUCHES = 1 << 22, MOST_STRAYS = 16, WIDEST_STRAY = 4096;
enum Special { DYNAMIC_SHARED = -1, NO_BUFFER = -2, STATIC_SHARED = -3 };  // in place of a buffer's number

struct Buffer {
    int64_t start, size, readable, lead;  // so many bytes before the start are readable too
    char *bytes;
    bool is_operand, is_partial;  // then it lacks what some block or library would have written
};

struct Touch {
    int64_t start, end, outermost, innermost;
};

Buffer buffers[MOST_BUFFERS];
int buffer_count, stray_count;
int64_t dynamic_shared, steps_left, strays[MOST_STRAYS];
bool keeps_touches, is_trial;  // a trial goes on past a fault, and reports none
uint64_t trail;  // a hash of the addresses in device memory that have been touched
char nowhere[WIDEST_STRAY];  // where strays go
Touch touches[2][MOST_TOUCHES];  // of the running block: reads, then writes
int touch_count[2];

[[noreturn]] void fault(const char *what, const char *text = nullptr) {
    kernspec_before_fault();
    report(what, text);
    kernspec_stop();
}

char *mapped(int64_t size, int file = -1) {
    const int flags = MAP_PRIVATE | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0);
    void *bytes = mmap(nullptr, size + 1, PROT_READ | PROT_WRITE, flags, file, 0);
    if (bytes == MAP_FAILED) fault("long");
    return (char *) bytes;
}

// A shared address has only its low 32 bits, and all shared memory lies in this library.
char *in_shared_memory(uint32_t address) { return kernspec_shared + int32_t(address - uint32_t(uint64_t(kernspec_shared))); }

// The latest in its region, as a pool's owner has one buffer after another.
Buffer *buffer_at(int64_t address) {
    for (int at = buffer_count; at--;) {
        if (uint64_t(address) - buffers[at].start + REGION_SIZE / 2 < REGION_SIZE) return buffers + at;
    }
    return nullptr;
}

void report_thread() {
    const unsigned *thread = running->index, *block = positions[BLOCK];
    report("thread", nullptr, thread[0], thread[1], thread[2], block[0], block[1], block[2]);
}

// The thread goes on, with zeros. Only a launch's first read and write outside each buffer is reported.
char *stray(int64_t buffer, int64_t offset, int64_t size, int64_t limit, bool writes) {
    const int64_t kind = 2 * buffer + writes;
    bool is_new = stray_count < MOST_STRAYS && !is_trial;
    for (int at = 0; at < stray_count; at++) is_new &= strays[at] != kind;
    if (is_new) {
        strays[stray_count++] = kind;
        report_thread();
        report("stray", nullptr, buffer, offset, size, limit, writes);
    }
    if (uint64_t(size) > WIDEST_STRAY) abandon_block();
    return (char *) memset(nowhere, 0, size);
}

// As much as lies inside the buffer.
void keep(const Buffer &buffer, int64_t offset, int64_t size, bool writes) {
    const int64_t start = offset < 0 ? 0 : offset, end = offset + size > buffer.size ? buffer.size : offset + size;
    int &count = touch_count[writes];
    if (count == MOST_TOUCHES) abandon_block();
    if (start < end) touches[writes][count++] = {buffer.start + start, buffer.start + end, kernspec_bottom[0], kernspec_top[-1]};
}

// An integer may decide an address, so a block that reads one which was never computed is left.
inline char *locate(const void *pointer, int64_t size, bool writes, bool is_integer = false) {
    const int64_t address = (int64_t) pointer, shared = address - (int64_t) kernspec_shared;
    if (--steps_left < 0) abandon_block();
    if (NEAR_NULL < address && address < REGION_SIZE) {
        const bool overruns = uint64_t(shared) < SHARED_ROOM && shared + size > dynamic_shared;
        return overruns ? stray(DYNAMIC_SHARED, shared, size, dynamic_shared, writes) : (char *) pointer;
    }
    trail = (trail ^ address) * 0x9e3779b97f4a7c15 + 1;
    Buffer *buffer = buffer_at(address);
    if (!buffer) return stray(NO_BUFFER, address, size, 0, writes);
    const int64_t offset = address - buffer->start;
    if (keeps_touches) keep(*buffer, offset, size, writes);
    if (offset < (writes ? 0 : -buffer->lead) || offset + size > (writes ? buffer->size : buffer->readable)) {
        return stray(buffer - buffers, offset, size, buffer->size, writes);
    }
    if (is_integer && buffer->is_partial) abandon_block();
    return buffer->bytes + offset;
}

// As few ranges as cover them, each with the source locations of the access that ends it.
void report_touches() {
    for (int writes = 0; writes < 2; writes++) {
        Touch *own = touches[writes], *end = own + touch_count[writes];
        qsort(own, end - own, sizeof *own, [](const void *one, const void *other) {
            const int64_t a = ((const Touch *) one)->start, b = ((const Touch *) other)->start;
            return (a > b) - (a < b);
        });
        while (own < end) {
            const int64_t start = own->start;
            Touch *last = own;
            while (++own < end && own->start <= last->end) last = own->end > last->end ? own : last;
            report(writes ? "write" : "read", nullptr, start, last->end, last->outermost, last->innermost);
        }
        touch_count[writes] = 0;
    }
}

}

extern "C" {

void *kernspec_read(void *address, int64_t size) { return locate(address, size, false); }
void *kernspec_read_integer(void *address, int64_t size) { return locate(address, size, false, true); }
void *kernspec_write(void *address, int64_t size) { return locate(address, size, true); }

void *kernspec_update(void *address, int64_t size) {
    locate(address, size, false, true);
    return locate(address, size, true);
}

}
