/* SPDX-License-Identifier: BSD-3-Clause */

/* Each end's memory, which only its own peer is given keys to, and those keys. */
#include "model.h"

enum {
	RIGHTS = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC
};

const uint8_t *memory_origin(const struct end *end)
{
	return noise + end->index;
}

void memory_create(struct end *end)
{
	/* The second half is for while it is frozen. */
	end->memory = sim_allocate(2 * (size_t)world.memory_bytes);
	memcpy(end->memory, memory_origin(end), world.memory_bytes);
	act_toggle_region(end);
}

const uint8_t *memory_view(const struct end *end)
{
	return end->frozen ?: end->memory;
}

void memory_freeze(struct end *end)
{
	if (end->memory == NULL || end->frozen != NULL)
		return;
	end->frozen = memcpy(end->memory + world.memory_bytes, end->memory, world.memory_bytes);
	memset(end->memory, BLANK, world.memory_bytes);
}

void memory_thaw(struct end *end)
{
	if (end->frozen == NULL)
		return;
	REQUIRE(is_blank(end->memory, world.memory_bytes),
		"something landed at end %u after it had closed or deregistered", end->index);
	memcpy(end->memory, end->frozen, world.memory_bytes);
	end->frozen = NULL;
}

static struct grant *add_grant(struct end *end, uint64_t key, uint32_t offset, uint32_t bytes,
			       uint32_t access)
{
	struct grant *grant = &end->grants[end->grant_count++];

	trace("end %u grants %#x over %u bytes at %u, key %llx", end->index, access, bytes, offset,
	      (unsigned long long)key);
	*grant = (struct grant){
		.key = key,
		.first_addr = access & WEFT_ACCESS_VIRTUAL ? (uintptr_t)end->memory + offset : 0,
		.offset = offset,
		.bytes = bytes,
		.access = access,
	};
	return grant;
}

static uint32_t draw_access(uint32_t rights)
{
	if (chance(2 * world.blunder))
		rights &= below(RIGHTS + 1);
	return rights | (chance(0.3) ? WEFT_ACCESS_VIRTUAL : 0);
}

void grants_die(struct end *end)
{
	for (uint32_t i = 0; i < end->grant_count; i++)
		end->grants[i].is_doomed = end->grants[i].is_dead = true;
	end->region = NULL;
}

static void register_region(struct end *end)
{
	const uint32_t offset = MARGIN_BYTES + below(8);
	const uint32_t bytes = world.memory_bytes - offset - MARGIN_BYTES - below(8);
	uint32_t access = draw_access(RIGHTS);

	if (chance(world.blunder))
		access |= WEFT_ACCESS_BIND_ONLY;
	end->region = sim_register(end->machine->host, end->memory + offset, bytes, access);
	if (end->region == NULL)
		return;
	memory_thaw(end);
	end->region_grant =
		add_grant(end, wf_grant_key(&end->region->grant), offset, bytes, access);
}

void act_toggle_region(struct end *end)
{
	if (end->memory == NULL || end->grant_count == MAX_GRANTS ||
	    end->machine->host->roster.count == 0)
		return;
	if (end->region == NULL) {
		register_region(end);
		return;
	}
	trace("end %u deregisters", end->index);
	sim_deregister(end->machine->host, end->region);
	grants_die(end);
	memory_freeze(end);
}

void act_bind(struct end *end)
{
	if (end->region == NULL || end->grant_count == MAX_GRANTS)
		return;

	const struct grant *whole = end->region_grant;
	const uint32_t offset = (uint32_t)any_scale(whole->bytes - 1);
	const uint32_t bytes = 1 + below(whole->bytes - offset);
	const uint32_t access = draw_access(whole->access & RIGHTS);
	uint64_t key;
	const int error = wf_bind(&end->app->channel.ops.client.bindings, end->qp, end->region,
				  offset, bytes, access, &key);

	if (error == -EAGAIN)
		return;
	REQUIRE(error == 0 && key != 0 && key <= UINT32_MAX, "binding failed with %d", error);
	for (uint32_t i = 0; i < end->grant_count; i++)
		REQUIRE(end->grants[i].key != key, "a bound key came back");
	end->app->may_have_stranded_keys |=
		end->state == UNANSWERED || end_may_fail(end, -ENOTCONN);
	add_grant(end, key, whole->offset + offset, bytes, access);
}

struct grant *grant_pick(struct end *end)
{
	if (end->grant_count == 0)
		return NULL;

	struct grant *grant = &end->grants[end->grant_count - 1 - any_scale(end->grant_count - 1)];

	return grant->is_doomed && !chance(4 * world.blunder) ? end->region_grant : grant;
}
