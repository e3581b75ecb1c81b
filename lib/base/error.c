/* SPDX-License-Identifier: BSD-3-Clause */

/* The words that go with a failed control call. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/line.h"
#include "weft.h"
#include "weft_driver.h"

static _Thread_local char last_error[512];

int weft_fail(int error, const char *format, ...)
{
	/* An argument may be the previous text. */
	char text[sizeof(last_error)] = "";
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* It quotes what users typed, and must stay one line in their logs. */
	wf_make_one_line(text);
	memcpy(last_error, text, sizeof(text));
	return error;
}

const char *weft_last_error(void)
{
	return last_error;
}
