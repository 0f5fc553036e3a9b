/* Codes a picture of soft shapes with some noise, and decodes it. */
#include "common.h"

#include <jpeglib.h>

enum { MOST_WIDTH = 200, MOST_HEIGHT = 120 };

static unsigned char picture[MOST_HEIGHT][3 * MOST_WIDTH];

static void run(void) {
    int width = is_training ? 128 : MOST_WIDTH, height = is_training ? 64 : MOST_HEIGHT;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < 3 * width; x++) picture[y][x] = 120 + 100 * sinf(x / 3 * y / (300.0f + x % 3 * 90)) + next() % 12;

    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    struct jpeg_decompress_struct decoder = {.err = &errors};
    unsigned char *packed = NULL;
    unsigned long size = 0;
    job_start();
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &packed, &size);
    encoder.image_width = width, encoder.image_height = height;
    encoder.input_components = 3, encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, is_training ? 85 : 75, TRUE);
    jpeg_start_compress(&encoder, TRUE);
    for (int y = 0; y < height; y++) jpeg_write_scanlines(&encoder, &(JSAMPROW){picture[y]}, 1);
    jpeg_finish_compress(&encoder);

    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, packed, size);
    jpeg_read_header(&decoder, TRUE);
    jpeg_start_decompress(&decoder);
    for (int y = 0; y < height; y++) jpeg_read_scanlines(&decoder, &(JSAMPROW){picture[y]}, 1);
    jpeg_finish_decompress(&decoder);
    job_end();
    add_to_checksum(packed, size);
    add_to_checksum(picture, sizeof picture);
}
