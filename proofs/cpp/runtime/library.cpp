// The parts of the C and C++ libraries that dispatch code calls, in a form that can be executed
// symbolically. A function that is not here is a gap in the trace, never a guess.
#include "kernspec.h"

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <unordered_map>

template class std::basic_string<char>;
template std::string std::operator+<char, std::char_traits<char>, std::allocator<char>>(
    const char *, const std::string &);

bool kernspec_ignoring_environment = false;
const char *kernspec_switched_on = nullptr;

namespace {

// No base takes fewer digits to pass 2^63, so shorter text is spared the tests of range.
constexpr int64_t FEWEST_DIGITS_TO_OVERFLOW = 13;
int error_number = 0;
char streams[2];
// Each character of a number makes its term larger. spec/ops/vocabulary.py has the same limit.
constexpr int64_t LONGEST_NUMBER = 7;
const char *newest_variable = nullptr;

// Written without moving pointers, so that text from the environment stays cheap to follow.
uint64_t parse_integer(const char *text, char **end, int base, bool is_signed = true) {
    if (base < 0 || base == 1 || base > 36) {
        kernspec::report("gap", "a number parsed in an invalid base");
        kernspec_stop();
    }
    bool is_long = false, overflows = false;
    uint64_t value = 0;
    int64_t used = 0;
    bool started = false, negative = false, prefix_allowed = base == 0 || base == 16;
    const bool is_variable = text == newest_variable && kernspec_input("symbolic");
    for (int64_t at = 0;; at++) {
        kernspec::require(!is_variable || at <= LONGEST_NUMBER, "a variable has a long number");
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
            if (at + 1 >= FEWEST_DIGITS_TO_OVERFLOW) {
                is_long = true;
                overflows = overflows || value > (UINT64_MAX - digit) / base;
            }
            value = value * base + digit;
            used = at + 1;
        }
        started = true;
    }
    if (end) {
        *end = (char *) text + used;
    }
    if (is_long) {
        const uint64_t most = is_signed ? uint64_t(INT64_MAX) + negative : UINT64_MAX;
        if (overflows || value > most) {
            error_number = ERANGE;
            return most;
        }
    }
    return negative ? -value : value;
}

// As std::stol and its kin, whose exceptions are aborts here.
uint64_t parse_or_abort(const std::string &text, size_t *used, int base, bool is_signed) {
    char *end;
    const int earlier = error_number;
    error_number = 0;
    const uint64_t value = parse_integer(text.c_str(), &end, base, is_signed);
    if (error_number || end == text.c_str()) {
        kernspec_abort();
    }
    error_number = earlier;
    if (used) {
        *used = end - text.c_str();
    }
    return value;
}

