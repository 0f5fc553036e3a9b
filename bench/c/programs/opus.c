/* Codes speech and music, and decodes them. */
#include <opus.h>

#include "common.h"

enum { MOST_FRAMES = 5, MOST_SAMPLES = 960 * 2, MOST_BYTES = 1500 };

static short speech[MOST_FRAMES * MOST_SAMPLES], music[MOST_FRAMES * MOST_SAMPLES];

static void code(short *sound, int frames, int rate, int channels, int application, int bits) {
    unsigned char packet[MOST_BYTES];
    int length = rate / 50, error;
    OpusEncoder *encoder = opus_encoder_create(rate, channels, application, &error);
    OpusDecoder *decoder = opus_decoder_create(rate, channels, &error);
    opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bits));
    for (short *frame = sound; frames--; frame += length * channels) {
        int size = opus_encode(encoder, frame, length, packet, MOST_BYTES);
        if (opus_decode(decoder, packet, size, frame, length, 0) != length) exit(1);
    }
}

static void run(void) {
    int frames = is_training ? 3 : MOST_FRAMES;
    make_sound(speech, frames * 320, 16000, 1);
    make_sound(music, frames * 960, 48000, 2);
    job_start();
    code(speech, frames, 16000, 1, OPUS_APPLICATION_VOIP, is_training ? 20000 : 16000);
    code(music, frames, 48000, 2, OPUS_APPLICATION_AUDIO, is_training ? 96000 : 128000);
    job_end();
    add_to_checksum(speech, sizeof speech);
    add_to_checksum(music, sizeof music);
}
