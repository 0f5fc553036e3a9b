/* One power of a key exchange with a modulus of 2,048 bits and a secret of 256. */
#include <mbedtls/bignum.h>

#include "common.h"

enum { MODULUS_BYTES = 256, SECRET_BYTES = 32 };

static void run(void) {
    static unsigned char base[MODULUS_BYTES], secret[SECRET_BYTES], modulus[MODULUS_BYTES];
    for (int i = 0; i < MODULUS_BYTES; i++) base[i] = next(), secret[i % SECRET_BYTES] = next(), modulus[i] = next();
    modulus[MODULUS_BYTES - 1] |= 1;

    mbedtls_mpi numbers[4];
    for (int i = 0; i < 4; i++) mbedtls_mpi_init(&numbers[i]);
    mbedtls_mpi_read_binary(&numbers[0], base, sizeof base);
    mbedtls_mpi_read_binary(&numbers[1], secret, sizeof secret);
    mbedtls_mpi_read_binary(&numbers[2], modulus, sizeof modulus);
    job_start();
    if (mbedtls_mpi_exp_mod(&numbers[3], &numbers[0], &numbers[1], &numbers[2], NULL)) exit(1);
    job_end();
    mbedtls_mpi_write_binary(&numbers[3], base, sizeof base);
    add_to_checksum(base, sizeof base);
}