template <typename Number> std::string printed(const char *format, Number value) {
    char digits[24];
    snprintf(digits, sizeof digits, format, value);
    return digits;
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
void _Exit(int) { kernspec_abort(); }
// Nothing unwinds, so a throw is an abort, from before its exception is constructed.
void *__cxa_allocate_exception(size_t) noexcept { kernspec_abort(); }
void __cxa_throw(void *, void *, void (*)(void *)) { kernspec_abort(); }
void __cxa_rethrow() { kernspec_abort(); }
int *__errno_location() { return &error_number; }
void __cxa_pure_virtual() { kernspec_abort(); }
int __cxa_atexit(void (*)(void *), void *, void *) { return 0; }

char *getenv(const char *name) {
    if (kernspec_switched_on && !strcmp(name, kernspec_switched_on)) {
        return (char *) "1";
    }
    if (kernspec_ignoring_environment) {
        kernspec::report("ignored_variable", name);
        return nullptr;
    }
    return (char *) (newest_variable = kernspec_environment(name));
}

// The clock stands still.
int clock_gettime(clockid_t, timespec *now) {
    *now = {1, 0};
    return 0;
}

// Optional libraries are absent.
void *dlopen(const char *, int) { return nullptr; }
int dlclose(void *) { return 0; }

// Output goes nowhere.
FILE *const stdout = (FILE *) &streams[0];
FILE *const stderr = (FILE *) &streams[1];
int printf(const char *, ...) { return 0; }
int fprintf(FILE *, const char *, ...) { return 0; }
int vfprintf(FILE *, const char *, va_list) { return 0; }
int fputs(const char *, FILE *) { return 0; }
int puts(const char *) { return 0; }
int fflush(FILE *) { return 0; }

void free(void *) {}

void *calloc(size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? nullptr : memset(malloc(bytes), 0, bytes);
}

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

char *kernspec_strchr(const char *text, int wanted) __asm__("strchr");
char *kernspec_strchr(const char *text, int wanted) {
    for (size_t at = 0;; at++) {
        if (text[at] == (char) wanted) {
            return (char *) text + at;
        }
        if (!text[at]) {
            return nullptr;
        }
    }
}

char *strcpy(char *to, const char *from) { return (char *) memcpy(to, from, strlen(from) + 1); }

size_t strcspn(const char *text, const char *stops) {
    size_t at = 0;
    while (!kernspec_strchr(stops, text[at])) {
        at++;
    }
    return at;
}

// In the C locale.
int isdigit(int letter) { return letter >= '0' && letter <= '9'; }
int isupper(int letter) { return letter >= 'A' && letter <= 'Z'; }
int islower(int letter) { return letter >= 'a' && letter <= 'z'; }
int isalpha(int letter) { return isupper(letter) || islower(letter); }
int isalnum(int letter) { return isalpha(letter) || isdigit(letter); }
int isspace(int letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }
int tolower(int letter) { return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter; }
int toupper(int letter) { return letter >= 'a' && letter <= 'z' ? letter - 32 : letter; }

int strncasecmp(const char *left, const char *right, size_t most) {
    for (size_t at = 0; at < most; at++) {
        if (int difference = tolower((uint8_t) left[at]) - tolower((uint8_t) right[at])) {
            return difference;
        }
        if (!left[at] || !right[at]) {
            break;
        }
    }
    return 0;
}

int strcasecmp(const char *left, const char *right) { return strncasecmp(left, right, SIZE_MAX); }

long labs(long value) { return value < 0 ? -value : value; }
long long llabs(long long value) { return value < 0 ? -value : value; }
int abs(int value) { return value < 0 ? -value : value; }
int atoi(const char *text) { return parse_integer(text, nullptr, 10); }
long atol(const char *text) { return parse_integer(text, nullptr, 10); }
long long atoll(const char *text) { return parse_integer(text, nullptr, 10); }
long strtol(const char *text, char **end, int base) { return parse_integer(text, end, base); }
long long strtoll(const char *text, char **end, int base) { return parse_integer(text, end, base); }
unsigned long strtoul(const char *text, char **end, int base) {
    return parse_integer(text, end, base, false);
}
unsigned long long strtoull(const char *text, char **end, int base) {
    return parse_integer(text, end, base, false);
}

}

void *operator new(size_t size) { return malloc(size); }
void *operator new[](size_t size) { return malloc(size); }
void operator delete(void *) noexcept {}
void operator delete[](void *) noexcept {}
void operator delete(void *, size_t) noexcept {}
void operator delete[](void *, size_t) noexcept {}

namespace std {

void terminate() noexcept { kernspec_abort(); }

inline namespace __1 {

void __libcpp_verbose_abort(const char *, ...) noexcept { kernspec_abort(); }

// The host code is followed as one thread.
void mutex::lock() {}
void mutex::unlock() noexcept {}

__shared_count::~__shared_count() {}
__shared_weak_count::~__shared_weak_count() {}
const void *__shared_weak_count::__get_deleter(const type_info &) const noexcept { return nullptr; }

void __shared_weak_count::__release_weak() noexcept {
    if (__shared_weak_owners_-- == 0) {
        __on_zero_shared_weak();
    }
}

size_t __hash_memory(_LIBCPP_NOESCAPE const void *bytes, size_t size) noexcept {
    return __murmur2_or_cityhash<size_t>()(bytes, size);
}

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

string to_string(int value) { return printed("%d", value); }
string to_string(long value) { return printed("%ld", value); }
string to_string(long long value) { return printed("%lld", value); }
string to_string(unsigned value) { return printed("%u", value); }
string to_string(unsigned long value) { return printed("%lu", value); }
string to_string(unsigned long long value) { return printed("%llu", value); }

long stol(const string &text, size_t *used, int base) {
    return parse_or_abort(text, used, base, true);
}
unsigned long stoul(const string &text, size_t *used, int base) {
    return parse_or_abort(text, used, base, false);
}
long long stoll(const string &text, size_t *used, int base) { return stol(text, used, base); }
unsigned long long stoull(const string &text, size_t *used, int base) {
    return stoul(text, used, base);
}

int stoi(const string &text, size_t *used, int base) {
    const long value = stol(text, used, base);
    if (value != (int) value) {
        kernspec_abort();
    }
    return value;
}

}
}
