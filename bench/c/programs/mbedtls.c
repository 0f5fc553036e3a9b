/* A modular power, as in a key exchange, and then records through two ciphers and two hashes. */
#include <mbedtls/aes.h>
#include <mbedtls/bignum.h>
#include <mbedtls/chachapoly.h>
#include <mbedtls/sha256.h>
#include <mbedtls/sha512.h>

#include "common.h"

enum { MOST_BYTES = 1400, MODULUS_BYTES = 128 };

static unsigned char secret[3 * MODULUS_BYTES], record[MOST_BYTES], digest[64];

static void exchange(void) {
    mbedtls_mpi numbers[4];
    for (int i = 0; i < 4; i++) mbedtls_mpi_init(&numbers[i]);
    secret[3 * MODULUS_BYTES - 1] |= 1;
    for (int i = 0; i < 3; i++) mbedtls_mpi_read_binary(&numbers[i], secret + i * MODULUS_BYTES, MODULUS_BYTES);
    if (mbedtls_mpi_exp_mod(&numbers[3], &numbers[0], &numbers[1], &numbers[2], NULL)) exit(1);
    mbedtls_mpi_write_binary(&numbers[3], secret, MODULUS_BYTES);
}

static void protect(size_t bytes) {
    mbedtls_aes_context aes;
    mbedtls_chachapoly_context chacha;
    mbedtls_aes_init(&aes);
    mbedtls_aes_setkey_enc(&aes, secret, 128);
    mbedtls_aes_crypt_cbc(&aes, MBEDTLS_AES_ENCRYPT, bytes & ~15, digest, record, record);
    mbedtls_chachapoly_init(&chacha);
    mbedtls_chachapoly_setkey(&chacha, secret);
    mbedtls_chachapoly_encrypt_and_tag(&chacha, bytes, secret, digest, 13, record, record, digest + 16);
    mbedtls_sha256_ret(record, bytes, digest + 32, 0);
    mbedtls_sha512_ret(record, bytes, digest, 0);
}

static void run(void) {
    for (size_t i = 0; i < sizeof secret; i++) secret[i] = next();
    job_start();
    exchange();
    for (int i = is_training ? 12 : 30; i--;) protect(200 + next() % (MOST_BYTES - 200));
    job_end();
    add_to_checksum(record, sizeof record);
    add_to_checksum(digest, sizeof digest);
}
