/* SPDX-License-Identifier: BSD-3-Clause */

/* The drivers that this process knows, by name. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "builtin_drivers.h"
#include "common/ip_address.h"
#include "weft_driver.h"

enum { MAX_DRIVERS = 32 };

#define DECLARE(name) extern const struct weft_driver name##_driver;
BUILTIN_DRIVERS(DECLARE)

/* Entries are only ever added, so a pointer to one outlives the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct weft_driver drivers[MAX_DRIVERS];
static unsigned driver_count;

static void format_ip(const struct weft_device *device, const struct weft_address *address,
		      char *text, size_t text_bytes)
{
	(void)device;
	weft_ip_format(address, text, text_bytes);
}

static const struct weft_driver *find(const char *name, size_t name_bytes)
{
	for (unsigned i = 0; i < driver_count; i++)
		if (strncmp(drivers[i].name, name, name_bytes) == 0 &&
		    drivers[i].name[name_bytes] == '\0')
			return &drivers[i];
	return NULL;
}

static int add(const struct weft_driver *driver)
{
	if (find(driver->name, strlen(driver->name)) != NULL)
		return weft_fail(-EEXIST, "a driver named %s is already registered", driver->name);
	if (driver_count == MAX_DRIVERS)
		return weft_fail(-ENOSPC, "no room for more than %d drivers", MAX_DRIVERS);

	struct weft_driver *entry = &drivers[driver_count++];

	*entry = *driver;
	if (entry->format == NULL)
		entry->format = format_ip;
	return 0;
}

/* Listing the built-in drivers here also makes a static link pull them in. */
static void lock_registry(void)
{
	pthread_mutex_lock(&lock);
	if (driver_count == 0) {
#define ADD(name) add(&name##_driver);
		BUILTIN_DRIVERS(ADD)
	}
}

int weft_driver_register(const struct weft_driver *driver)
{
	if (driver != NULL && driver->abi != WEFT_DRIVER_ABI)
		return weft_fail(-EPROTO,
				 "the driver was built for driver ABI %" PRIu32
				 ", but this library has ABI %d: rebuild it",
				 driver->abi, WEFT_DRIVER_ABI);
	if (driver == NULL || driver->name == NULL || driver->open == NULL ||
	    driver->close == NULL || driver->resolve == NULL || driver->receive == NULL ||
	    driver->source == NULL || driver->send == NULL)
		return weft_fail(-EINVAL, "the driver's table lacks a required member");

	lock_registry();
	int error = add(driver);

	pthread_mutex_unlock(&lock);
	return error;
}

static int fail_unknown(const char *name, size_t name_bytes)
{
	char known[256] = "";
	size_t used = 0;

	for (unsigned i = 0; i < driver_count && used < sizeof(known); i++)
		used += (size_t)snprintf(known + used, sizeof(known) - used, "%s%s",
					 i == 0 ? "" : ", ", drivers[i].name);
	return weft_fail(-ENODEV, "no driver is named \"%.*s\" (there are: %s)", (int)name_bytes,
			 name, known);
}

int weft_device_open(const char *device_name, const struct weft_device_config *config,
		     struct weft_device **device)
{
	if (device_name == NULL || config == NULL || device == NULL || config->queues == 0)
		return weft_fail(-EINVAL, "opening a device takes a name and at least one queue");

	size_t name_bytes = strcspn(device_name, ":");
	struct weft_device_config named = *config;

	named.name = device_name[name_bytes] == ':' ? device_name + name_bytes + 1 : NULL;

	lock_registry();
	const struct weft_driver *driver = find(device_name, name_bytes);
	int error = driver == NULL ? fail_unknown(device_name, name_bytes) : 0;

	pthread_mutex_unlock(&lock);
	if (driver == NULL)
		return error;

	error = driver->open(&named, device);
	if (error == 0)
		(*device)->driver = driver;
	return error;
}
