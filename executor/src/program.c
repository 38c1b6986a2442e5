// Reads a program in syzkaller's exec encoding, and moves its values in and out of memory.
// In place of a call's ID stands its number, with its timeout in milliseconds from bit 16 and its 32-bit number from bit 48.
#include <string.h>

#include "executor.h"

enum { OP_END = -1, OP_COPY_IN = -2, OP_COPY_OUT = -3, OP_PROPS = -4 };
enum { ARG_CONST, ARG_ADDR32, ARG_ADDR64, ARG_RESULT, ARG_DATA, ARG_CHECKSUM };
enum { FORMAT_NATIVE, FORMAT_BIG_ENDIAN, FORMAT_DECIMAL, FORMAT_HEX, FORMAT_OCTAL };
enum { CHUNK_MEMORY, CHUNK_CONST };
enum { MAX_RESULTS = 1000 };

// Data for this address is a disk image. Copying it would cost a fault for each page, and then a new data area.
#define IMAGE_ADDRESS (DATA_AREA + DATA_AREA_BYTES)

static const uint8_t *cursor, *end;
static uint32_t calls_read, generation;

// A result counts only if it is from the current program, which spares clearing the table.
static struct {
	uint32_t generation;
	uint64_t value;
} results[MAX_RESULTS];

static uint64_t read_at(const uint8_t **at)
{
	uint64_t zigzag = 0;
	for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
		uint8_t byte = *(*at)++;
		zigzag |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return (zigzag >> 1) ^ -(zigzag & 1);
	}
	return OP_END;
}

static uint64_t next(void)
{
	return read_at(&cursor);
}

struct scalar {
	uint64_t value;
	uint8_t size, format, bit_offset, bit_length;
};

static struct scalar read_scalar(uint64_t kind)
{
	if (kind == ARG_ADDR32 || kind == ARG_ADDR64)
		return (struct scalar){.value = next() + (uintptr_t)DATA_AREA, .size = kind == ARG_ADDR32 ? 4 : 8};
	uint64_t meta = next();
	struct scalar scalar = {0, meta, meta >> 8, meta >> 16, meta >> 24};
	if (kind == ARG_CONST) {
		scalar.value = next() + (meta >> 32) * proc->id;
		return scalar;
	}
	uint64_t slot = next() % MAX_RESULTS, divisor = next(), addend = next();
	scalar.value = next();
	if (results[slot].generation == generation)
		scalar.value = results[slot].value / (divisor ? divisor : 1) + addend;
	return scalar;
}

// One access to the program's memory, which may fault.
struct access {
	uint8_t *address;
	struct scalar scalar;
	const uint8_t *bytes;
	uint64_t size;
};

static void store_scalar(void *context)
{
	const struct access *access = context;
	const struct scalar *scalar = &access->scalar;
	bool big_endian = scalar->format == FORMAT_BIG_ENDIAN;
	if (scalar->format > FORMAT_BIG_ENDIAN) {
		store_text(access->address, scalar->size, scalar->format == FORMAT_DECIMAL ? 10 : scalar->format == FORMAT_HEX ? 16 : 8, scalar->value);
	} else if (scalar->bit_length) {
		store_bits(access->address, scalar->size, big_endian, scalar->bit_offset, scalar->bit_length, scalar->value);
	} else {
		uint64_t value = in_byte_order(scalar->value, scalar->size, big_endian);
		memcpy(access->address, &value, scalar->size);
	}
}

static void store_bytes(void *context)
{
	const struct access *access = context;
	memcpy(access->address, access->bytes, access->size);
}

// add_words adds memory to the Internet checksum in scalar.value.
static void add_words(void *context)
{
	struct access *access = context;
	access->scalar.value += sum_words(access->bytes, access->size);
}

static struct scalar read_checksum(unsigned thread)
{
	struct access sum = {.scalar.size = next()};
	next(); // The algorithm: there is only one.
	for (uint64_t chunks = next(); chunks && cursor < end; chunks--) {
		uint64_t kind = next(), operand = next();
		sum.bytes = kind == CHUNK_MEMORY ? DATA_AREA + operand : (const uint8_t *)&operand;
		sum.size = next();
		guarded(thread, add_words, &sum);
	}
	sum.scalar.value = checksum_of(sum.scalar.value);
	return sum.scalar;
}

static void copy_in(unsigned thread, struct call *call)
{
	struct access access = {.address = DATA_AREA + next()};
	uint64_t kind = next();
	if (kind == ARG_DATA) {
		access.size = (uint32_t)next();
		access.bytes = cursor;
		cursor += access.size;
		if (access.address == IMAGE_ADDRESS)
			call->image = access.bytes;
		else
			guarded(thread, store_bytes, &access);
		return;
	}
	access.scalar = kind == ARG_CHECKSUM ? read_checksum(thread) : read_scalar(kind);
	guarded(thread, store_scalar, &access);
}

void program_begin(const uint8_t *data, size_t size)
{
	cursor = data;
	end = data + size;
	calls_read = 0;
	generation++;
	next(); // The number of calls.
}

static void read_call(uint64_t word, struct call *call)
{
	call->number = word & 0xffff;
	call->patience_ms = word >> 16;
	call->compat_number = word >> 48;
	call->index = calls_read++;
	call->result_slot = next();
	for (uint64_t i = 0, count = next(); i < count && cursor < end; i++) {
		struct scalar scalar = read_scalar(next());
		if (call->image && scalar.value == (uintptr_t)IMAGE_ADDRESS)
			scalar = (struct scalar){.value = (uintptr_t)call->image, .size = sizeof(call->image)};
		if (i < MAX_ARGS)
			call->args[i] = in_byte_order(scalar.value, scalar.size, scalar.format == FORMAT_BIG_ENDIAN);
	}
	call->outputs = cursor;
}

// program_next_call prepares memory for the next call. It returns false at the program's end.
bool program_next_call(unsigned thread, struct call *call)
{
	*call = (struct call){0};
	while (calls_read < MAX_CALLS) {
		int64_t op = next();
		switch (op) {
		case OP_END:
			return false;
		case OP_COPY_IN:
			copy_in(thread, call);
			break;
		case OP_COPY_OUT:
			// The thread that made the last call reads these when that call returns.
			next(), next(), next();
			break;
		case OP_PROPS:
			call->fail_nth = next();
			call->async = next();
			call->rerun = next();
			break;
		default:
			read_call(op, call);
			return true;
		}
	}
	return false;
}

static void keep(uint64_t slot, uint64_t value)
{
	if (slot < MAX_RESULTS) {
		results[slot].value = value;
		results[slot].generation = generation;
	}
}

void program_keep_results(unsigned thread, const struct call *call, long returned)
{
	keep(call->result_slot, returned);
	for (const uint8_t *at = call->outputs; (int64_t)read_at(&at) == OP_COPY_OUT;) {
		uint64_t slot = read_at(&at), value = 0;
		struct access access = {.address = (uint8_t *)&value, .bytes = DATA_AREA + read_at(&at)};
		access.size = read_at(&at);
		if (access.size <= sizeof(value) && guarded(thread, store_bytes, &access))
			keep(slot, value);
	}
}
