/* SPDX-License-Identifier: BSD-3-Clause */

/* Telling the application why something failed. */
#include <stdio.h>

#include "provider.h"

void wfi_complain(const char *words)
{
	if (fi_log_enabled(&wfi_provider, FI_LOG_WARN, FI_LOG_CORE))
		FI_WARN(&wfi_provider, FI_LOG_CORE, "%s\n", words);
	else
		fprintf(stderr, "weft: error: %s\n", words);
}

int wfi_explain(int error)
{
	if (error < 0)
		FI_WARN(&wfi_provider, FI_LOG_EP_CTRL, "%s\n", weft_last_error());
	return error;
}

void wfi_error_data(void *data, size_t bytes, void **to, size_t *to_bytes)
{
	if (*to_bytes == 0 || *to == NULL) {
		*to = bytes != 0 ? data : NULL;
		*to_bytes = bytes;
	} else {
		*to_bytes = MIN(*to_bytes, bytes);
		/* An entry that is used again still points at the queue's own copy. */
		memmove(*to, data, *to_bytes);
	}
}

const char *wfi_error_words(const char *words, char *buffer, size_t bytes)
{
	if (buffer == NULL || bytes == 0)
		return words;
	snprintf(buffer, bytes, "%s", words);
	return buffer;
}
