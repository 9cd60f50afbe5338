// A tag for each byte says what kind of number it was written as, and where. kinds.py adds the calls.
// Each function that is given `room` returns tags that lie there, or among those that never change.
#pragma once

#include "memory.h"

namespace {

enum Kind { UNTYPED, F16, BF16, F32, F64, INTEGER, CODES, KINDS };  // as in kinds.py
constexpr int WIDTHS[KINDS] = {1, 2, 2, 4, 8, 1, 1};
constexpr int WIDEST_VALUE = 4096, MOST_WRITERS = 1 << 11, MOST_MISREADS = 16;
constexpr int64_t LIBRARY_ROOM = int64_t(1) << 30;  // around dynamic shared memory
constexpr int FIRST_HOME = 1 - STATIC_SHARED;  // a home is a buffer's number plus this

struct Tag {
    uint64_t kind : 3, position : 3;  // in the number
    uint64_t is_part : 1;  // a mask or a shift has left only some of the byte's bits
    uint64_t writer : 11, home : 9, offset : 36;  // no home, if it has only been in registers
    uint64_t was_shared : 1;
};

struct Visit {
    uint32_t round : 22, thread : 10;  // the first in that round
};

struct Typed {
    int64_t start, size, kind;
};

}

extern "C" {
__attribute__((visibility("hidden"))) Tag kernspec_computed[KINDS][WIDEST_VALUE];
__attribute__((visibility("hidden"))) const Tag *kernspec_returned;
}

