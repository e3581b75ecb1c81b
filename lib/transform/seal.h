/* SPDX-License-Identifier: BSD-3-Clause */

/* The step that each transmission takes last and each arrival first: its CRC32C. */
#ifndef WF_SEAL_H
#define WF_SEAL_H

#include <stdbool.h>

#include "weft_driver.h"

/* Fill in the check of a packet that is otherwise complete. */
void wf_seal(const struct weft_tx_packet *packet);

/* Is the packet, which is at least a header long, as it was sealed? */
bool wf_seal_holds(const struct weft_rx_packet *packet);

#endif
