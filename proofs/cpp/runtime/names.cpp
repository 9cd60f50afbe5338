// The standard streams, and C string functions that take the names of devices apart.
#include <stddef.h>

extern "C" {

void *stdout, *stderr;

char *strcpy(char *to, const char *from) {
    for (size_t at = 0; (to[at] = from[at]); at++) {
    }
    return to;
}

size_t strcspn(const char *text, const char *stops) {
    for (size_t at = 0;; at++) {
        for (size_t stop = 0;; stop++) {
            if (text[at] == stops[stop]) {
                return at;
            }
            if (!stops[stop]) {
                break;
            }
        }
    }
}

}