namespace {

const Tag *const NO_TAGS = kernspec_computed[UNTYPED];
bool follows_kinds, needs_lockstep;
Visit (*visits)[2];  // to each byte of the library: a read, then a write
uint32_t round_of_misread;  // the latest of bytes that were in shared memory
Tag *stack_tags, *library_tags, *buffer_tags[MOST_BUFFERS], *of_this_block[2 * SHARED_ROOM];
Typed operands[MOST_BUFFERS];
int64_t writers[MOST_WRITERS], misreads[MOST_MISREADS];  // source locations; writer 0 is the caller
int operand_count, writer_count = 1, misread_count, block_tag_count;

Tag *mapped_tags(int64_t count) { return (Tag *) mapped(count * sizeof(Tag)); }

void follow_kinds() {
    follows_kinds = true;
    stack_tags = mapped_tags(MOST_THREADS * STACK), library_tags = mapped_tags(LIBRARY_ROOM) + LIBRARY_ROOM / 2;
    visits = (Visit (*)[2]) mapped(LIBRARY_ROOM * sizeof *visits) + LIBRARY_ROOM / 2;
    for (unsigned kind = F16; kind < KINDS; kind++) {
        for (unsigned at = 0; at < WIDEST_VALUE; at++) kernspec_computed[kind][at] = {kind, at % WIDTHS[kind]};
    }
}

// Lanes that hand data over with no collective between them count on running in step. Here they do not.
void doubt_shared_memory() {
    if (!needs_lockstep) report("lockstep", nullptr);
    needs_lockstep = true;
}

void visit(const Tag *tags, int64_t size, bool writes) {
    const Visit now = {rounds, uint32_t(running - threads)};
    for (auto *own = visits + (tags - library_tags); size--; own++) {
        const Visit other = (*own)[!writes];
        if (other.round == now.round && other.thread != now.thread) doubt_shared_memory();
        if ((*own)[writes].round != now.round) (*own)[writes] = now;
    }
}

void leave_shared_memory() {
    if (abandoned && round_of_misread == rounds) doubt_shared_memory();  // some lanes have not run
    while (block_tag_count) *of_this_block[--block_tag_count] = {};
}

int writer() {
    for (int at = writer_count; --at;) {
        if (writers[at] == kernspec_top[-1]) return at;
    }
    if (writer_count == MOST_WRITERS) fault("long");
    writers[writer_count] = kernspec_top[-1];
    return writer_count++;
}

inline Tag *on_stack(const char *bytes) {
    return uint64_t(bytes - stacks) < MOST_THREADS * STACK ? stack_tags + (bytes - stacks) : nullptr;
}

Tag *in_library(const char *bytes) {
    const int64_t offset = bytes - kernspec_shared;
    const bool is_near = uint64_t(offset + LIBRARY_ROOM / 2) < LIBRARY_ROOM - WIDEST_VALUE;
    return is_near && uint64_t(bytes - nowhere) >= sizeof nowhere ? library_tags + offset : nullptr;
}

int buffer_holding(const char *bytes) {
    int at = buffer_count;
    while (at-- && uint64_t(bytes - buffers[at].bytes) >= uint64_t(buffers[at].readable)) {}
    return at;
}

Tag in_buffer(int number, int64_t offset) {
    if (buffers[number].is_partial) return {};
    if (buffer_tags[number] && buffer_tags[number][offset].home) return buffer_tags[number][offset];
    for (const Typed *each = operands; each < operands + operand_count; each++) {
        if (const uint64_t at = buffers[number].start + offset - each->start; at < uint64_t(each->size)) {
            return {uint64_t(each->kind), at & (WIDTHS[each->kind] - 1), 0, 0, uint64_t(number + FIRST_HOME), uint64_t(offset)};
        }
    }
    return {};
}

inline const Tag *copied(Tag *to, const Tag *from, int64_t size) {
    if (size == 4) return (Tag *) memcpy(to, from, 4 * sizeof(Tag));
    if (size == 2) return (Tag *) memcpy(to, from, 2 * sizeof(Tag));
    return (Tag *) memmove(to, from, size * sizeof(Tag));
}

inline bool is_constant(const Tag *tags) { return uint64_t(tags - NO_TAGS) < KINDS * WIDEST_VALUE; }
bool is_float(Tag tag) { return F16 <= tag.kind && tag.kind <= F64; }

Tag placed(Tag tag, int writer, int buffer, int64_t offset) {
    tag.kind = tag.is_part ? UNTYPED : tag.kind;
    tag.writer = writer, tag.home = buffer + FIRST_HOME, tag.offset = offset;
    return tag;
}

// A bf16 is the upper half of an f32.
bool is_byte_of(Tag tag, int kind, int position) {
    const auto plain = [](int kind, int position) { return kind == BF16 ? 8 * F32 + position + 2 : 8 * kind + position; };
    return plain(tag.kind, tag.position) == plain(kind, position);
}

// The first byte of one number that is of another kind, or -1. Programs build floats from some bits
// and a constant, and compute with a float's pattern or its exponent. None multiplies them as codes.
int misfit(const Tag *tags, int size, int kind) {
    int found = -1;
    bool is_one_float = WIDTHS[tags[0].kind] <= size;
    for (int at = size; at--;) {
        const Tag tag = tags[at];
        const bool is_whole = tag.kind != UNTYPED && !tag.is_part;
        if (kind < INTEGER && !is_whole) return -1;
        is_one_float &= at < WIDTHS[tags[0].kind] ? is_byte_of(tag, tags[0].kind, at) : !is_float(tag);
        const bool fits = kind < INTEGER ? is_byte_of(tag, kind, at) : !is_float(tag) || (kind == INTEGER && !is_whole);
        found = !fits && tag.home ? at : found;
    }
    return kind == INTEGER && is_one_float ? -1 : found;
}

void report_misread(const Tag *tags, int size, int at, int kind) {
    const Tag tag = tags[at];
    int end = at + 1;
    while (end < size && tags[end].home == tag.home && tags[end].offset == tag.offset + end - at) end++;
    report("misread", nullptr, int(tag.home) - FIRST_HOME, tag.offset, end - at, kind, tag.kind, writers[tag.writer], tag.was_shared);
    if (tag.was_shared) round_of_misread = rounds;
}

// The caller takes the result for what its type says.
void hand_over(const Typed &result) {
    const Buffer *buffer = buffer_at(result.start);
    const int number = buffer - buffers, width = WIDTHS[result.kind];
    for (int64_t at = 0; buffer_tags[number] && !buffer->is_partial && at < result.size; at += width) {
        const Tag *tags = buffer_tags[number] + (result.start - buffer->start + at);
        if (const int wrong = misfit(tags, width, result.kind); wrong >= 0) return report_misread(tags, width, wrong, result.kind);
    }
}

}

