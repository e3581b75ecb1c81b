/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The rate of one library by itself on packets of one size: the yardstick for Weft's seals.
 *
 *   alone crc|openssl|ipsec-mb BYTES SECONDS
 */
#include <err.h>
#include <isa-l/crc.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WF_HAS_IPSEC_MB
#include <intel-ipsec-mb.h>
#endif

enum {
	MAX_BYTES = 9216,
	HEADER_BYTES = 28,
	TAG_BYTES = 16,
	PACKETS_PER_READING = 1000,
};

static _Alignas(64) uint8_t packet[MAX_BYTES];
static _Alignas(64) uint8_t sealed[MAX_BYTES];
static const uint8_t key[16];
static uint8_t nonce[12];
static uint8_t tag[TAG_BYTES];
static EVP_CIPHER_CTX *context;

static void crc(int bytes)
{
	tag[0] = (uint8_t)crc32_iscsi(packet, bytes, nonce[0]);
}

static void openssl(int bytes)
{
	int done;

	if (!EVP_EncryptInit_ex(context, NULL, NULL, NULL, nonce) ||
	    !EVP_EncryptUpdate(context, NULL, &done, packet, HEADER_BYTES) ||
	    !EVP_EncryptUpdate(context, sealed, &done, packet, bytes) ||
	    !EVP_EncryptFinal_ex(context, tag, &done) ||
	    EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, tag) <= 0)
		errx(EXIT_FAILURE, "OpenSSL failed");
}

#ifdef WF_HAS_IPSEC_MB
static IMB_MGR *manager;
static struct gcm_key_data expanded;

static void ipsec_mb(int bytes)
{
	struct gcm_context_data state;

	IMB_AES128_GCM_ENC(manager, &expanded, &state, sealed, packet, (uint64_t)bytes, nonce,
			   packet, HEADER_BYTES, tag, TAG_BYTES);
}
#endif

typedef void seal_function(int bytes);

static seal_function *prepare(const char *name)
{
	if (strcmp(name, "crc") == 0)
		return crc;
#ifdef WF_HAS_IPSEC_MB
	if (strcmp(name, "ipsec-mb") == 0 && (manager = alloc_mb_mgr(0)) != NULL) {
		init_mb_mgr_auto(manager, NULL);
		IMB_AES128_GCM_PRE(manager, key, &expanded);
		return ipsec_mb;
	}
#endif
	context = EVP_CIPHER_CTX_new();
	if (strcmp(name, "openssl") != 0 || context == NULL ||
	    !EVP_EncryptInit_ex(context, EVP_aes_128_gcm(), NULL, key, NULL))
		errx(2, "this build can't time \"%s\"", name);
	return openssl;
}

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	const long bytes = argc == 4 ? strtol(argv[2], NULL, 10) : 0;

	if (bytes < HEADER_BYTES || bytes > MAX_BYTES)
		errx(2, "usage: alone crc|openssl|ipsec-mb BYTES SECONDS");

	seal_function *seal = prepare(argv[1]);
	const double seconds = strtod(argv[3], NULL);
	const double start_s = now_s();
	uint64_t packets = 0;

	do
		for (int i = 0; i < PACKETS_PER_READING; i++, packets++) {
			memcpy(nonce, &packets, sizeof(packets));
			seal((int)bytes);
		}
	while (now_s() - start_s < seconds);
	printf("{\"gbps\": %.3f}\n", (double)packets * (double)bytes * 8e-9 / (now_s() - start_s));
	return EXIT_SUCCESS;
}
