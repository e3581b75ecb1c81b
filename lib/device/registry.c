/* SPDX-License-Identifier: BSD-3-Clause */

/* The drivers that this process knows, by name. */
#include "device/registry.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/attr.h"
#include "builtin_drivers.h"
#include "common/ip_address.h"
#include "weft.h"
#include "weft_driver.h"

enum {
	MAX_DRIVERS = 32
};

#define DECLARE(name) extern const struct weft_driver weft_##name##_driver;
/* cppcheck-suppress unknownMacro ; the build generates its header */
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
#define ADD(name) add(&weft_##name##_driver);
		BUILTIN_DRIVERS(ADD)
	}
}

static int read_table(struct weft_driver *driver, const struct weft_driver *given)
{
	const int error = wf_attr_read(&wf_sized_driver, driver, given);

	/* Of another ABI's table, only the first two members are known. */
	if (given != NULL && given->abi != WEFT_DRIVER_ABI)
		return weft_fail(-EPROTO,
				 "the driver was built for driver ABI %" PRIu32
				 ", but this library has ABI %d: rebuild it",
				 given->abi, WEFT_DRIVER_ABI);
	if (error != 0)
		return error;
	if (driver->name == NULL || driver->open == NULL || driver->close == NULL ||
	    driver->resolve == NULL || driver->receive == NULL || driver->source == NULL ||
	    driver->send == NULL ||
	    (driver->pin != NULL && (driver->unpin == NULL || driver->reclaim == NULL)))
		return weft_fail(-EINVAL, "the driver's table lacks a required member");
	return 0;
}

int weft_driver_register(const struct weft_driver *driver)
{
	struct weft_driver table;
	int error = read_table(&table, driver);

	if (error != 0)
		return error;
	lock_registry();
	error = add(&table);
	pthread_mutex_unlock(&lock);
	return error;
}

const struct weft_driver *wf_driver_at(unsigned index)
{
	lock_registry();
	const struct weft_driver *driver = index < driver_count ? &drivers[index] : NULL;

	pthread_mutex_unlock(&lock);
	return driver;
}

const struct weft_driver *wf_driver_original(const struct weft_driver *driver)
{
	const struct weft_driver *original = wf_driver_at(0);

	for (unsigned i = 1; original->receive != driver->receive; i++)
		original = wf_driver_at(i);
	return original;
}

/* This and the next two return NULL once they have set the last error's text. */
static const struct weft_driver *find_named(const char *name, size_t name_bytes)
{
	char known[256] = "";
	size_t used = 0;

	lock_registry();
	const struct weft_driver *driver = find(name, name_bytes);

	for (unsigned i = 0; driver == NULL && i < driver_count && used < sizeof(known); i++)
		used += (size_t)snprintf(known + used, sizeof(known) - used, "%s, ",
					 drivers[i].name);
	pthread_mutex_unlock(&lock);
	if (driver == NULL)
		weft_fail(-ENODEV,
			  "no driver is named \"%.*s\" (there are: %sor a plug-in's path, with a "
			  "slash)",
			  (int)name_bytes, name, known);
	return driver;
}

static const struct weft_driver *register_once(const struct weft_driver *given)
{
	struct weft_driver table;

	if (read_table(&table, given) != 0)
		return NULL;

	lock_registry();
	const struct weft_driver *driver = find(table.name, strlen(table.name));

	if (driver == NULL || driver->open != table.open)
		driver = add(&table) == 0 ? &drivers[driver_count - 1] : NULL;
	pthread_mutex_unlock(&lock);
	return driver;
}

static const struct weft_driver *load_plugin(const char *name, size_t name_bytes)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s", (int)name_bytes, name);

	/* Its constructors may register drivers, so the lock is not held and it is never unloaded.
	 */
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

	if (library == NULL) {
		weft_fail(-ENODEV, "can't load a plug-in: %s", dlerror());
		return NULL;
	}

	const struct weft_driver *const *table = dlsym(library, "weft_driver_plugin");
	const struct weft_driver *driver = table == NULL ? NULL : register_once(*table);

	if (driver == NULL)
		weft_fail(-ENODEV, "can't use plug-in %s: %s", path,
			  table == NULL ? "it lacks WEFT_DRIVER_PLUGIN()" : weft_last_error());
	dlclose(library);
	return driver;
}

static const char *unless_empty(const char *text)
{
	return text != NULL && text[0] != '\0' ? text : NULL;
}

int weft_device_open(const char *device_name, const struct weft_device_config *config,
		     struct weft_device **device)
{
	struct weft_device_config named;

	if (wf_attr_read(&wf_sized_device_config, &named, config) != 0)
		return -EINVAL;
	if (device_name == NULL || device == NULL || named.queues == 0)
		return weft_fail(-EINVAL, "opening a device takes a name and at least one queue");

	size_t name_bytes = strcspn(device_name, ":");
	const struct weft_driver *driver = memchr(device_name, '/', name_bytes) != NULL
						   ? load_plugin(device_name, name_bytes)
						   : find_named(device_name, name_bytes);

	if (driver == NULL)
		return -ENODEV;
	named.name = unless_empty(device_name + name_bytes + (device_name[name_bytes] == ':'));
	named.address = unless_empty(named.address);
	named.gateway = unless_empty(named.gateway);
	named.options = unless_empty(named.options);
	named.eal_args = unless_empty(named.eal_args);

	int error = driver->open(&named, device);

	if (error != 0)
		return error;
	(*device)->driver = driver;
	(*device)->lower = named.lower;
	/* A layer may have copied this from the device beneath it. */
	if (driver->pin == NULL)
		(*device)->borrow_bytes = 0;
	return 0;
}
