// Drives the detectors that do nothing by themselves: KCSAN and kmemleak.
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "executor.h"

#define KCSAN "/sys/kernel/debug/kcsan"
#define KMEMLEAK "/sys/kernel/debug/kmemleak"

// kmemleak passes over younger objects. See MSECS_MIN_AGE in mm/kmemleak.c.
enum { LEAK_AGE_US = 5100000, SETTLING_US = 1000000, MAX_LEAK_LINES = 2000 };

static void scan(void)
{
	if (!write_file(KMEMLEAK, "scan"))
		fail("scanning for leaks, which needs CONFIG_DEBUG_KMEMLEAK and enough memory");
}

// An object is a leak only if its checksum is the same in two scans.
static void scan_twice(void)
{
	uint64_t old_enough_us = now_us() + LEAK_AGE_US;
	scan();
	while (now_us() < old_enough_us)
		sleep_us(100000);
	scan();
}

uint32_t detector_features(void)
{
	uint32_t features = access(KCSAN, W_OK) ? 0 : FEATURE_RACES;
	if (!getenv("LONGTAIL_LEAKS"))
		return features;
	write_file(KMEMLEAK, "scan=off");
	// What booting has leaked is no program's doing.
	scan_twice();
	write_file(KMEMLEAK, "clear");
	return features | FEATURE_LEAKS;
}

void watch_for_races(void)
{
	write_file(KCSAN, "on");
}

// The host decides which of them are news, so none is printed in the words that start a report.
void show_leaks(void)
{
	static const char heading[] = "unreferenced object";
	char line[512];
	scan_twice();
	if (read_file(KMEMLEAK, line, sizeof(line))) {
		// An object whose only pointer was on its way somewhere is found again.
		sleep_us(SETTLING_US);
		scan();
	}
	FILE *leaks = fopen(KMEMLEAK, "r");
	for (int count = 0; leaks && count < MAX_LEAK_LINES && fgets(line, sizeof(line), leaks); count++) {
		bool starts = !strncmp(line, heading, strlen(heading));
		dprintf(STDOUT_FILENO, "longtail: leak%s%s", starts ? "ed" : ":", starts ? line + strlen(heading) : line);
	}
	if (leaks)
		fclose(leaks);
	write_file(KMEMLEAK, "clear");
	dprintf(STDOUT_FILENO, "longtail: no more leaks.\n");
}

// serve_detectors starts a process for what the host has asked, so that the heart goes on beating. It returns 0 if
// there is nothing to do.
pid_t serve_detectors(void)
{
	uint32_t wanted = root->detectors_wanted;
	pid_t child = wanted ? fork() : 0;
	if (!wanted || child)
		return child > 0 ? child : 0;
	// Programs must go on finding these locked.
	if (!unshare(CLONE_NEWNS)) {
		umount(KCSAN);
		umount(KMEMLEAK);
	}
	if (wanted & FEATURE_RACES)
		watch_for_races();
	if (wanted & FEATURE_LEAKS)
		show_leaks();
	root->detectors_wanted &= ~wanted;
	_exit(0);
}
