/* SPDX-License-Identifier: BSD-3-Clause */

/* Watching a running process: its engines, and its peers from the worst down. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "info.h"

/* A silent peer comes before any that is merely slow, whose shares sum to less than this. */
#define SILENCE_SCORE 5.0

/* What a process said in one round. Each member holds answers by their id. */
struct sample {
	double time_ns;
	json_t *engines;
	json_t *peers;
};

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static void set_number(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, json_real(value));
}

/* Returns the answer, which answers keeps, or NULL if its subject has gone meanwhile. */
static json_t *collect(json_t *answers, int fd, const char *command, json_t *id)
{
	json_t *answer = reader_ask(fd, command, json_integer_value(id));
	char key[32];

	snprintf(key, sizeof(key), "%" JSON_INTEGER_FORMAT, json_integer_value(id));
	json_object_set(answer, "id", id);
	return json_object_set_new(answers, key, answer) == 0 ? answer : NULL;
}

static void collect_engine(const struct sample *sample, int fd, json_t *id)
{
	json_t *engine = collect(sample->engines, fd, "/weft/engine", id);
	json_t *link = reader_ask(fd, "/weft/link", (json_int_t)number(engine, "device_id"));
	json_t *peer_ids = reader_list(fd, "/weft/peers", json_integer_value(id));

	json_object_set(engine, "link", json_object_get(link, "state"));
	for (size_t i = 0; i < json_array_size(peer_ids); i++)
		json_object_set(
			collect(sample->peers, fd, "/weft/peer", json_array_get(peer_ids, i)),
			"engine", id);
	json_decref(peer_ids);
	json_decref(link);
}

/* Returns false if the process no longer answers. */
static bool sample_take(struct sample *sample, int fd)
{
	json_t *ids = reader_list(fd, "/weft/engines", -1);
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	*sample = (struct sample){(double)now.tv_sec * 1e9 + (double)now.tv_nsec, json_object(),
				  json_object()};
	for (size_t i = 0; i < json_array_size(ids); i++)
		collect_engine(sample, fd, json_array_get(ids, i));

	const bool answers = ids != NULL;

	json_decref(ids);
	return answers;
}

static void sample_free(const struct sample *sample)
{
	json_decref(sample->engines);
	json_decref(sample->peers);
}

/* How much a total has grown. before is NULL for a newcomer. */
static double growth(const json_t *now, const json_t *before, const char *key)
{
	return MAX(number(now, key) - number(before, key), 0);
}

static double share(double part, double whole)
{
	return whole > 0 ? MIN(part / whole, 1) : 0;
}

static void rate_engine(json_t *engine, const json_t *before)
{
	const double elapsed_ns = MAX(growth(engine, before, "uptime_ns"), 1);
	const double per_s = 1e9 / elapsed_ns;
	double drops = 0;

	for (void *at = json_object_iter(engine); at != NULL;
	     at = json_object_iter_next(engine, at))
		if (strstr(json_object_iter_key(at), "drops_") != NULL)
			drops += growth(engine, before, json_object_iter_key(at));
	set_number(engine, "busy_share", share(growth(engine, before, "busy_ns"), elapsed_ns));
	set_number(engine, "tx_packets_per_s", growth(engine, before, "tx_packets") * per_s);
	set_number(engine, "rx_packets_per_s", growth(engine, before, "rx_packets") * per_s);
	set_number(engine, "tx_bps", 8 * growth(engine, before, "tx_bytes") * per_s);
	set_number(engine, "rx_bps", 8 * growth(engine, before, "rx_bytes") * per_s);
	set_number(engine, "retransmits_per_s", growth(engine, before, "retransmits") * per_s);
	set_number(engine, "dropped_per_s", drops * per_s);
}

static void rate_peer(json_t *peer, const json_t *before, double elapsed_ns)
{
	/* An id is reused once its peer has gone. */
	if (!json_equal(json_object_get(peer, "address"), json_object_get(before, "address")))
		before = NULL;

	const double receives = share(growth(peer, before, "stalled_receives_ns"), elapsed_ns);
	const double window = share(growth(peer, before, "stalled_window_ns"), elapsed_ns);
	const double credits = share(growth(peer, before, "stalled_credits_ns"), elapsed_ns);
	const double resent =
		share(growth(peer, before, "retransmits"), growth(peer, before, "tx_packets"));
	const bool owes_answer = number(peer, "queued_bytes") != 0 ||
				 strcmp(cell_of(peer, "state").text, "connected") != 0;
	const bool is_silent = owes_answer && number(peer, "last_heard_ns") >= elapsed_ns;

	set_number(peer, "receives_share", receives);
	set_number(peer, "window_share", window);
	set_number(peer, "credits_share", credits);
	set_number(peer, "resent_share", resent);
	/* A healthy bulk transfer also waits for its window most of the time. */
	set_number(peer, "score",
		   is_silent * SILENCE_SCORE + receives + resent + (window + credits) / 10);
}

static int worst_first(const void *left, const void *right)
{
	static const char *const keys[] = {"score", "round_trip_ns", "id"};

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const double gap = number(*(json_t *const *)right, keys[i]) -
				   number(*(json_t *const *)left, keys[i]);

		if (gap != 0)
			return gap > 0 ? 1 : -1;
	}
	return 0;
}

