/* Loop nests whose sizes are known only at run time. */
#include "subject.h"

#define SIDE (n % 23)
#define TAPS (n % 13)
#define WINDOW (2 + n % 3)

KERNEL(filter, float, n, n + TAPS, TAPS) {
    long taps = TAPS;
    for (long i = 0; i < n; i++) {
        float sum = 0;
        for (long j = 0; j < taps; j++) sum += a[i + j] * b[j];
        out[i] = sum;
    }
    return 0;
}

KERNEL(columns, float, SIDE, SIDE * SIDE, SIDE) {
    long side = SIDE;
    for (long i = 0; i < side; i++)
        for (long j = 0; j < side; j++) out[i] += a[j * side + i] * b[j];
    return 0;
}

KERNEL(window, float, SIDE * SIDE, SIDE * SIDE, WINDOW * WINDOW) {
    int side = SIDE, window = WINDOW;
    for (int y = 0; y + window <= side; y++)
        for (int x = 0; x + window <= side; x++) {
            float sum = 0;
            for (int i = 0; i < window; i++)
                for (int j = 0; j < window; j++) sum += a[(y + i) * side + x + j] * b[i * window + j];
            out[y * side + x] = sum;
        }
    return 0;
}

KERNEL(state_in_memory, float, n + 2, n, 3) {
    float *state = out + n;
    for (long i = 0; i < n; i++) {
        float y = b[0] * a[i] + state[0];
        state[0] = b[1] * a[i] + state[1];
        state[1] = b[2] * y;
        out[i] = y;
    }
    return 0;
}

/* Each row needs the one before. */
KERNEL(running_rows, float, SIDE + 1, SIDE * SIDE, 0) {
    long side = SIDE;
    for (long i = 0; i < side; i++) {
        float sum = out[i];
        for (long j = 0; j < side; j++) sum += a[i * side + j];
        out[i + 1] = sum;
    }
    return 0;
}

KERNEL(delay_line, float, n, n + TAPS, n + TAPS) {
    long taps = TAPS + 1;
    float *newest = b + taps - 1;
    for (long i = 0; i < n; i++) {
        float sum = 0;
        newest[i] = a[i];
        long j = 0;
        do sum += b[i + j] * a[j];
        while (++j < taps);
        out[i] = sum;
    }
    return 0;
}

KERNEL(transposed, float, SIDE * SIDE, SIDE * SIDE, 0) {
    long side = SIDE;
    for (long i = 0; i < side; i++)
        for (long j = 0; j < side; j++) out[j * side + i] = a[i * side + j];
    return 0;
}

/* The count of the inner loop is the same for each `i` only at some `n`. */
KERNEL(butterflies, float, n, 0, n) {
    long half = 1 << n % 5;
    for (long i = 0; i < half; i++)
        for (long j = i; j + half < n; j += 2 * half) {
            float *p = out + j, product = p[half] * b[i];
            p[half] = p[0] - product;
            p[0] += product;
        }
    return 0;
}
