// The contract of a conversion: it writes each of the values that it is told of.
#pragma once

extern "C" {

void kernspec_converts(const void *from, void *to, uint64_t values) {
    report("conversion", "a copy as f16", from, to, values * 2);
}

void kernspec_widens(const void *from, void *to, uint64_t values) {
    report("conversion", "a copy as f32", from, to, values * 4);
}

void kernspec_converts_rows(const void *from, void *to, uint64_t rows, uint64_t length) {
    kernspec_converts(from, to, rows * length);
}

void kernspec_widens_rows(const void *from, void *to, uint64_t rows, uint64_t length) {
    kernspec_widens(from, to, rows * length);
}

void kernspec_converts_strided(const void *from, void *to, uint64_t ne0, uint64_t ne1,
                               uint64_t ne2, uint64_t ne3) {
    kernspec_converts(from, to, ne0 * ne1 * ne2 * ne3);
}

void kernspec_widens_strided(const void *from, void *to, uint64_t ne0, uint64_t ne1, uint64_t ne2,
                             uint64_t ne3) {
    kernspec_widens(from, to, ne0 * ne1 * ne2 * ne3);
}

void kernspec_converted() { report("converted", nullptr); }

void kernspec_unannounced() {
    report("gap", "a conversion with unknown parameters, or in another file than their table");
    kernspec_stop();
}

}
