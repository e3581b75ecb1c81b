/* SPDX-License-Identifier: BSD-3-Clause */

/**
 * @file
 * The interface between Weft and the drivers that move its datagrams.
 *
 * A driver delivers datagrams at best effort, parses addresses and describes its
 * device. It wraps weft_device and weft_queue in structs of its own, zeroed first.
 *
 * A driver that was built against this file works with later releases. The table
 * and the config start with their size and grow as the structs of weft.h do, new
 * members of the table are optional, and every other struct keeps its layout.
 */
#ifndef WEFT_DRIVER_H
#define WEFT_DRIVER_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#include "weft.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Changes only with the library's soname, when old drivers no longer work. */
#define WEFT_DRIVER_ABI 1

/** Every path must carry packets of this size. */
#define WEFT_MIN_PACKET_BYTES 1200
/** The core never sends more than this. */
#define WEFT_MAX_PACKET_BYTES 9216
/** Bytes before a sent packet's data that the driver may fill with its own headers. */
#define WEFT_HEADROOM_BYTES 96
/** Most packets in one call of send or receive. */
#define WEFT_MAX_BURST 64

/**
 * A path to a peer's engine. The core compares and hashes all of its bytes, so
 * resolve and source must give one path the same ones. It only interprets port.
 */
struct weft_address {
	uint8_t host[16];  /**< For IP, an IPv6 or IPv4-mapped address. */
	uint32_t port;     /**< Picks the engine at that host. */
	uint32_t scope;    /**< Such as the interface of a link-local address. */
	uint8_t local[16]; /**< This end, on a device with several addresses. */
};

/** Flags of a received packet. */
enum weft_packet_flags {
	/** The network marked it "congestion experienced". */
	WEFT_PACKET_CONGESTED = 1 << 0,
	/**
	 * It is the start of one that this queue sent, returned because nobody has
	 * that port. Its source is where it was going.
	 */
	WEFT_PACKET_BOUNCED = 1 << 1,
};

/** A received packet, lent to the core until the queue's next receive. */
struct weft_rx_packet {
	uint8_t *data; /**< After the link's headers. The core may change it. */
	uint16_t length_bytes;
	uint16_t flags; /**< #weft_packet_flags */
	uint32_t token; /**< The driver's, for source. */
};

/**
 * A packet to send: data, then tail. The driver is done with both when send
 * returns, unless it borrows a pinned tail.
 */
struct weft_tx_packet {
	const struct weft_address *to;
	uint8_t *data;       /**< Only its headroom may be written. */
	const uint8_t *tail; /**< Often the application's own memory. */
	uint16_t data_bytes;
	uint16_t tail_bytes;
	/**
	 * 0, or the key of a pin that holds the whole tail. Then the device may
	 * borrow the tail: read it later, but before any later packet from this
	 * queue reaches the same address, and before reclaim returns.
	 */
	uint32_t tail_key;
};

/** Memory that a device can read by itself. A driver wraps this in a struct of its own. */
struct weft_pin {
	uint32_t key; /**< The driver's, for weft_tx_packet. With 0, tails are copied. */
};

/** One engine's receive and transmit queue. One thread at a time uses it, not always the same. */
struct weft_queue {
	uint32_t port; /**< Where peers reach this queue. */
	int fd;        /**< Readable while packets wait; -1 if the core has to poll. */
	/** When receive must run even though fd is quiet, on its clock; 0 for never. */
	uint64_t deadline_ns;
};

/** Flags of a device. */
enum weft_device_flags {
	/** Packets only ever cross memory, so they need no CRC if the peer agrees. */
	WEFT_DEVICE_MEMORY_ONLY = 1 << 0,
	/** A burst costs no more if its packets differ in size, as it does with GSO. */
	WEFT_DEVICE_MIXED_SIZES = 1 << 1,
};

/** A NUMA node, by the kernel's number. All zeros means unknown. */
struct weft_numa_node {
	uint16_t known; /**< 1 if id is set. */
	uint16_t id;
};

/** An open device. The driver's open fills in all but driver; nothing changes afterwards. */
struct weft_device {
	const struct weft_driver *driver;
	char name[64];               /**< A string that would open it again. */
	struct weft_address address; /**< Of queue 0. */
	struct weft_queue **queues;  /**< As many as were asked for. */
	uint32_t flags;              /**< #weft_device_flags */
	uint32_t packet_bytes;       /**< Largest packet, from #WEFT_MIN_PACKET_BYTES up. */
	uint32_t framing_bytes;      /**< What the link adds to each packet. */
	uint32_t queue_packets;      /**< Full packets that an unpolled queue holds. */
	/** If it holds more smaller ones: their bytes, from #WEFT_MIN_PACKET_BYTES each. Else 0. */
	uint32_t queue_bytes;
	/** Delay that the host's own batching adds at full speed, which is not congestion. */
	uint32_t batching_ns;
	struct weft_numa_node numa_node; /**< Where the core puts its threads and memory. */
	/** Shortest tail that is better borrowed than copied; 0 if the device can't borrow. */
	uint32_t borrow_bytes;
	struct weft_device *lower; /**< The core's: what a layer was opened over, else NULL. */
	/** What the network must pass, for a timeout's advice. NULL: UDP to the queues' ports. */
	const char *carrier;
	uint64_t reserved[8]; /**< Zero. */
};

/** A list of devices that is being made. */
struct weft_listing;

/** Add a device of which all is unknown, for the driver to fill in; NULL if there is no memory. */
struct weft_device_info *weft_listing_add(struct weft_listing *listing);