static json_t *rank_peers(const struct sample *now, const struct sample *before, unsigned top)
{
	json_t **peers = calloc(json_object_size(now->peers) + 1, sizeof(json_t *));
	json_t *ranked = json_array();
	size_t count = 0;
	const char *id;
	json_t *peer;

	if (peers == NULL)
		return ranked;
	json_object_foreach(now->peers, id, peer)
	{
		rate_peer(peer, json_object_get(before->peers, id), now->time_ns - before->time_ns);
		peers[count++] = peer;
	}
	qsort(peers, count, sizeof(json_t *), worst_first);
	for (size_t i = 0; i < MIN(count, top); i++)
		json_array_append(ranked, peers[i]);
	free(peers);
	return ranked;
}

static json_t *compare(const struct sample *now, const struct sample *before, pid_t pid,
		       unsigned top)
{
	json_t *engines = json_array();
	const char *id;
	json_t *engine;

	json_object_foreach(now->engines, id, engine)
	{
		rate_engine(engine, json_object_get(before->engines, id));
		json_array_append(engines, engine);
	}
	return json_pack("{si sf so si so}", "pid", pid, "seconds",
			 (now->time_ns - before->time_ns) / 1e9, "engines", engines, "peer_count",
			 (int)json_object_size(now->peers), "peers", rank_peers(now, before, top));
}

#define PLAIN(key) cell_of(row, key).text
#define SCALED(key) cell_scaled(number(row, key)).text
#define PERCENT(key) (100 * number(row, key))

static void print_engines(const json_t *engines)
{
	json_t *table = table_start("ENGINE\tDEVICE\tADDRESS\tLINK\tBUSY\tTX PKT/S\tTX BIT/S\tRX "
				    "PKT/S\tRX BIT/S\tRESENT/S\tDROPS/S\tPEERS\tQPS");

	for (size_t i = 0; i < json_array_size(engines); i++) {
		const json_t *row = json_array_get(engines, i);

		table_add(table, "%s\t%s\t%s\t%s\t%.0f%%\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s",
			  PLAIN("id"), PLAIN("device"), PLAIN("address"), PLAIN("link"),
			  PERCENT("busy_share"), SCALED("tx_packets_per_s"), SCALED("tx_bps"),
			  SCALED("rx_packets_per_s"), SCALED("rx_bps"), SCALED("retransmits_per_s"),
			  SCALED("dropped_per_s"), PLAIN("peers"), PLAIN("qps"));
	}
	table_print(table);
}

static void print_peers(const json_t *peers)
{
	json_t *table = table_start("PEER\tENGINE\tSTATE\tRTT\tWINDOW\tQUEUED\tQPS\tRESENT\tHEARD\t"
				    "NO RECV\tNO WINDOW\tNO CREDIT");

	for (size_t i = 0; i < json_array_size(peers); i++) {
		const json_t *row = json_array_get(peers, i);
		const double round_trip_ns = number(row, "round_trip_ns");

		table_add(table, "%s\t%s\t%s\t%s\t%sB\t%sB\t%s\t%.1f%%\t%s\t%.0f%%\t%.0f%%\t%.0f%%",
			  PLAIN("address"), PLAIN("engine"),
			  number(row, "score") >= SILENCE_SCORE ? "silent" : PLAIN("state"),
			  round_trip_ns != 0 ? cell_duration(round_trip_ns).text : "unknown",
			  SCALED("window_bytes"), SCALED("queued_bytes"), PLAIN("qps"),
			  PERCENT("resent_share"), cell_duration(number(row, "last_heard_ns")).text,
			  PERCENT("receives_share"), PERCENT("window_share"),
			  PERCENT("credits_share"));
	}
	table_print(table);
}

static void print_report(json_t *report)
{
	const json_t *peers = json_object_get(report, "peers");

	if (isatty(STDOUT_FILENO))
		fputs("\033[H\033[J", stdout);
	printf("Process %s, over %.2f s\n\n", cell_of(report, "pid").text,
	       number(report, "seconds"));
	print_engines(json_object_get(report, "engines"));
	printf("\n%zu of %s peers, worst first\n\n", json_array_size(peers),
	       cell_of(report, "peer_count").text);
	print_peers(peers);
	putchar('\n');
	json_decref(report);
}

static void rest(double seconds)
{
	const time_t whole = (time_t)seconds;

	nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

enum status watch_process(const struct options *options)
{
	pid_t pid = options->pid;
	struct sample before;
	unsigned reports = 0;
	int fd;
	const enum status status = reader_open(&pid, &fd);

	if (status != STATUS_OK)
		return status;

	bool answers = sample_take(&before, fd);

	while (answers && (options->count == 0 || reports++ < options->count) &&
	       fflush(stdout) == 0) {
		struct sample now;

		rest(options->interval_s);
		answers = sample_take(&now, fd);
		if (answers)
			(options->json ? print_json
				       : print_report)(compare(&now, &before, pid, options->top));
		sample_free(&before);
		before = now;
	}
	sample_free(&before);
	close(fd);
	if (!answers)
		return complain(options->count == 0 ? STATUS_OK : STATUS_FAILED,
				"process %d has ended, closed its contexts or stopped answering",
				pid);
	return STATUS_OK;
}
