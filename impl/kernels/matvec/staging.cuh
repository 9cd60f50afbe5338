// How a warp copies the same stretch of several rows to shared memory.
#pragma once

#include "platform/copies.cuh"

namespace kernspec {

constexpr int STAGED_ROWS = 8;

struct Extent {
    const u8* start;
    i64 size;
};

// SIZE bytes a row. Unless they are ALIGNED to a chunk, what is copied is the chunks around them.
// SPREAD pads each row to an odd number of chunks, which spreads rows over the banks.
template <int SIZE, bool ALIGNED, bool SPREAD> struct Staging {
    static constexpr int CHUNKS = divide_up(SIZE + (ALIGNED ? 0 : CHUNK - 2), CHUNK);
    static constexpr int PITCH = (CHUNKS | SPREAD) * CHUNK;

    // How far into its first chunk a row lies.
    static DEVICE int skew(const u8* row) { return ALIGNED ? 0 : u32(u64(row)) % CHUNK; }

    // At most STAGED_ROWS of the rows. Where fewer than SIZE bytes are `left` in a row, zeros follow.
    // Nothing outside the tensor is read.
    template <class Stride>
    static DEVICE void copy(CopyQueue& queue, u8* to, const u8* from, Stride stride, int rows, int left, Extent tensor) {
        rows = least(rows, STAGED_ROWS);
        if (rows <= 0) return;
        const i64 first = from - tensor.start, last = first + u64(u32(rows - 1)) * stride;
        if (left < SIZE || (!ALIGNED && (first < CHUNK || last + CHUNKS * CHUNK > tensor.size))) {
            return copy_with_care(queue, to, from, stride, rows, left, tensor);
        }
        // A team of lanes takes a row, so that no sector is asked for twice.
        constexpr int TEAM = least(CHUNKS, WARP), TEAMS = WARP / TEAM;
        static_assert(CHUNKS % TEAM == 0);
        const u32 team = TEAM == WARP ? 0 : u32(lane_index()) / TEAM, chunk = (lane_index() - team * TEAM) * CHUNK;
        const int rows_left = team < TEAMS ? rows - team : 0;
        to += team * PITCH + chunk;
        from += u64(team) * stride + chunk;
        UNROLL for (int row = 0; row < STAGED_ROWS; row += TEAMS, from += u64(TEAMS) * stride) {
            UNROLL for (int across = 0; across < CHUNKS * CHUNK; across += TEAM * CHUNK) {
                if (row < rows_left) queue.start(to + row * PITCH + across, from - skew(from) + across);
            }
        }
    }

    static DEVICE void copy_with_care(CopyQueue& queue, u8* to, const u8* from, i64 stride, int rows, int left, Extent tensor) {
        NO_UNROLL for (u32 index = lane_index(); index < rows * CHUNKS; index += WARP) {
            const int row = index / CHUNKS, chunk = index % CHUNKS * CHUNK;
            const u8* start = from + row * stride;
            const int offset = chunk - skew(start), size = greatest(0, least(CHUNK, left - offset));
            u8* target = to + row * PITCH + chunk;
            const i64 place = start + offset - tensor.start;
            if (size > 0 && place >= 0 && place + CHUNK <= tensor.size) queue.start(target, start + offset, size);
            else copy_part(target, start + offset, -least<i64>(place, 0), size);
        }
    }
};

}  // namespace kernspec
