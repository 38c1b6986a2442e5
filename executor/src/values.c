// Lays down the values that are more than a plain store.
#include <string.h>

#include "executor.h"

// store_text writes a number as digits, with zeros in front.
void store_text(uint8_t *to, unsigned size, unsigned base, uint64_t value)
{
	for (int i = size - 1; i >= 0; i--, value /= base)
		to[i] = "0123456789abcdef"[value % base];
	if (base == 16)
		to[1] = 'x';
}

uint64_t in_byte_order(uint64_t value, unsigned size, bool big_endian)
{
	return big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

// store_bits changes a bitfield in a unit of so many bytes.
void store_bits(uint8_t *to, unsigned size, bool big_endian, unsigned offset, unsigned length, uint64_t value)
{
	uint64_t unit = 0, mask = (~0ULL >> (64 - length)) << offset;
	memcpy(&unit, to, size);
	unit = in_byte_order((in_byte_order(unit, size, big_endian) & ~mask) | (value << offset & mask), size, big_endian);
	memcpy(to, &unit, size);
}

uint64_t sum_words(const uint8_t *bytes, uint64_t size)
{
	uint64_t sum = 0;
	for (uint64_t i = 0; i < size; i++)
		sum += bytes[i] << (i % 2 * 8);
	return sum;
}

// checksum_of turns a sum of 16-bit words into the Internet checksum.
uint16_t checksum_of(uint64_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}