/** Most counters that one driver has. */
#define WEFT_MAX_DRIVER_COUNTERS 32

/** What to open; see weft_context_attr. Strings are only lent, and NULL rather than empty. */
struct weft_device_config {
	size_t struct_bytes; /**< sizeof(struct weft_device_config) */
	const char *name;    /**< What follows "DRIVER:". */
	const char *address;
	const char *gateway;
	const char *options;
	const char *eal_args;
	uint32_t queues;
	uint32_t mtu; /**< 0: ask the device. */
	/** For a layer such as "fault": the device beneath, which it owns once open succeeds. */
	struct weft_device *lower;
};

/** A driver. Calls that fail return weft_fail() with a code that their public caller lists. */
struct weft_driver {
	size_t struct_bytes; /**< sizeof(struct weft_driver). Set it again in a copy. */
	uint32_t abi;        /**< #WEFT_DRIVER_ABI */
	const char *name;

	/** For weft_context_open(). */
	int (*open)(const struct weft_device_config *config, struct weft_device **device);
	void (*close)(struct weft_device *device);

	/** Turn "HOST:PORT" into a path, for weft_connect(). Any thread; may block. */
	int (*resolve)(struct weft_device *device, const char *text, struct weft_address *address);
	/** Write host and port as resolve would take them. Any thread. Optional: IP notation. */
	void (*format)(const struct weft_device *device, const struct weft_address *address,
		       char *text, size_t text_bytes);

	/**
	 * Take back the previous burst and lend up to max packets. Every poll calls
	 * it, so it is also where a driver does its timed work. now_ns is a recent
	 * reading of CLOCK_MONOTONIC.
	 */
	unsigned (*receive)(struct weft_queue *queue, struct weft_rx_packet *packets, unsigned max,
			    uint64_t now_ns);
	/** The path back to the sender of a lent packet. Rarely called. */
	void (*source)(struct weft_queue *queue, const struct weft_rx_packet *packet,
		       struct weft_address *address);
	/**
	 * Send, and return how many packets were taken. The core offers the rest
	 * again, so leave only what a full queue refuses; take and drop what can't be
	 * delivered. A packet to one of this device's own ports must arrive there.
	 */
	unsigned (*send)(struct weft_queue *queue, const struct weft_tx_packet *packets,
			 unsigned count, uint64_t now_ns);

	/**
	 * Let the device read whole pages, or return NULL to have them copied. A
	 * device's pins never overlap. Any thread; may block. This and the next two
	 * are optional: without them, borrow_bytes counts as 0.
	 */
	struct weft_pin *(*pin)(struct weft_device *device, void *start, size_t length_bytes);
	/** Free a pin, of which no queue has borrowed anything. Any thread; may block. */
	void (*unpin)(struct weft_device *device, struct weft_pin *pin);
	/**
	 * Return once the device will read no tail that this queue has borrowed.
	 * Rather than wait more than some tens of milliseconds, lose packets.
	 */
	void (*reclaim)(struct weft_queue *queue);

	/**
	 * For weft_fault_set(), so only the "fault" layer has it. No queue is in use
	 * meanwhile. checksummed is 1 if damage to any packet would be found.
	 */
	int (*set_fault)(struct weft_device *device, const char *options, int checksummed);

	/**
	 * Add each device that open could take, with its name, hardware, bus, link and
	 * specific. Open nothing, change nothing and guess nothing. This and the rest
	 * are optional, and any thread may call them while engines run.
	 */
	void (*list)(struct weft_listing *listing);
	/** Fill in the same, but for the name, for an open device. */
	void (*describe)(const struct weft_device *device, struct weft_device_info *info);
	/** Write a description's specific bytes as one line. */
	void (*print_specific)(const struct weft_device_info *info, char *text, size_t text_bytes);
	/** Read a queue's counters, named with [a-z0-9_], and return how many there are. */
	unsigned (*counters)(const struct weft_device *device, uint32_t queue,
			     struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS]);
};

/**
 * Make a driver available by its name. The table is copied.
 *
 * @retval 0        Registered.
 * @retval -EPROTO  It was built for another ABI.
 * @retval -EINVAL  A required member is NULL, or struct_bytes is wrong.
 * @retval -EEXIST  The name is taken.
 * @retval -ENOSPC  Too many drivers.
 */
int weft_driver_register(const struct weft_driver *driver);

/** What Weft looks for in a plug-in. Define it with WEFT_DRIVER_PLUGIN(). */
extern const struct weft_driver *const weft_driver_plugin __attribute__((visibility("default")));

/**
 * Make this shared object a plug-in: a device string that starts with its path
 * loads it and registers table. Use it once, at file scope.
 */
#define WEFT_DRIVER_PLUGIN(table) const struct weft_driver *const weft_driver_plugin = &(table)

/**
 * Open "DRIVER[:NAME]" with no engine on it; config's name is ignored. A DRIVER
 * with a slash is the path of a plug-in, which stays loaded. Close the device
 * through its driver. Fails as weft_context_open() does.
 */
int weft_device_open(const char *device_name, const struct weft_device_config *config,
		     struct weft_device **device);

/** Set the text of weft_last_error(), and return error. */
int weft_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/**
 * Start a thread that takes no signals and may run on all of the process's CPUs,
 * even if its parent is pinned. Fails as weft_context_open() does.
 */
int weft_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, const char *name);

/** Give a line to the log's sink. Never call it from receive or send. */
void weft_log(enum weft_log_level level, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#endif
