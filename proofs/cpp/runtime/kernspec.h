// What a harness and the model of the runtime can ask of kernspec.
// The symbolic executor implements these in Python, and native replay in native/driver.cpp.
#pragma once
#include <stdint.h>

extern "C" {
int64_t kernspec_input(const char *name);
// The text of an environment variable, or null.
char *kernspec_environment(const char *name);
// The address of a device buffer. The same key gives the same address.
int64_t kernspec_region(const void *key);
// How often this has been called with the key before.
uint64_t kernspec_count(const void *key);
// Calls the recorder's method `on_<what>`. Every number is 64 bits wide.
void kernspec_report(const char *what, const char *text, int64_t count, ...);
[[noreturn]] void kernspec_stop();

// A device buffer, which `owner` holds until it is released.
void *kernspec_reserve(const void *owner, uint64_t size);

[[noreturn]] void kernspec_abort();
[[noreturn]] void kernspec_null_call();
// While it is set, the environment reads as empty and each variable asked for is reported.
extern bool kernspec_ignoring_environment;
// The name of a variable that reads as 1, or null.
extern const char *kernspec_switched_on;
}

namespace kernspec {

constexpr uint32_t NUDGE = 1 << 30;  // to a value that was cut: as near to the lost bits as keeps the sign

template <typename... Numbers>
__attribute__((always_inline)) inline void report(const char *what, const char *text,
                                                  Numbers... numbers) {
    kernspec_report(what, text, sizeof...(numbers), (int64_t) numbers...);
}

// Leaves out the inputs for which the condition is false.
inline void require(bool condition, const char *reason) {
    if (!condition) {
        report("excluded", reason);
        kernspec_stop();
    }
}

inline float real_input(const char *name) {
    return __builtin_bit_cast(float, (uint32_t) kernspec_input(name));
}

}
