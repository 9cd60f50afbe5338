// The parts of the C and C++ libraries that dispatch code calls, in a form that can be executed
// symbolically. A function that is not here is a gap in the trace, never a guess.
#include "kernspec.h"

#include <chrono>
#include <condition_variable>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <string>
#include <unordered_map>

template class std::basic_string<char>;
template std::string std::operator+<char, std::char_traits<char>, std::allocator<char>>(
    const char *, const std::string &);

bool kernspec_ignoring_environment = false;

namespace {

// Written without moving pointers, so that text from the environment stays cheap to follow.
uint64_t parse_integer(const char *text, char **end, int base) {
    uint64_t value = 0;
    int64_t used = 0;
    bool started = false, negative = false, prefix_allowed = base == 0 || base == 16;
    for (int64_t at = 0;; at++) {
        const char letter = text[at];
        const char lower = letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
        const int digit = lower >= '0' && lower <= '9'   ? lower - '0'
                          : lower >= 'a' && lower <= 'z' ? lower - 'a' + 10
                                                         : 99;
        if (!started && (letter == ' ' || (letter >= '\t' && letter <= '\r'))) {
            continue;
        }
        if (!started && (letter == '+' || letter == '-')) {
            negative = letter == '-';
        } else if (prefix_allowed && used > 0 && lower == 'x') {
            base = 16;
            prefix_allowed = false;
        } else {
            if (base == 0) {
                base = digit == 0 ? 8 : 10;
            }
            if (digit >= base) {
                break;
            }
            prefix_allowed = prefix_allowed && used == 0 && digit == 0;
            value = value * base + digit;
            used = at + 1;
        }
        started = true;
    }
    if (end) {
        *end = (char *) text + used;
    }
    return negative ? -value : value;
}

}

extern "C" {

void kernspec_abort() {
    kernspec::report("abort", "aborts");
    kernspec_stop();
}

void kernspec_null_call() {
    kernspec::report("abort", "calls a null pointer");
    kernspec_stop();
}

void kernspec_nothing() {}

void abort() { kernspec_abort(); }
void exit(int) { kernspec_abort(); }
void __assert_fail(const char *, const char *, int, const char *) { kernspec_abort(); }
void __cxa_pure_virtual() { kernspec_abort(); }
int __cxa_atexit(void (*)(void *), void *, void *) { return 0; }

char *getenv(const char *name) {
    if (kernspec_ignoring_environment) {
        kernspec::report("ignored_variable", name);
        return nullptr;
    }
    return kernspec_environment(name);
}

// Optional libraries are absent.
void *dlopen(const char *, int) { return nullptr; }
int dlclose(void *) { return 0; }

int printf(const char *, ...) { return 0; }
int fprintf(FILE *, const char *, ...) { return 0; }
int vfprintf(FILE *, const char *, va_list) { return 0; }
int fputs(const char *, FILE *) { return 0; }
int puts(const char *) { return 0; }
int fflush(FILE *) { return 0; }

void free(void *) {}

void *calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) {
        length++;
    }
    return length;
}

int strncmp(const char *left, const char *right, size_t most) {
    for (size_t at = 0; at < most; at++) {
        if (left[at] != right[at]) {
            return (unsigned char) left[at] - (unsigned char) right[at];
        }
        if (!left[at] || !right[at]) {
            break;
        }
    }
    return 0;
}

int strcmp(const char *left, const char *right) { return strncmp(left, right, SIZE_MAX); }

int memcmp(const void *left, const void *right, size_t size) {
    for (size_t at = 0; at < size; at++) {
        if (int difference = ((const uint8_t *) left)[at] - ((const uint8_t *) right)[at]) {
            return difference;
        }
    }
    return 0;
}

void *kernspec_memchr(const void *bytes, int wanted, size_t size) __asm__("memchr");
void *kernspec_memchr(const void *bytes, int wanted, size_t size) {
    for (size_t at = 0; at < size; at++) {
        if (((const uint8_t *) bytes)[at] == (uint8_t) wanted) {
            return (char *) bytes + at;
        }
    }
    return nullptr;
}

char *kernspec_strstr(const char *text, const char *wanted) __asm__("strstr");
char *kernspec_strstr(const char *text, const char *wanted) {
    for (size_t at = 0;; at++) {
        if (strncmp(text + at, wanted, strlen(wanted)) == 0) {
            return (char *) text + at;
        }
        if (!text[at]) {
            return nullptr;
        }
    }
}

int tolower(int letter) { return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter; }
int abs(int value) { return value < 0 ? -value : value; }
int atoi(const char *text) { return parse_integer(text, nullptr, 10); }
long atol(const char *text) { return parse_integer(text, nullptr, 10); }
long long atoll(const char *text) { return parse_integer(text, nullptr, 10); }
long strtol(const char *text, char **end, int base) { return parse_integer(text, end, base); }
long long strtoll(const char *text, char **end, int base) { return parse_integer(text, end, base); }
unsigned long strtoul(const char *text, char **end, int base) {
    return parse_integer(text, end, base);
}
unsigned long long strtoull(const char *text, char **end, int base) {
    return parse_integer(text, end, base);
}

}

void *operator new(size_t size) { return malloc(size); }
void *operator new[](size_t size) { return malloc(size); }
void operator delete(void *) noexcept {}
void operator delete[](void *) noexcept {}
void operator delete(void *, size_t) noexcept {}
void operator delete[](void *, size_t) noexcept {}

namespace std {
inline namespace __1 {

void __libcpp_verbose_abort(const char *, ...) noexcept { kernspec_abort(); }

// The host code is followed as one thread.
void mutex::lock() {}
void mutex::unlock() noexcept {}

void __call_once(volatile once_flag::_State_type &state, void *argument, void (*once)(void *)) {
    if (state == once_flag::_Unset) {
        once(argument);
        state = once_flag::_Complete;
    }
}

size_t __next_prime(size_t least) {
    for (size_t candidate = least < 2 ? 2 : least;; candidate++) {
        size_t factor = 2;
        while (factor * factor <= candidate && candidate % factor) {
            factor++;
        }
        if (factor * factor > candidate) {
            return candidate;
        }
    }
}

string to_string(int value) {
    char digits[16];
    snprintf(digits, sizeof digits, "%d", value);
    return digits;
}

}
}
