/* SPDX-License-Identifier: BSD-3-Clause */

/* The log: what reaches the sink, how much, and on which thread. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/harness.h"

/* Under lock. */
static struct {
	char text[16384];
	unsigned lines;
	pthread_t thread;
} heard;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool sink_waits;

static void sink(void *argument, enum weft_log_level level, const char *line)
{
	pthread_mutex_lock(argument);
	snprintf(heard.text + strlen(heard.text), sizeof(heard.text) - strlen(heard.text),
		 "%d %s\n", level, line);
	heard.lines++;
	heard.thread = pthread_self();
	pthread_mutex_unlock(argument);
	/* Bounded, so that a test that fails still ends. */
	for (const uint64_t start_ns = now_ns(); sink_waits && ms_since(start_ns) < 60000;)
		nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void close_both(void)
{
	host_close(&client);
	host_close(&server);
}

static void listen_at(enum weft_log_level level)
{
	if (getenv("WEFT_LOG") != NULL)
		skip("WEFT_LOG overrides the level");
	weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	/* They may have lines left from an earlier test. */
	close_both();
	memset(&heard, 0, sizeof(heard));
	weft_log_set(level, sink, &lock);
}

static bool has_heard(const char *part)
{
	pthread_mutex_lock(&lock);

	const bool found = strstr(heard.text, part) != NULL;

	pthread_mutex_unlock(&lock);
	return found;
}

/* To the server, a client that has cut it off has died. */
static void lose_client(struct pair p)
{
	CHECK_EQ(weft_disconnect(client.ctx, server.info.address), 1);
	EXPECT_CLOSED(p.client, -ECANCELED);
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

TEST(an_orderly_life_is_silent)
{
	listen_at(WEFT_LOG_ERROR);
	client.attr.fault = "corrupt=0.2";
	CHECK_WORKS(pair_open());
	close_both();
	CHECK(!has_heard("dropped") && !has_heard("opened") && !has_heard("closed its context"));
}

TEST(a_death_is_logged_by_another_thread_which_holds_nothing_up)
{
	listen_at(WEFT_LOG_ERROR);

	const struct pair p = pair_open();

	sink_waits = true;
	lose_client(p);
	AWAIT(has_heard("lost peer"));
	CHECK_WORKS(pair_beside(p));
	sink_waits = false;
	weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	CHECK_EQ(heard.lines, 1);
	CHECK_CONTAINS(heard.text, client.info.address);
	CHECK(!pthread_equal(heard.thread, pthread_self()));
}

TEST(a_storm_of_deaths_is_summed_up)
{
	enum {
		DEATHS = 30
	};
	const uint64_t start_ns = now_ns();
	unsigned long told = 0;

	listen_at(WEFT_LOG_ERROR);

	struct pair p = pair_open();

	for (int i = 0; i < DEATHS; i++, p = pair_beside(p))
		lose_client(p);
	pair_abort(p);
	close_both();
	for (const char *at = heard.text; (at = strstr(at, ": lost ")) != NULL; at++)
		told += strtoul(at + strlen(": lost "), NULL, 10) ?: 1;
	CHECK_EQ(told, DEATHS);
	CHECK_LE(heard.lines, 11 * (1 + ms_since(start_ns) / 5000) + 1);
}

TEST(higher_levels_add_damage_and_comings_and_goings)
{
	listen_at(WEFT_LOG_INFO);
	client.attr.fault = "corrupt=0.2";

	const struct pair p = pair_open();

	while (host_stats(&server).drops_damaged == 0)
		CHECK_WORKS(p);
	close_both();
	weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	CHECK_CONTAINS(heard.text, ": opened\n");
	CHECK_CONTAINS(heard.text, ": closed\n");
	CHECK_CONTAINS(heard.text, " damaged, ");
}
