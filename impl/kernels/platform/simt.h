// What a kernel that was compiled for the CPU shares with the scheduler that runs its threads.
#pragma once

extern "C" {

constexpr int SIMT_LARGEST_EXCHANGE = 128;  // bytes a lane

struct SimtThread {
    int thread[3], block[3], threads[3], blocks[3];
    int lane;
    unsigned char* dynamic_shared;
};

extern SimtThread simt;  // the thread that is running

// `line` tells one barrier from another.
void simt_sync_block(int line);
// Where this warp's next exchange keeps its lanes' values. Two such places take turns.
void* simt_exchange_slots();
// Returns when every lane has called it. `kind` tells one sort of collective from another.
void simt_sync_warp(int kind);
// Ends the launch with an error.
[[noreturn]] void simt_fail(const char* message);

}
