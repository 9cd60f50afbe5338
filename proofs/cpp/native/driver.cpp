// Serves replays. Each line of input is one run, "name=value name=value ...", in a forked child.
// A run prints its reports, one a line: what, text, call stack and numbers, separated by tabs.
// The server then prints "end" with the child's wait status.
#include "kernspec.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" __attribute__((weak)) void kernspec_before_fault() {}

namespace {

constexpr unsigned SECONDS_A_RUN = 10, MOST_CUTS = 16;
constexpr int64_t FIRST_REGION = int64_t(1) << 60, REGION_SIZE = int64_t(1) << 52;

char request[1 << 16];

char output[1 << 16];
size_t output_size = 0;
int64_t stack[1 << 16];
char signal_stack[1 << 16];
const void *region_keys[256];
uint64_t counts[256];
int64_t cut_count;

void flush() {
    for (size_t done = 0; done < output_size;) {
        const ssize_t written = write(1, output + done, output_size - done);
        if (written <= 0) {
            _exit(1);
        }
        done += written;
    }
    output_size = 0;
}

template <typename... Values> void print(const char *format, Values... values) {
    if (output_size > sizeof output - 4096) {
        flush();
    }
    output_size += snprintf(output + output_size, 4096, format, values...);
}

const char *value_of(const char *name) {
    const size_t length = strlen(name);
    for (const char *at = request; *at; at++) {
        if (at[0] == ' ' && at[1] == name[0] && !strncmp(at + 1, name, length) &&
            at[1 + length] == '=') {
            return at + length + 2;
        }
    }
    return nullptr;
}

[[noreturn]] void fault(const char *what, const char *text) {
    kernspec_before_fault();
    kernspec::report(what, text);
    kernspec_stop();
}

}

extern "C" {

// Instrumented code writes the number of each call's source location here.
int64_t *kernspec_bottom = stack, *kernspec_top = stack;
int kernspec_reports_left = 1500;  // a host loop may launch billions of kernels
extern void (*__start_kernspec_constructors[])() __attribute__((visibility("hidden")));
extern void (*__stop_kernspec_constructors[])() __attribute__((visibility("hidden")));
__attribute__((used, section("kernspec_constructors"))) void (*kernspec_first)() = [] {};
void kernspec_main();

int64_t kernspec_input(const char *name) {
    const char *value = value_of(name);
    return value ? strtoll(value, nullptr, 10) : 0;
}

char *kernspec_environment(const char *name) {
    char key[256];
    snprintf(key, sizeof key, "$%s", name);
    kernspec::report("variable", name);
    if (!kernspec_input(key)) {
        return nullptr;
    }
    char *text = (char *) calloc(64, 1);
    for (int at = 0; at < 63; at++) {
        snprintf(key, sizeof key, "$%s[%d]", name, at);
        text[at] = kernspec_input(key);
    }
    return text;
}

int64_t kernspec_region(const void *key) {
    for (int index = 0; index < 256; index++) {
        if (!region_keys[index] || region_keys[index] == key) {
            region_keys[index] = key;
            return FIRST_REGION + index * REGION_SIZE;
        }
    }
    fault("gap", "too many device buffers");
}

uint64_t kernspec_count(const void *key) {
    return counts[(kernspec_region(key) - FIRST_REGION) / REGION_SIZE]++;
}

void kernspec_report(const char *what, const char *text, int64_t count, ...) {
    if (--kernspec_reports_left == 0) {
        fault("long", nullptr);
    }
    print("%s\t%.2000s\t", what, text ? text : "");
    for (const int64_t *frame = kernspec_bottom; frame < kernspec_top; frame++) {
        print("%ld ", *frame);
    }
    print("%s", "\t");
    va_list numbers;
    va_start(numbers, count);
    while (count--) {
        print("%ld ", va_arg(numbers, int64_t));
    }
    va_end(numbers);
    print("%s", "\n");
}

void kernspec_stop() {
    flush();
    _exit(0);
}

// Each argument of a launch starts at a multiple of eight bytes.
void kernspec_arguments(const int64_t *words, int64_t count) {
    print("%s", "words\t\t\t");
    while (count--) {
        print("%ld ", *words++);
    }
    print("%s", "\n");
}

void kernspec_missing(const char *symbol) { fault("missing", symbol); }

void kernspec_callable(const void *callee) {
    if (!callee) {
        kernspec_null_call();
    }
}

__attribute__((weak)) int kernspec_divided_by_zero() { fault("abort", "divides by zero"); }
__attribute__((weak)) void kernspec_overflowed() { fault("overflow", nullptr); }

// The input `nudged` says which of the first few, from 1, is to give another value.
__attribute__((weak)) uint32_t kernspec_cut(int64_t whole) {
    if (++cut_count <= MOST_CUTS) kernspec::report("cut", nullptr, whole);
    return whole ^ (cut_count == kernspec_input("nudged") ? kernspec::NUDGE : 0);
}

int32_t kernspec_narrow(int64_t whole) {
    return whole == int32_t(whole) || whole == uint32_t(whole) ? whole : kernspec_cut(whole);
}

// Unsigned, though either factor may be a negative int that was converted.
uint32_t kernspec_multiply(uint32_t a, uint32_t b) {
    const uint64_t whole = uint64_t(a) * b;
    return whole == a * b || int64_t(int32_t(a)) * int32_t(b) == int32_t(a * b) ? a * b : kernspec_cut(whole);
}

#define CHECKED(name, bits)                                                        \
    int##bits##_t kernspec_##name##_i##bits(int##bits##_t a, int##bits##_t b) {    \
        if (__builtin_##name##_overflow(a, b, &a)) kernspec_overflowed();          \
        return a;                                                                  \
    }
#define DIVISION(name, operation, bits)                                            \
    int##bits##_t kernspec_s##name##_i##bits(int##bits##_t a, int##bits##_t b) {   \
        if (b == 0) return kernspec_divided_by_zero();                             \
        if (b == -1 && a == INT##bits##_MIN) kernspec_overflowed(), b = 1;         \
        return a operation b;                                                      \
    }                                                                              \
    uint##bits##_t kernspec_u##name##_i##bits(uint##bits##_t a, uint##bits##_t b) { \
        if (b == 0) return kernspec_divided_by_zero();                             \
        return a operation b;                                                      \
    }
#define ARITHMETIC(bits) \
    CHECKED(add, bits) CHECKED(sub, bits) CHECKED(mul, bits) DIVISION(div, /, bits) DIVISION(rem, %, bits)
ARITHMETIC(32)
ARITHMETIC(64)

void kernspec_serve() {
    const stack_t spare = {signal_stack, 0, sizeof signal_stack};
    sigaltstack(&spare, nullptr);
    struct sigaction on_crash = {};
    on_crash.sa_handler = [](int) { fault("crash", nullptr); };
    on_crash.sa_flags = SA_ONSTACK;
    for (;;) {
        size_t size = 0;
        while (size == 0 || request[size - 1] != '\n') {
            const ssize_t got = read(0, request + size, sizeof request - 1 - size);
            if (got <= 0) {
                return;
            }
            size += got;
        }
        request[size] = 0;
        int status = 0;
        const pid_t child = fork();
        if (child == 0) {
            sigaction(SIGSEGV, &on_crash, nullptr);
            alarm(SECONDS_A_RUN);
            for (auto at = __start_kernspec_constructors; at < __stop_kernspec_constructors; at++) {
                (*at)();
            }
            kernspec_main();
            kernspec_stop();
        }
        if (child < 0 || waitpid(child, &status, 0) < 0) {
            status = -1;
        }
        print("\nend %d\n", status);
        flush();
    }
}

}
