/* Marked loop nests, and a `main` that runs each on many sizes, strides and overlaps. `JAM` is the mark. */
int printf(const char *, ...);

#define NEST(name) __attribute__((noinline)) long name(int *out, int *a, int *b, int rows, int columns, int stride)

NEST(matrix_vector) {
    JAM for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) out[i] += a[i * stride + j] * b[j];
    return 0;
}

NEST(matrix_product) {
    for (int i = 0; i < rows; i++) {
        JAM for (int j = 0; j < columns; j++) {
            float sum = 0;
            for (int k = 0; k < rows; k++) sum += (a[i * stride + k] & 255) * 0.37f * (b[k * stride + j] & 255);
            out[i * stride + j] = sum;
        }
    }
    return 0;
}

/* The counter and the last sum are used after the nest. */
NEST(fir) {
    int i, sum = -1;
    JAM for (i = 0; i < rows; i++) {
        sum = 0;
        for (int k = 0; k < columns; k++) sum += a[i + k] * b[k];
        out[i] = sum;
    }
    return 1000L * sum + i;
}

NEST(window) {
    JAM for (int y = 0; y + columns <= rows; y++) {
        int sum = 0;
        for (int i = 0; i < columns; i++)
            for (int j = 0; j < columns; j++) sum += a[(y + i) * stride + j] * b[i * columns + j];
        out[y] = sum;
    }
    return 0;
}

NEST(triangle) {
    JAM for (int i = 0; i < rows; i++) {
        out[i] = b[i];
        for (int j = 0; j <= i; j++) out[i] -= a[i * stride + j] * b[j];
    }
    return 0;
}

/* A division that may trap, and a store that data decide on. */
NEST(guarded_division) {
    JAM for (int i = 0; i < rows; i++) {
        int sum = 0;
        for (int j = 0; j < columns; j++)
            if (b[j] & 3) sum += (a[i * stride + j] & 0xffff) / (b[j] & 3);
        if (sum & 1) out[i] = sum;
    }
    return 0;
}

NEST(pointers) {
    int *end = out + rows;
    JAM for (; out != end; out++, a += stride) {
        int sum = 0;
        for (int j = 0; j < columns; j++) sum += a[j] ^ b[j];
        *out = sum;
    }
    return end - a;
}

static int memory[4096];

int main(void) {
    long (*const nests[])(int *, int *, int *, int, int, int) = {
        matrix_vector, matrix_product, fir, window, triangle, guarded_division, pointers,
    };
    static const int places[][3] = {{500, 1500, 2500}, {500, 500, 2500}, {503, 1500, 500}, {500, 520, 490}};
    static const int strides[] = {17, 0, 3, -16};
    for (unsigned nest = 0; nest < sizeof nests / sizeof *nests; nest++) {
        unsigned long hash = 0;
        for (int call = 0; call < 14 * 4 * 4 * 4; call++) {
            const int *place = places[call % 4];
            for (int i = 0; i < 3000; i++) memory[i] = (i * 40503 + call) % 1009 - 300;
            int rows = call / 64, columns = call / 16 % 4 * 3, stride = strides[call / 4 % 4];
            hash += nests[nest](memory + place[0], memory + place[1], memory + place[2], rows, columns, stride);
            for (int i = 0; i < 1000; i++) hash = hash * 31 + memory[i];
        }
        printf("%u %lx\n", nest, hash);
    }
}