extern "C" {

// The addresses are this process's own, as `locate` gives them.
const Tag *kernspec_loaded(Tag *room, int64_t size, const char *bytes) {
    if (const Tag *tags = on_stack(bytes)) return copied(room, tags, size);
    if (const int number = buffer_holding(bytes); number >= 0) {
        for (int64_t at = 0; at < size; at++) room[at] = in_buffer(number, bytes - buffers[number].bytes + at);
        return room;
    }
    const Tag *tags = in_library(bytes);
    if (!tags) return NO_TAGS;
    visit(tags, size, false);
    return copied(room, tags, size);
}

// Shared memory becomes the home only of what has none.
void kernspec_stored(const char *bytes, int64_t size, const Tag *tags) {
    if (Tag *own = on_stack(bytes)) {
        copied(own, tags, size);
    } else if (const int number = buffer_holding(bytes); number >= 0) {
        if (!buffer_tags[number]) buffer_tags[number] = mapped_tags(buffers[number].readable);
        const int64_t offset = bytes - buffers[number].bytes, by = running ? writer() : 0;
        for (int64_t at = 0; at < size; at++) buffer_tags[number][offset + at] = placed(tags[at], by, number, offset + at);
    } else if (Tag *own = in_library(bytes)) {
        const int64_t offset = bytes - kernspec_shared, by = writer();
        const int home = uint64_t(offset) < SHARED_ROOM ? DYNAMIC_SHARED : STATIC_SHARED;
        for (int64_t at = 0; at < size; at++) {
            if (block_tag_count == 2 * SHARED_ROOM) abandon_block();
            if (!own[at].home) of_this_block[block_tag_count++] = own + at;
            own[at] = tags[at].home ? tags[at] : placed(tags[at], by, home, offset + at);
            own[at].was_shared = true;
        }
        visit(own, size, true);
    }
}

// With no source, the bytes become untyped.
void kernspec_copied(const char *to, int64_t size, const char *from) {
    static Tag room[WIDEST_VALUE];
    for (int64_t done = 0; done < size; done += WIDEST_VALUE) {
        const int64_t count = size - done < WIDEST_VALUE ? size - done : WIDEST_VALUE;
        kernspec_stored(to + done, count, from ? kernspec_loaded(room, count, from + done) : NO_TAGS);
    }
}

const Tag *kernspec_kept(Tag *room, int64_t size, const Tag *tags) { return is_constant(tags) ? tags : copied(room, tags, size); }

// `count` tags, moved up by so many bits.
const Tag *kernspec_shifted(Tag *room, int64_t size, const Tag *tags, int64_t count, int64_t bits) {
    if (tags == NO_TAGS) return tags;
    for (int64_t at = 0; at < size; at++) {
        const uint64_t from = at - bits / 8;
        room[at] = from < uint64_t(count) ? tags[from] : Tag{};
        room[at].is_part |= bits % 8 != 0;
    }
    return room;
}

const Tag *kernspec_inserted(Tag *room, int64_t size, const Tag *whole, const Tag *part, int64_t count, int64_t offset) {
    copied(room, whole, size);
    if (uint64_t(offset) < uint64_t(size)) copied(room + offset, part, count);
    return room;
}

// Of `and`, whose neutral byte is 255, or of `or`.
const Tag *kernspec_masked(Tag *room, int64_t size, const Tag *one, const Tag *other, uint64_t a, uint64_t b, int64_t neutral) {
    if (one == NO_TAGS && other == NO_TAGS) return one;
    for (int64_t at = 0; at < size; at++) {
        const bool is_first = one[at].kind != UNTYPED, is_mixed = is_first && other[at].kind != UNTYPED;
        const uint8_t mask = (is_first ? b : a) >> 8 * at;
        room[at] = is_mixed || mask == 255 - neutral ? Tag{} : (is_first ? one : other)[at];
        room[at].is_part |= mask != neutral;
    }
    return room;
}

// Of ldmatrix. Each lane gives the address of a row of 16 bytes, and gets a word of each 8 rows.
const Tag *kernspec_matrices(Tag *room, int64_t size, uint32_t row, int64_t is_transposed) {
    static const char *rows[MOST_THREADS];
    const int lane = kernspec_lane();
    const char **of_warp = rows + (running - threads) - lane;
    of_warp[lane] = in_shared_memory(row);
    kernspec_ballot(0);
    for (int at = 0; at < size; at += 2) {
        const int major = lane / 4, minor = lane % 4 * 2 + at / 2 % 2;
        const Tag *tags = in_library(of_warp[at / 4 * 8 + (is_transposed ? minor : major)]);
        copied(room + at, tags ? tags + 2 * (is_transposed ? major : minor) : NO_TAGS, 2);
    }
    kernspec_ballot(0);
    return room;
}

// Only a launch's first at each line is reported.
void kernspec_used(const Tag *tags, int64_t size, int64_t kind) {
    const int width = kind < INTEGER ? WIDTHS[kind] : size;
    for (int first = 0; first < size && !is_constant(tags); first += width) {
        const int wrong = misfit(tags + first, width, kind);
        bool is_new = wrong >= 0 && misread_count < MOST_MISREADS;
        for (int at = 0; is_new && at < misread_count; at++) is_new = misreads[at] != kernspec_top[-1];
        if (is_new) {
            misreads[misread_count++] = kernspec_top[-1];
            report_thread();
            report_misread(tags + first, width, wrong, kind);
        }
    }
}

}
