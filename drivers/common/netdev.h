/* SPDX-License-Identifier: BSD-3-Clause */

/* The attributes of one of the kernel's network interfaces. Any thread. */
#ifndef WEFT_DRIVERS_NETDEV_H
#define WEFT_DRIVERS_NETDEV_H

#include "weft.h"

/* 0 if it is unknown. */
uint32_t weft_netdev_mtu(const char *interface);

/* Fill in all that is known of its link but the protocols. One that is gone is down. */
void weft_netdev_describe_link(const char *interface, struct weft_link_info *link);

/* Fill in what is known of its hardware and its bus. */
void weft_netdev_describe_hardware(const char *interface, struct weft_device_info *info);

#endif
