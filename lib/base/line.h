/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping text that quotes users or peers to one harmless line. */
#ifndef WF_LINE_H
#define WF_LINE_H

static inline void wf_make_one_line(char *text)
{
	for (; *text != '\0'; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			*text = '?';
}

#endif
